"""MNL-UCB with a bonus that follows revenue's local slope: a tractable Improved MNL-UCB.

The published estimator is intractable, so this keeps MNL-UCB's, with a bonus derived for it:

    2 (1 + 2 S) beta_t |(A rho) (x) x|_{H^-1} + 2 osc(rho) L kappa (1 + 2 S) beta_t^2 |x|^2_{V^-1}

kappa is left in the second term alone, which falls as 1 / t.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel, kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer, Priced
from replay.policies.multinomial import mnl_ucb
from replay.policies.multinomial.mnl_ucb import learn, paper_radius, paper_ridge, state_with
from replay.policies.parts.blocks import identities
from replay.policies.parts.likelihood import (
    WITH_HESSIAN,
    Loss,
    Workspace,
    evaluate,
    factorise,
)
from replay.policies.parts.linalg import invert, norm_in
from replay.policies.parts.premises import PRACTICAL_RIDGE, CurvatureSource, Premises
from replay.policies.parts.radius import steady_radius
from replay.policies.parts.refit import ROUNDS, loss_of
from replay.policies.parts.rules import highest, highest_paying
from replay.policies.parts.settings import Constants, FailureRate, NonNegative, Positive
from replay.policies.parts.softmax import fill_logits, fill_revenue_gradient, softmax
from replay.simd import quadratic_form

PRACTICAL_SECOND_ORDER = 0.1


class Slopes(NamedTuple):
    inverse_hessian: Floats  # at theta_t, as of each block's last refit
    second_order: float
    scratch: Floats


class State(NamedTuple):
    base: mnl_ucb.State
    slopes: Slopes


def start(
    problem: Problem,
    horizon: int,
    *,
    constants: Constants = "practical",
    norm_bound: Positive | None = None,
    delta: FailureRate = 0.05,
    exploration: NonNegative = 1.0,
    curvature: CurvatureSource = "bound",
) -> State:
    premises = Premises(problem, horizon, constants, norm_bound, delta, exploration, curvature)
    if premises.paper:
        (kappa, largest), ridge = premises.curvature, paper_ridge(premises)
        first_order = 2 * (1 + 2 * premises.given.logit_bound)
        base = state_with(premises, ridge, kappa * ridge, paper_radius(premises), first_order)
        second_order = first_order * largest * kappa
    else:
        radius = steady_radius(horizon, delta)
        base = state_with(premises, PRACTICAL_RIDGE, PRACTICAL_RIDGE, radius, 1.0)
        second_order = PRACTICAL_SECOND_ORDER
    blocks, size = base.fit.estimate.shape
    second_order *= exploration * float(np.ptp(premises.revenue))
    inverse_hessian = identities(blocks, size, 1 / base.fit.ridge)
    return State(base, Slopes(inverse_hessian, second_order, np.zeros(size)))


@inline_kernel
def upper_bound(
    parts: tuple[mnl_ucb.Bounds, Slopes], block: int, x: Floats, rng: Generator
) -> float:
    return _bound(parts, block, x, parts[0].revenue, 1.0)


@inline_kernel
def priced_bound(
    parts: tuple[mnl_ucb.Bounds, Slopes], block: int, x: Floats, rng: Generator, revenue: Floats
) -> float:
    return _bound(parts, block, x, revenue, _span(revenue) / (_span(parts[0].revenue) + 1e-150))


@inline_kernel
def _span(revenue: Floats) -> float:
    low, high = revenue[0], revenue[0]
    for k in range(len(revenue)):
        low, high = min(low, revenue[k]), max(high, revenue[k])
    return high - low


@inline_kernel
def _bound(
    parts: tuple[mnl_ucb.Bounds, Slopes], block: int, x: Floats, revenue: Floats, span_ratio: float
) -> float:
    bounds, slopes = parts
    p, gradient, beta = bounds.scratch_p, slopes.scratch, bounds.beta[block]
    fill_logits(bounds.theta[block], x, p)
    softmax(p, p)
    mean = fill_revenue_gradient(revenue, p, p)
    for k in range(len(p)):
        for j in range(len(x)):
            gradient[k * len(x) + j] = p[k] * x[j]
    first = bounds.factor[0] * beta * norm_in(slopes.inverse_hessian[block], gradient)
    second = slopes.second_order * beta**2 * quadratic_form(bounds.inverse_gram[block], x)
    return mean + first + span_ratio * second


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest(upper_bound, (state.base.bounds, state.slopes), offer, rng)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    fit, theta = state.base.fit, state.base.bounds.theta
    first, last = learn(state.base, feedback)
    for block in range(first, last):
        if fit.tallies[block, ROUNDS]:
            inverse = state.slopes.inverse_hessian[block]
            _invert_hessian(loss_of(fit, block), theta[block], fit.scratch, inverse)


@kernel
def _invert_hessian(loss: Loss, theta: Floats, work: Workspace, inverse: Floats) -> None:
    evaluate(loss, theta, work, WITH_HESSIAN)
    factorise(work.hessian)
    invert(work.hessian, inverse)


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_paying(priced_bound, (state.base.bounds, state.slopes), offer, rng)


POLICY = Algorithm(
    start, choose, update, needs_outcomes=True, priced=Priced(choose_priced), multinomial=True
)
