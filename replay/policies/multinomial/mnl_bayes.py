"""Optimism that knows the horizon, on a posterior whose prior is learned and shared among arms."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer
from replay.policies.parts.laplace import LOGITS, WORK, P, fill_logits, fill_spread
from replay.policies.parts.pooling import SEEN, Pool, add_to_pool, empty_pool
from replay.policies.parts.rules import highest
from replay.policies.parts.settings import NonNegative
from replay.policies.parts.softmax import expected_revenue, fill_revenue_gradient, softmax


class State(NamedTuple):
    pool: Pool
    revenue: Floats
    horizon: int
    exploration: float
    reach: float


def start(
    problem: Problem, horizon: int, *, exploration: NonNegative = 0.7, reach: float = 0.2
) -> State:
    return State(
        empty_pool(problem, horizon), problem.revenue.astype(float), horizon, exploration, reach
    )


@inline_kernel
def hopeful_revenue(state: State, block: int, x: Floats, rng: Generator) -> float:
    belief, revenue = state.pool.belief, state.revenue
    vectors, spread = belief.scratch_vectors, belief.scratch_spread
    logits, gradient, direction = vectors[LOGITS], vectors[P], vectors[WORK]
    fill_logits(belief.mean[block], x, logits)
    fill_spread(belief.covariance[block], x, spread)
    softmax(logits, gradient)
    expected = fill_revenue_gradient(revenue, gradient, gradient)
    doubt, noise = 0.0, 0.0  # the variances of expected revenue, and of one round's revenue
    for k in range(len(logits)):
        direction[k] = 0.0
        for j in range(len(logits)):
            direction[k] += spread[k, j] * gradient[j]
        doubt += direction[k] * gradient[k]
        noise += gradient[k] * (revenue[k + 1] - revenue[0])
    if not (doubt > 0 and noise > 0):
        return expected
    left = max(state.horizon - state.pool.counts[SEEN] - 1, 0)
    stride = state.exploration * np.sqrt(np.log(1 + state.reach * left * doubt / noise) / doubt)
    for k in range(len(logits)):
        logits[k] += stride * direction[k]
    softmax(logits, logits)
    return max(expected, expected_revenue(revenue, logits))


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest(hopeful_revenue, state, offer, rng)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    add_to_pool(state.pool, feedback.block, feedback.x, feedback.outcome)


POLICY = Algorithm(start, choose, update, needs_outcomes=True)
