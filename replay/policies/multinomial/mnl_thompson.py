"""Thompson sampling from an online Laplace posterior, with a Gaussian prior on each weight.

The prior is N(0, prior_sd^2 I) about the pooled rate of each outcome, or with base_rate=false about
0, where all outcomes are equally likely.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer, Priced
from replay.policies.parts.laplace import (
    LOGITS,
    Belief,
    fill_shifted_logits,
    fill_spread,
    observe,
    prior_belief,
)
from replay.policies.parts.linalg import cholesky, copy_into
from replay.policies.parts.pooled import BaseRate, add_to_base_rate, has_constant
from replay.policies.parts.pooled import base_rate as pooled_rate
from replay.policies.parts.rules import highest_draw, highest_paying
from replay.policies.parts.settings import NonNegative, Positive
from replay.policies.parts.softmax import expected_revenue, softmax


class State(NamedTuple):
    belief: Belief
    base: BaseRate
    revenue: Floats
    exploration: float
    # With shared features all arms must see one draw of the weights. Otherwise these are empty.
    factor: Floats  # of the covariance
    scratch_weights: Floats


def start(
    problem: Problem,
    horizon: int,
    *,
    prior_sd: Positive = 1.0,
    base_rate: bool = True,
    exploration: NonNegative = 1.0,
) -> State:
    belief = prior_belief(problem, prior_sd**2)
    size = belief.mean.shape[1] if problem.features.shared else 0
    revenue = problem.revenue.astype(float)
    base = pooled_rate(base_rate and has_constant(problem.features), len(revenue) - 1)
    return State(belief, base, revenue, exploration, prior_sd * np.eye(size), np.zeros(size))


@inline_kernel
def factorise(covariance: Floats) -> None:
    if not cholesky(covariance):
        raise FloatingPointError("its covariance is singular, as the features are too large")


@inline_kernel
def add_noise(vector: Floats, factor: Floats, scale: float, rng: Generator) -> None:
    """Add a draw from N(0, scale^2 LL'), given L in the lower triangle."""
    for j in range(len(vector)):
        draw = scale * rng.standard_normal()
        for i in range(j, len(vector)):
            vector[i] += factor[i, j] * draw


@inline_kernel
def drawn_revenue(state: State, block: int, x: Floats, rng: Generator) -> float:
    return drawn_pay(state, block, x, rng, state.revenue)


@inline_kernel
def drawn_pay(state: State, block: int, x: Floats, rng: Generator, revenue: Floats) -> float:
    belief = state.belief
    logits = belief.scratch_vectors[LOGITS]
    if len(state.factor):
        fill_shifted_logits(state.scratch_weights, state.base.offset, x, logits)
    else:  # arms are independent, so each draws its K logits rather than its Kd weights
        fill_shifted_logits(belief.mean[block], state.base.offset, x, logits)
        fill_spread(belief.covariance[block], x, belief.scratch_spread)
        factorise(belief.scratch_spread)
        add_noise(logits, belief.scratch_spread, state.exploration, rng)
    softmax(logits, logits)
    return expected_revenue(revenue, logits)


@inline_kernel
def _draw_weights(state: State, rng: Generator) -> None:
    copy_into(state.scratch_weights, state.belief.mean[0])
    add_noise(state.scratch_weights, state.factor, state.exploration, rng)


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    _draw_weights(state, rng)
    return highest_draw(drawn_revenue, state, offer, rng)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    belief, block, x = state.belief, feedback.block, feedback.x
    fill_shifted_logits(belief.mean[block], state.base.offset, x, belief.scratch_vectors[LOGITS])
    observe(belief, block, x, feedback.outcome)
    add_to_base_rate(state.base, feedback.outcome)
    for i in range(len(state.factor)):
        copy_into(state.factor[i], belief.covariance[0, i])
    factorise(state.factor)


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    _draw_weights(state, rng)
    return highest_paying(drawn_pay, state, offer, rng)[0], np.nan


POLICY = Algorithm(start, choose, update, priced=Priced(choose_priced), multinomial=True)
