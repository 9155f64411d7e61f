"""Optimism around an online logistic estimate, with no warm-up (Faury et al. 2022)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats, Integers
from replay.compiled import inline_kernel, kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer, Priced
from replay.policies.parts.admissible import (
    Sample,
    add_to_sample,
    empty_sample,
    sample_constants,
    shrink,
)
from replay.policies.parts.assumptions import Assumptions, practical_radius
from replay.policies.parts.ecolog import (
    Ecolog,
    learn,
    noise_term,
    paper_ecolog,
    practical_ecolog,
    step,
)
from replay.policies.parts.ellipsoids import highest_at_best, paid_at_best, screen_of_ellipsoids
from replay.policies.parts.linalg import copy_into
from replay.policies.parts.link import logistic_slope
from replay.policies.parts.premises import Premises
from replay.policies.parts.rules import highest_paying
from replay.policies.parts.screen import Screen, outdate
from replay.policies.parts.settings import Constants, FailureRate, NonNegative, Positive


class Fallback(NamedTuple):
    """The paper sets aside the rounds whose curvature depends too much on their label."""

    given: Assumptions
    sample: Sample
    rounds: Integers  # per block
    failures: Integers
    scratch_trial: Floats


class State(NamedTuple):
    ecolog: Ecolog
    fallback: Fallback | None
    scratch_screen: Screen | None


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
    screen = screen_of_ellipsoids(problem)
    if not premises.paper:
        radius = practical_radius(horizon, delta, exploration)
        return State(practical_ecolog(premises, radius), None, screen)
    given, features = premises.given, problem.features
    ecolog = paper_ecolog(features, given, 1.0, paper_radius(given, 1))
    sample, counts = empty_sample(premises, horizon), np.zeros((2, features.blocks), np.int64)
    return State(
        ecolog, Fallback(given, sample, counts[0], counts[1], np.zeros(premises.d)), screen
    )


@kernel
def paper_radius(given: Assumptions, t: int) -> float:
    bound, d = given.logit_bound, given.dimension
    square = 4 + 4 * math.log(t) + 16 * bound**2 + 2 * (1 + bound) ** 2 * noise_term(given, t)
    return given.exploration * math.sqrt(square + 8 * (1 + bound) * d * math.log1p(t / d))


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_at_best(state.ecolog.sets, state.scratch_screen, offer, rng)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    label = 1.0 if feedback.reward > 0 else 0.0
    if not set_aside(state.fallback, state.ecolog, feedback.block, feedback.x, label):
        learn(state.ecolog, feedback.block, feedback.x, label)
    outdate(state.scratch_screen, feedback.block, feedback.block + 1)


@kernel
def set_aside(
    fallback: Fallback | None, ecolog: Ecolog, block: int, x: Floats, label: float
) -> bool:
    """Whether the round fails the paper's test, and shrinks the admissible set instead."""
    if fallback is None:
        return False
    given, trial, region = fallback.given, fallback.scratch_trial, ecolog.region
    assert region is not None
    fallback.rounds[block] += 1
    ecolog.sets.radius[block] = paper_radius(given, fallback.rounds[block] + 1)

    least = slope = np.inf
    for guess in (0.0, 1.0, 0.5):  # both losses together are twice the loss of label 1/2
        least = min(least, slope)
        copy_into(trial, ecolog.sets.centre[block])
        weight = ecolog.weight[block] * (2 if guess == 0.5 else 1)
        slope = logistic_slope(step(ecolog, region, block, x, guess, weight, trial))
    if slope <= 2 * least:
        return False

    add_to_sample(fallback.sample.history, block, x, label)
    fallback.failures[block] += 1
    # Refitting only when the sample has doubled keeps the cost per round constant.
    if fallback.failures[block] & (fallback.failures[block] - 1) == 0:
        _, gamma, beta = sample_constants(given, fallback.rounds[block])
        shrink(region, fallback.sample, block, given, 2 * gamma, gamma, math.sqrt(beta))
    return True


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_paying(paid_at_best, (state.ecolog.sets, state.ecolog.base), offer, rng)


POLICY = Algorithm(start, choose, update, priced=Priced(choose_priced, "success"))
