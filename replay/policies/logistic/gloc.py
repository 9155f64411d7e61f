"""Optimism around a ridge fit to an online learner's logits (Jun et al. 2017).

The paper's V is kappa Z here, so its squared radius is divided by kappa.
"""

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
from replay.simd import add_scaled, dot


class State(NamedTuple):
    sets: Ellipsoids
    newton: Newton
    online: Floats  # the online learner's theta, per block
    paper: bool
    given: Assumptions
    regret: Floats  # per block: the paper's B_t, less its constant term
    misfit: Floats  # per block: the ridge fit's least penalised sum of squares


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
        newton, radius = online_newton(premises, 1 / given.kappa), paper_radius(given, 0.0, 0.0)
        ridge = given.dimension * given.feature_norm**2 / given.kappa
    else:
        given, newton = UNUSED, online_newton(premises)
        ridge, radius = premises.ridge_unit, practical_radius(horizon, delta, exploration)
    sets, blocks = ellipsoids_at_zero(problem.features, ridge, radius), problem.features.blocks
    online = np.zeros(sets.centre.shape)
    return State(sets, newton, online, premises.paper, given, np.zeros(blocks), np.zeros(blocks))


@kernel
def paper_radius(given: Assumptions, regret: float, misfit: float) -> float:
    kappa, prior = given.kappa, given.dimension * given.logit_bound**2
    scaled = kappa * regret + 2 * prior  # kappa B_t
    noise = (kappa / 2) ** 2  # a click is sub-Gaussian at scale 1/2
    peeled = 2 / given.delta * math.sqrt(1 + 2 * scaled + (2 * noise / given.delta) ** 2)
    square = 1 + 4 * scaled + 8 * noise * math.log(peeled) + prior - misfit
    return given.exploration * math.sqrt(max(square, 0.0) / kappa)


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest(at_best, state.sets, offer, rng, at_centre, best_is_below)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    sets, block, x = state.sets, feedback.block, feedback.x
    online, label = state.online[block], 1.0 if feedback.reward > 0 else 0.0
    gap = dot(online, x) - dot(sets.centre[block], x)
    curvature, residual, spread = newton_step(state.newton, online, sets.inverse[block], x, label)
    damping = 1 / (1 + curvature * spread)
    add_scaled(sets.centre[block], state.newton.scratch, curvature * damping * gap)
    if state.paper:
        state.regret[block] += residual**2 * spread * damping / 2
        state.misfit[block] += gap**2 * damping
        sets.radius[block] = paper_radius(state.given, state.regret[block], state.misfit[block])


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_paying(paid_at_best, (state.sets, state.newton.base), offer, rng)


POLICY = Algorithm(start, choose, update, priced=Priced(choose_priced, "success"))
