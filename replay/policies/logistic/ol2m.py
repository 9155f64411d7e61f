"""Optimism around an online Newton estimate of a logistic model (Zhang et al. 2016)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel, kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer, Priced
from replay.policies.parts.assumptions import UNUSED, Assumptions, practical_radius
from replay.policies.parts.ellipsoids import (
    Ellipsoids,
    at_best,
    at_centre,
    best_is_below,
    ellipsoids_at_zero,
    paid_at_best,
)
from replay.policies.parts.online_newton import Newton, newton_step, online_newton
from replay.policies.parts.premises import Premises
from replay.policies.parts.rules import highest, highest_paying
from replay.policies.parts.settings import Constants, FailureRate, NonNegative, Positive


class State(NamedTuple):
    sets: Ellipsoids
    newton: Newton
    paper: bool
    given: Assumptions
    rounds: Floats  # per block
    log_volume: Floats  # per block: ln det(Z / lambda)


def start(
    problem: Problem,
    horizon: int,
    *,
    constants: Constants = "practical",
    norm_bound: Positive | None = None,
    delta: FailureRate = 0.05,
    exploration: NonNegative = 1.0,
) -> State:
    premises = Premises(problem, horizon, constants, norm_bound, delta, exploration, binary=True)
    if premises.paper:
        given = premises.given
        newton = online_newton(premises, least_curvature(given) / 2)
        ridge, radius = given.dimension * given.feature_norm**2, paper_radius(given, 1.0, 0.0)
    else:
        given, newton = UNUSED, online_newton(premises)
        ridge, radius = premises.ridge_unit, practical_radius(horizon, delta, exploration)
    sets, blocks = ellipsoids_at_zero(problem.features, ridge, radius), problem.features.blocks
    return State(sets, newton, premises.paper, given, np.zeros(blocks), np.zeros(blocks))


@kernel
def least_curvature(given: Assumptions) -> float:
    """The paper's beta."""
    return 1 / (2 + 2 * math.exp(given.logit_bound))


@kernel
def paper_radius(given: Assumptions, t: float, log_volume: float) -> float:
    bound, beta = given.logit_bound, least_curvature(given)
    peels = max(math.ceil(2 * math.log2(t)), 1)
    square = 8 * bound + given.dimension * bound**2 + 2 / beta * log_volume
    square += (8 / beta + 16 * bound / 3) * math.log(2 * peels * t * t / given.delta)
    return given.exploration * math.sqrt(square)


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest(at_best, state.sets, offer, rng, at_centre, best_is_below)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    sets, block, label = state.sets, feedback.block, 1.0 if feedback.reward > 0 else 0.0
    theta, inverse = sets.centre[block], sets.inverse[block]
    curvature, _, spread = newton_step(state.newton, theta, inverse, feedback.x, label)
    if state.paper:
        state.rounds[block] += 1
        state.log_volume[block] += math.log1p(curvature * spread)
        t = state.rounds[block] + 1
        sets.radius[block] = paper_radius(state.given, t, state.log_volume[block])


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_paying(paid_at_best, (state.sets, state.newton.base), offer, rng)


POLICY = Algorithm(start, choose, update, priced=Priced(choose_priced, "success"))
