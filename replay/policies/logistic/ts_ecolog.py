"""Thompson sampling around an online logistic estimate (Faury et al. 2022)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel, kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer, Priced
from replay.policies.logistic.warm_up import WarmedEcolog, add_round, paper_start, practical_start
from replay.policies.parts.admissible import Admissible, admits
from replay.policies.parts.assumptions import practical_radius
from replay.policies.parts.ellipsoids import Ellipsoids
from replay.policies.parts.linalg import copy_into, norm_in
from replay.policies.parts.link import logistic
from replay.policies.parts.premises import Premises
from replay.policies.parts.rules import Score, highest, highest_paying, paid
from replay.policies.parts.sampling import Sampler, draw_theta, drawn_score, refactor, sampler_for
from replay.policies.parts.settings import Constants, Count, FailureRate, NonNegative, Positive
from replay.simd import keep_small

FULL_DRAWS = 8
MOST_DRAWS = 24


class State(NamedTuple):
    warmed: WarmedEcolog
    sampler: Sampler
    own_draws: bool  # each arm has a block of its own, and its whole theta must be drawn


def start(
    problem: Problem,
    horizon: int,
    *,
    constants: Constants = "practical",
    norm_bound: Positive | None = None,
    delta: FailureRate = 0.05,
    exploration: NonNegative = 1.0,
    warmup: Count | None = None,
) -> State:
    premises = Premises(problem, horizon, constants, norm_bound, delta, exploration, binary=True)
    if premises.paper:
        warmed = paper_start(premises, warmup)
    else:
        warmed = practical_start(
            premises, practical_radius(horizon, delta, exploration) / 2, warmup or 0
        )
    shared, bounded = problem.features.shared, warmed.ecolog.region is not None
    return State(warmed, sampler_for(warmed.ecolog.sets, shared or bounded), bounded and not shared)


@kernel
def draw_admissible(
    region: Admissible | None, sampler: Sampler, sets: Ellipsoids, block: int, rng: Generator
) -> None:
    """Draw until theta is admissible. With the paper's radius that could take for ever, so after
    a few draws each has half the radius of the one before."""
    keep_small()
    radius = sets.radius[block]
    for attempt in range(MOST_DRAWS):
        if attempt >= FULL_DRAWS:
            radius /= 2
        draw_theta(sampler, sets, block, radius, rng)
        if region is None:
            return
        if admits(region, block, sampler.scratch_theta):
            return
    copy_into(sampler.scratch_theta, sets.centre[block])


@inline_kernel
def score(state: State, block: int, x: Floats, rng: Generator) -> float:
    ecolog = state.warmed.ecolog
    if state.warmed.warming[0]:
        return norm_in(ecolog.sets.inverse[block], x)
    if state.own_draws:
        draw_admissible(ecolog.region, state.sampler, ecolog.sets, block, rng)
    return drawn_score(state.sampler, ecolog.sets, block, x, rng)


@inline_kernel
def _choose(
    rule: Callable[..., tuple[int, float]],
    scorer: Score,
    state: State,
    offer: Offer,
    rng: Generator,
) -> tuple[int, float]:
    ecolog, warming = state.warmed.ecolog, state.warmed.warming[0] > 0
    if offer.features.shared and not warming:
        draw_admissible(ecolog.region, state.sampler, ecolog.sets, 0, rng)
    slot, probability = rule(scorer, state, offer, rng)
    return slot, probability if warming else np.nan


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return _choose(highest, score, state, offer, rng)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    sets, first, last = state.warmed.ecolog.sets, feedback.block, feedback.block + 1
    if state.warmed.warming[0] == 1:  # the end of the warm-up may reset every block
        first, last = 0, len(sets.radius)
    add_round(state.warmed, feedback)
    for block in range(first, last):
        refactor(state.sampler, sets, block)


@inline_kernel
def priced_score(state: State, block: int, x: Floats, rng: Generator, revenue: Floats) -> float:
    value, offset = score(state, block, x, rng), state.warmed.ecolog.base.offset[0]
    return value if state.warmed.warming[0] else paid(logistic(offset + value), revenue)


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return _choose(highest_paying, priced_score, state, offer, rng)


POLICY = Algorithm(start, choose, update, priced=Priced(choose_priced, "success"))
