"""Online mirror descent on a multinomial logit, with an optimistic bonus (Zhang and Sugiyama 2023).

Play the arm with the highest  rho'p + beta |(A rho) (x) x|_{H^-1} + 3 R beta^2 s,  where s is the
largest eigenvalue of the logits' spread under H^-1. Then, with M = H + eta A(theta) (x) xx':

theta <- the M-norm projection on the ball of theta - eta M^-1 gradient
H <- H + A(theta) (x) xx', at the new theta

The paper's constants for lambda and beta were not available. With constants=paper, lambda has the
paper's order and beta is derived here, so that the set holds the true theta with chance 1 - delta.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel, kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer, Priced
from replay.policies.multinomial.eigenvalue import largest_eigenvalue
from replay.policies.multinomial.mnl_ucb import norm_ratio
from replay.policies.parts.assumptions import practical_radius
from replay.policies.parts.laplace import (
    LOGITS,
    PULL,
    RESIDUAL,
    WORK,
    Belief,
    P,
    fill_cross,
    fill_gain,
    fill_newton_pull,
    fill_shifted_logits,
    fill_spread,
    narrow,
    prior_belief,
)
from replay.policies.parts.linalg import copy_into
from replay.policies.parts.pooled import BaseRate, add_to_base_rate, base_rate, has_constant
from replay.policies.parts.premises import Premises
from replay.policies.parts.projection import project_on_ball, projection_scratch
from replay.policies.parts.rules import highest, highest_paying
from replay.policies.parts.settings import Constants, FailureRate, NonNegative, Positive
from replay.policies.parts.softmax import fill_revenue_gradient, softmax
from replay.simd import add_rows, dot, keep_small


class Sets(NamedTuple):
    """All that a choice depends on."""

    belief: Belief  # theta and H^-1
    offset: Floats
    revenue: Floats
    beta_squared: Floats  # of each block
    exploration: float
    second_order: float  # 3R


class State(NamedTuple):
    sets: Sets
    base: BaseRate
    paper: bool
    eta: float
    norm_bound: float
    scratch_inverse: Floats  # of M
    scratch_projection: Floats


def start(
    problem: Problem,
    horizon: int,
    *,
    constants: Constants = "practical",
    norm_bound: Positive | None = None,
    delta: FailureRate = 0.05,
    exploration: NonNegative = 1.0,
) -> State:
    premises = Premises(problem, horizon, constants, norm_bound, delta, exploration)
    paper, outcomes, radius = premises.paper, premises.outcomes, float(premises.ball_radius)
    size = outcomes * premises.d
    if paper:
        reach = premises.given.logit_bound
        eta = 1 + reach + float(np.log(outcomes + 1)) / 2
        ridge = eta * max(size, reach) * premises.ridge_unit
        beta_squared = ridge * radius**2 - 2 * eta * np.log(premises.given.delta)
    else:
        eta, ridge = 1.0, premises.ridge_unit
        beta_squared = practical_radius(horizon, delta, 1.0) ** 2
    base = base_rate(not paper and has_constant(problem.features), outcomes)
    sets = Sets(
        prior_belief(problem, 1 / ridge),
        base.offset,
        premises.revenue,
        np.full(problem.features.blocks, beta_squared),
        exploration,
        3 * premises.revenue_norm if paper else 0.0,
    )
    return State(sets, base, paper, eta, radius, np.zeros((size, size)), projection_scratch(size))


@inline_kernel
def upper_bound(sets: Sets, block: int, x: Floats, rng: Generator) -> float:
    return _bound(sets, block, x, sets.revenue, sets.second_order)


@inline_kernel
def priced_bound(sets: Sets, block: int, x: Floats, rng: Generator, revenue: Floats) -> float:
    ratio = norm_ratio(revenue, sets.revenue) if sets.second_order else 0.0
    return _bound(sets, block, x, revenue, sets.second_order * ratio)


@inline_kernel
def _bound(sets: Sets, block: int, x: Floats, revenue: Floats, second_order: float) -> float:
    belief = sets.belief
    gradient, spread = belief.scratch_vectors[P], belief.scratch_spread
    fill_shifted_logits(belief.mean[block], sets.offset, x, gradient)
    fill_spread(belief.covariance[block], x, spread)
    softmax(gradient, gradient)
    expected, variance = fill_revenue_gradient(revenue, gradient, gradient), 0.0
    for k in range(len(gradient)):
        for j in range(len(gradient)):
            variance += gradient[k] * spread[k, j] * gradient[j]
    square = sets.exploration**2 * sets.beta_squared[block]
    largest = largest_eigenvalue(spread) if second_order else 0.0
    return expected + np.sqrt(square * max(variance, 0.0)) + second_order * square * largest


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest(upper_bound, state.sets, offer, rng)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    sets, block, x, outcome = state.sets, feedback.block, feedback.x, feedback.outcome
    means, inverses, vectors, spread, gain, cross = sets.belief
    theta, inverse, work = means[block], inverses[block], vectors[WORK]
    before, p, after, pull = vectors[LOGITS], vectors[P], vectors[RESIDUAL], vectors[PULL]
    fill_shifted_logits(theta, sets.offset, x, before)
    fill_cross(inverse, x, cross, spread)

    fill_gain(spread, p, softmax(before, p), state.eta, gain)
    for k in range(len(p)):
        pull[k] = state.eta * ((1.0 if outcome == k + 1 else 0.0) - p[k])
    fill_newton_pull(spread, gain, pull, work)
    add_rows(theta, cross, pull)
    if dot(theta, theta) > state.norm_bound**2:
        for i in range(len(inverse)):
            copy_into(state.scratch_inverse[i], inverse[i])
        narrow(state.scratch_inverse, cross, gain)
        project_on_ball(theta, state.scratch_inverse, state.norm_bound, state.scratch_projection)

    fill_shifted_logits(theta, sets.offset, x, after)
    new_p = pull
    fill_gain(spread, new_p, softmax(after, new_p), 1.0, gain)
    narrow(inverse, cross, gain)
    if state.paper:
        reach = state.norm_bound * np.sqrt(dot(x, x))
        slack = _slack(before, p, after, new_p, outcome, reach)
        sets.beta_squared[block] += 2 * state.eta * slack
    add_to_base_rate(state.base, outcome)


@kernel
def _slack(
    before: Floats, p: Floats, after: Floats, new_p: Floats, outcome: int, reach: float
) -> float:
    """What a step can add to |theta* - theta|^2_H / (2 eta), beyond a martingale's increment.

    That is the loss that the step saved, and the most that the error of its linearised gradient
    can cost at true logits no longer than `reach`.
    """
    keep_small()
    mean_shift, ratio = dot(p, after) - dot(p, before), 1.0  # of the two softmax denominators
    along, square = 0.0, 0.0
    for k in range(len(p)):
        shift = after[k] - before[k]
        ratio += p[k] * np.expm1(shift)
        error = new_p[k] - p[k] - p[k] * (shift - mean_shift)
        along, square = along + error * after[k], square + error * error
    saved = (after[outcome - 1] - before[outcome - 1] if outcome else 0.0) - np.log(ratio)
    return saved + along + reach * np.sqrt(square)


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_paying(priced_bound, state.sets, offer, rng)


POLICY = Algorithm(start, choose, update, priced=Priced(choose_priced), multinomial=True)
