"""ECOLog after forced exploration: the learning that OFU-ECOLog and TS-ECOLog share.

The warm-up plays the arm with the largest |x|_{V^-1}. With the paper's constants it then fits an
admissible set to those rounds and starts ECOLog afresh. With practical ones, it never restarts.
"""

import math
from typing import NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import inline_kernel, kernel
from replay.policies.contract import Feedback
from replay.policies.parts.admissible import (
    Sample,
    add_to_sample,
    empty_sample,
    project_on_set,
    sample_constants,
    shrink,
)
from replay.policies.parts.assumptions import Assumptions
from replay.policies.parts.ecolog import (
    Ecolog,
    implicit_logit,
    learn,
    noise_term,
    paper_ecolog,
    practical_ecolog,
)
from replay.policies.parts.linalg import add_outer_to_inverse, copy_into, set_identity
from replay.policies.parts.link import logistic_loss
from replay.policies.parts.premises import Premises
from replay.simd import dot, keep_small, quadratic_form


class Guarantee(NamedTuple):
    """What the paper's admissible set and radius need."""

    given: Assumptions
    sample: Sample
    ridge: float  # lambda and beta at the end of the warm-up
    beta: float
    steps: Integers  # per block
    square: Floats  # per block: the squared radius that holds for a set of any diameter


class WarmedEcolog(NamedTuple):
    ecolog: Ecolog
    warming: Integers  # one number: the rounds of forced exploration that remain
    guarantee: Guarantee | None


def practical_start(premises: Premises, radius: float, warmup: int) -> WarmedEcolog:
    warming = np.array([min(warmup, premises.horizon)])
    return WarmedEcolog(practical_ecolog(premises, radius), warming, None)


def paper_start(premises: Premises, warmup: int | None) -> WarmedEcolog:
    features, horizon = premises.problem.features, premises.horizon
    given = premises.given
    given = given._replace(delta=given.delta / 2)  # half for the set, and half for the radius
    if warmup is None:
        each = 16 * given.kappa * given.dimension * sample_constants(given, horizon)[2]
        warmup = features.blocks * math.ceil(each * math.log1p(horizon))
    warmup = max(min(warmup, horizon), 1)
    ridge, _, beta = sample_constants(given, warmup)
    steps, square = np.zeros(features.blocks, np.int64), np.zeros(features.blocks)
    guarantee = Guarantee(given, empty_sample(premises, warmup), ridge, beta, steps, square)
    return WarmedEcolog(paper_ecolog(features, given, ridge, np.inf), np.array([warmup]), guarantee)


@inline_kernel
def add_round(state: WarmedEcolog, feedback: Feedback) -> None:
    label = 1.0 if feedback.reward > 0 else 0.0
    _add_round(state.guarantee, state.ecolog, state.warming[0], feedback.block, feedback.x, label)
    state.warming[0] -= state.warming[0] > 0


@kernel
def _add_round(
    guarantee: Guarantee | None, ecolog: Ecolog, warming: int, block: int, x: Floats, label: float
) -> None:
    if guarantee is None:
        learn(ecolog, block, x, label)
        return
    given, sets, weight = guarantee.given, ecolog.sets, ecolog.weight[block]
    if warming:
        add_to_sample(guarantee.sample.history, block, x, label)
        add_outer_to_inverse(sets.inverse[block], x, 1 / given.kappa, ecolog.scratch_direction)
        for each in range(len(sets.radius) if warming == 1 else 0):
            _end_warm_up(guarantee, ecolog, each)
        return

    before, spread = dot(sets.centre[block], x), quadratic_form(sets.inverse[block], x)
    forecast = implicit_logit(before, weight * spread, 0.5)
    after = learn(ecolog, block, x, label)
    surprise = logistic_loss(forecast, label) - logistic_loss(after, label)
    moved = (after - before) ** 2 / spread if spread > 0 else 0.0  # at most |change|_W^2
    guarantee.square[block] += weight * surprise - moved
    guarantee.steps[block] += 1
    sets.radius[block] = _radius(given, weight - 2, guarantee.steps[block], guarantee.square[block])


@kernel
def _end_warm_up(guarantee: Guarantee, ecolog: Ecolog, block: int) -> None:
    keep_small()
    given, region, sets, ridge = guarantee.given, ecolog.region, ecolog.sets, guarantee.ridge
    assert region is not None
    shrink(region, guarantee.sample, block, given, ridge, ridge, math.sqrt(guarantee.beta))
    theta, inverse, trace = sets.centre[block], sets.inverse[block], 0.0
    for j in range(len(theta)):  # its trace bounds V^-1 in the directions of arms yet to be seen
        trace += inverse[j, j]
    diameter = 2 * min(given.logit_bound, math.sqrt(guarantee.beta * trace * given.feature_norm**2))
    if guarantee.sample.history.size[block] == guarantee.sample.history.x.shape[2]:
        diameter = 2 * given.logit_bound  # the set rests on fewer rounds than `inverse` does
    ecolog.weight[block] = 2 + diameter

    set_identity(inverse, 1 / given.feature_norm**2)
    copy_into(theta, region.centre[block])
    project_on_set(region, block, theta, inverse)
    farthest = given.logit_bound + math.sqrt(given.feature_norm**2 * dot(theta, theta))
    guarantee.square[block] = farthest**2 - (2 + diameter) * math.log(given.delta)
    sets.radius[block] = _radius(given, diameter, guarantee.steps[block], guarantee.square[block])


@kernel
def _radius(given: Assumptions, diameter: float, steps: int, square: float) -> float:
    if diameter <= 1:  # the paper's sigma_t, which needs so small a set
        t, d = steps + 1, given.dimension
        square = 8 * given.logit_bound**2 + 6 + 4 * math.log(t) + 9 * noise_term(given, t)
        square += 18 * math.e * d * math.log1p(t / (4 * d))
    return given.exploration * math.sqrt(max(square, 0.0))
