"""Refits a multinomial logit, and adds an optimistic bonus (Amani and Thrampoulidis 2021).

Each round: theta_t is the penalised estimate, projected on the ball if it has left it (eq. 21).
Play the arm with the highest rho' p(x, theta_t) + factor * beta_t * |x|_{V^-1} (eq. 22), where
V = kappa lambda I + the sum of xx'.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel, spliced
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer, Priced
from replay.policies.multinomial.feasible import Projection, make_feasible, projection_for
from replay.policies.parts.blocks import identities
from replay.policies.parts.linalg import add_outer_to_inverse, norm_in
from replay.policies.parts.premises import PRACTICAL_RIDGE, CurvatureSource, Premises
from replay.policies.parts.radius import Radius, radius_at, steady_radius
from replay.policies.parts.refit import (
    ROUNDS,
    Fit,
    empty_fit,
    loss_of,
    observe,
    refit,
    revenue_deviation,
)
from replay.policies.parts.rules import highest_paying
from replay.policies.parts.screen import (
    Screen,
    bracket,
    form_of,
    groups_for,
    highest_screened,
    logit_of,
    outdate,
    screen_for,
    to_chances,
)
from replay.policies.parts.settings import Constants, FailureRate, NonNegative, Positive
from replay.policies.parts.softmax import expected_revenue, fill_logits, softmax
from replay.runtime.lanes import put, sqrt


class Bounds(NamedTuple):
    """All that a choice depends on."""

    theta: Floats
    inverse_gram: Floats
    revenue: Floats
    beta: Floats  # the radius of each block, at its own count of rounds
    factor: Floats  # one number, which with practical constants follows the observed noise
    scratch_p: Floats


class State(NamedTuple):
    bounds: Bounds
    scratch_screen: Screen
    fit: Fit
    projection: Projection | None
    radius: Radius
    factor_per_noise: float  # NaN if the factor is fixed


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
    if not premises.paper:
        return practical_state(premises, steady_radius(horizon, delta))
    (kappa, largest), ridge = premises.curvature, paper_ridge(premises)
    bound = premises.given.logit_bound
    factor = 2 * premises.revenue_norm * largest * np.sqrt(kappa * (1 + 2 * bound))
    return state_with(premises, ridge, kappa * ridge, paper_radius(premises), factor)


def paper_ridge(premises: Premises) -> float:
    """lambda = K d ln T (Theorem 2)."""
    return premises.outcomes * premises.d * float(np.log(max(premises.horizon, 2)))


def paper_radius(premises: Premises) -> Radius:
    """beta_t of Theorem 1."""
    outcomes, d, ridge = premises.outcomes, premises.d, paper_ridge(premises)
    slope = outcomes**1.5 * d / np.sqrt(ridge)
    base = 2 * slope * np.log(2 / premises.given.delta) + np.sqrt(ridge / outcomes) / 2
    return Radius(base + np.sqrt(ridge) * premises.given.logit_bound, slope, scale=d * ridge)


def practical_state(premises: Premises, radius: Radius, in_gram_norm: bool = False) -> State:
    """Revenue's observed deviation takes the place of R, L and kappa."""
    state = state_with(premises, PRACTICAL_RIDGE, PRACTICAL_RIDGE, radius, 1.0, in_gram_norm)
    state.bounds.factor[0] *= revenue_deviation(state.fit.pooled, state.bounds.revenue)
    return state._replace(factor_per_noise=float(premises.exploration))


def state_with(
    premises: Premises,
    ridge: float,
    gram_ridge: float,
    radius: Radius,
    factor: float,
    in_gram_norm: bool = False,
) -> State:
    """The state before any round. The ridges are those for |x| <= 1."""
    fit, revenue = empty_fit(premises, ridge * premises.ridge_unit), premises.revenue
    blocks = len(fit.estimate)
    bounds = Bounds(
        np.zeros_like(fit.estimate),
        identities(blocks, premises.d, 1 / (gram_ridge * premises.ridge_unit)),
        revenue,
        np.full(blocks, radius_at(radius, 1)),
        np.array([premises.exploration * factor]),
        np.zeros(premises.outcomes),
    )
    projection = projection_for(premises, in_gram_norm)
    screen = screen_for(replace(premises.problem, revenue=revenue), premises.outcomes, 1)
    return State(bounds, screen, fit, projection, Radius(*map(float, radius)), np.nan)


@inline_kernel
def upper_bound(bounds: Bounds, block: int, x: Floats, rng: Generator) -> float:
    p = bounds.scratch_p
    fill_logits(bounds.theta[block], x, p)
    softmax(p, p)
    bonus = bounds.factor[0] * bounds.beta[block] * norm_in(bounds.inverse_gram[block], x)
    return expected_revenue(bounds.revenue, p) + bonus


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    screen, bounds = state.scratch_screen, state.bounds
    groups = groups_for(screen, offer, bounds.theta, bounds.inverse_gram, bounds.beta)
    for group in range(groups):
        for k in range(len(screen.gains)):
            put(screen.work, k, logit_of(screen, group, k))
        _, mean, size = to_chances(screen)
        bonus = sqrt(form_of(screen, group, 0)) * (bounds.factor[0] / screen.unit)
        bracket(screen, group, mean, size, bonus, bonus)
    return highest_screened(upper_bound, bounds, screen, groups, offer, rng)


@spliced
def learn(state: State, feedback: Feedback) -> tuple[int, int]:
    """Take in a round, and return the range of blocks that were refitted."""
    bounds, fit, played, x = state.bounds, state.fit, feedback.block, feedback.x
    first, last = observe(fit, feedback)
    add_outer_to_inverse(bounds.inverse_gram[played], x, 1.0, fit.scratch.step[: len(x)])
    bounds.beta[played] = radius_at(state.radius, fit.tallies[played, ROUNDS] + 1)
    if state.factor_per_noise >= 0:
        bounds.factor[0] = state.factor_per_noise * revenue_deviation(fit.pooled, bounds.revenue)
    for block in range(first, last):
        refit(fit, block)
        make_feasible(
            state.projection,
            loss_of(fit, block),
            fit.estimate[block],
            bounds.inverse_gram[block],
            bounds.theta[block],
            fit.scratch,
        )
    return first, last


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    first, last = learn(state, feedback)
    outdate(state.scratch_screen, first, max(last, first + 1))


@inline_kernel
def norm_ratio(revenue: Floats, usual: Floats) -> float:
    """The papers' R for one revenue vector, over that for another."""
    square, usual_square = 0.0, 1e-300
    for k in range(1, len(revenue)):
        square += (revenue[k] - revenue[0]) ** 2
        usual_square += (usual[k] - usual[0]) ** 2
    return np.sqrt(square / usual_square)


@inline_kernel
def priced_bound(state: State, block: int, x: Floats, rng: Generator, revenue: Floats) -> float:
    bounds, p = state.bounds, state.bounds.scratch_p
    fill_logits(bounds.theta[block], x, p)
    softmax(p, p)
    if state.factor_per_noise >= 0:
        factor = state.factor_per_noise * revenue_deviation(state.fit.pooled, revenue)
    else:
        factor = bounds.factor[0] * norm_ratio(revenue, bounds.revenue)
    bonus = factor * bounds.beta[block] * norm_in(bounds.inverse_gram[block], x)
    return expected_revenue(revenue, p) + bonus


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_paying(priced_bound, state, offer, rng)


POLICY = Algorithm(
    start, choose, update, needs_outcomes=True, priced=Priced(choose_priced), multinomial=True
)
