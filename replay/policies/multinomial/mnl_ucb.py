"""Refits a multinomial logit, and adds an optimistic bonus (Amani and Thrampoulidis 2021).

Each round: theta_t is the penalised estimate, projected on the ball if it has left it (eq. 21).
Play the arm with the highest rho' p(x, theta_t) + factor * beta_t * |x|_{V^-1} (eq. 22), where
V = kappa lambda I + the sum of xx'.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.errors import InputError
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer
from replay.policies.parts.blocks import identities
from replay.policies.parts.feasible import Projection, make_feasible, projection_for
from replay.policies.parts.likelihood import fill_logits
from replay.policies.parts.linalg import add_outer_to_inverse, norm_in
from replay.policies.parts.premises import CurvatureSource, Premises
from replay.policies.parts.radius import Radius, radius_at
from replay.policies.parts.refit import ROUNDS, Fit, empty_fit, observe, refit, revenue_deviation
from replay.policies.parts.rules import highest
from replay.policies.parts.settings import Constants, FailureRate, NonNegative, Positive
from replay.policies.parts.softmax import expected_revenue, softmax


class State(NamedTuple):
    fit: Fit
    projection: Projection | None
    theta: Floats
    inverse_gram: Floats
    revenue: Floats
    radius: Radius
    beta: Floats  # the radius of each block, at its own count of rounds
    factor: float
    noise: Floats  # one number: revenue's observed deviation with practical constants, or else 1
    practical: bool
    scratch_p: Floats
    scratch_x: Floats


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
    premises = Premises(problem, horizon, constants, norm_bound, delta)
    if not premises.paper:
        return practical_state(premises, practical_radius(premises), exploration, curvature)
    kappa, largest = premises.curvature(curvature)
    ridge = paper_ridge(premises)
    factor = 2 * premises.revenue_norm * largest * np.sqrt(kappa * (1 + 2 * premises.reach))
    return state_with(premises, ridge, kappa * ridge, paper_radius(premises), exploration * factor)


def paper_ridge(premises: Premises) -> float:
    """lambda = K d ln T (Theorem 2)."""
    return premises.outcomes * premises.d * float(np.log(max(premises.horizon, 2)))


def paper_radius(premises: Premises) -> Radius:
    """beta_t of Theorem 1."""
    outcomes, d, ridge = premises.outcomes, premises.d, paper_ridge(premises)
    slope = outcomes**1.5 * d / np.sqrt(ridge)
    base = 2 * slope * np.log(2 / premises.block_delta) + np.sqrt(ridge / outcomes) / 2
    return Radius(base + np.sqrt(ridge) * premises.reach, slope, scale=d * ridge)


def practical_radius(premises: Premises) -> Radius:
    """A number of standard errors that, like beta_t, is set by the horizon."""
    return Radius(0.4 * np.sqrt(np.log(premises.horizon / premises.delta)))


def practical_state(
    premises: Premises,
    radius: Radius,
    exploration: float,
    curvature: CurvatureSource = "bound",
    in_gram_norm: bool = False,
) -> State:
    """The observed noise takes the place of R, L and kappa, and the ridge is a weak prior."""
    if curvature != "bound":
        raise InputError("curvature sets kappa and L, which only constants=paper uses. Add that.")
    ridge = premises.practical_ridge / premises.ridge_unit
    return state_with(premises, ridge, ridge, radius, exploration, in_gram_norm)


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
    return State(
        fit,
        projection_for(premises, in_gram_norm),
        np.zeros_like(fit.estimate),
        identities(blocks, premises.d, 1 / (gram_ridge * premises.ridge_unit)),
        revenue,
        Radius(*map(float, radius)),
        np.full(blocks, radius_at(radius, 1)),
        float(factor),
        np.array([1.0 if premises.paper else revenue_deviation(fit, revenue)]),
        not premises.paper,
        np.zeros(premises.outcomes),
        np.zeros(premises.d),
    )


@inline_kernel
def upper_bound(state: State, block: int, x: Floats, rng: Generator) -> float:
    p = state.scratch_p
    fill_logits(state.theta[block], x, p)
    softmax(p, p)
    width = state.factor * state.noise[0] * state.beta[block]
    return expected_revenue(state.revenue, p) + width * norm_in(state.inverse_gram[block], x)


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest(upper_bound, state, offer, rng)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    fit, played = state.fit, feedback.block
    first, last = observe(fit, feedback)
    add_outer_to_inverse(state.inverse_gram[played], feedback.x, 1.0, state.scratch_x)
    state.beta[played] = radius_at(state.radius, fit.tallies[played, ROUNDS] + 1)
    if state.practical:
        state.noise[0] = revenue_deviation(fit, state.revenue)
    for block in range(first, last):
        loss, estimate, theta = refit(fit, block), fit.estimate[block], state.theta[block]
        inverse_gram = state.inverse_gram[block]
        make_feasible(state.projection, loss, estimate, inverse_gram, theta, fit.scratch)


POLICY = Algorithm(start, choose, update, needs_outcomes=True)
