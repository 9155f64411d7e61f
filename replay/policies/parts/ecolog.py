"""The ECOLog procedure (Faury et al. 2022), solved exactly in O(d^2):

theta <- argmin over the admissible set of |v - theta|_W^2 + weight * loss(x'v, label)
W <- W + slope(x'theta) xx', at the new theta
"""

import math
from typing import NamedTuple

import numpy as np

from replay.arrays import Floats
from replay.compiled import inline_kernel, kernel
from replay.log.features import FeatureMap
from replay.policies.parts.admissible import Admissible, admits, project_on_set, whole_ball
from replay.policies.parts.assumptions import Assumptions
from replay.policies.parts.ellipsoids import Ellipsoids, ellipsoids_at_zero
from replay.policies.parts.linalg import add_outer, copy_into, multiply_symmetric
from replay.policies.parts.link import logistic, logistic_slope
from replay.policies.parts.pooled import BaseRate, add_to_base_rate, base_rate, has_constant
from replay.policies.parts.premises import Premises
from replay.simd import add_scaled, dot, keep_small

MOST_STEPS = 100


class Ecolog(NamedTuple):
    sets: Ellipsoids
    weight: Floats  # per block
    base: BaseRate
    region: Admissible | None  # None admits everything, and leaves the projection uncompiled
    scratch_direction: Floats
    scratch_start: Floats


def practical_ecolog(premises: Premises, radius: float) -> Ecolog:
    """A weight of 2 makes the step a Laplace approximation of Bayes' rule."""
    features, norm_bound = premises.problem.features, premises.norm_bound
    sets = ellipsoids_at_zero(features, premises.ridge_unit, radius)
    region = None if norm_bound is None else whole_ball(features, norm_bound)
    base, scratch = base_rate(has_constant(features)), np.zeros((2, features.dimension))
    return Ecolog(sets, np.full(features.blocks, 2.0), base, region, scratch[0], scratch[1])


def paper_ecolog(features: FeatureMap, given: Assumptions, ridge: float, radius: float) -> Ecolog:
    """The weight is 2 plus the admissible set's diameter in logits."""
    sets = ellipsoids_at_zero(features, ridge * given.feature_norm**2, radius)
    weight = np.full(features.blocks, 2 + 2 * given.logit_bound)
    region, scratch = whole_ball(features, given.norm_bound), np.zeros((2, features.dimension))
    return Ecolog(sets, weight, base_rate(False), region, scratch[0], scratch[1])


@kernel
def noise_term(given: Assumptions, rounds: int) -> float:
    """The paper's nu_t."""
    return 0.5 + 2 * math.log(2 * math.sqrt(1 + rounds / 4) / given.delta)


@kernel
def implicit_logit(before: float, reach: float, label: float) -> float:
    """The root of z - before + reach (logistic(z) - label).

    That is convex left of 0 and concave right of it, so Newton's method converges from any
    start between 0 and the root.
    """
    logit = before + reach * label
    if logit > 0:
        logit -= reach
        if logit < 0:
            logit = 0.0
    for _ in range(MOST_STEPS):
        mean = logistic(logit)
        change = (logit - before + reach * (mean - label)) / (1 + reach * mean * (1 - mean))
        logit -= change
        if abs(change) < 1e-8:
            break
    return logit


@inline_kernel
def step(
    state: Ecolog,
    region: Admissible | None,
    block: int,
    x: Floats,
    label: float,
    weight: float,
    theta: Floats,
) -> float:
    """Move `theta` by one step, and return its new logit. Leaves W^-1 x in `scratch_direction`."""
    direction, offset = state.scratch_direction, state.base.offset[0]
    multiply_symmetric(state.sets.inverse[block], x, direction)
    logit = implicit_logit(offset + dot(theta, x), weight / 2 * dot(direction, x), label)
    push = weight / 2 * (logistic(logit) - label)
    if region is not None:
        copy_into(state.scratch_start, theta)
    add_scaled(theta, direction, -push)
    if region is not None and not admits(region, block, theta):
        return _confined(state, region, block, x, label, weight, theta, push)
    return logit


@kernel
def _confined(
    state: Ecolog,
    region: Admissible,
    block: int,
    x: Floats,
    label: float,
    weight: float,
    theta: Floats,
    push: float,
) -> float:
    """The constrained minimum is the projection of theta - push W^-1 x, for the one push that
    equals the loss's slope there. Regula falsi (Illinois) finds it."""
    keep_small()
    logit, other, other_miss, last, last_miss = 0.0, 0.0, 0.0, 0.0, 0.0
    for _ in range(MOST_STEPS):
        copy_into(theta, state.scratch_start)
        add_scaled(theta, state.scratch_direction, -push)
        project_on_set(region, block, theta, state.sets.inverse[block])
        logit = state.base.offset[0] + dot(theta, x)
        miss = push - weight / 2 * (logistic(logit) - label)
        if abs(miss) < 1e-10:
            break
        if miss * last_miss < 0:
            other, other_miss = last, last_miss
        else:
            other_miss /= 2
        last, last_miss = push, miss
        # The miss grows at least as fast as the push, so the first move brackets the root.
        push -= miss * (push - other) / (miss - other_miss) if other_miss else miss
    return logit


@inline_kernel
def learn(state: Ecolog, block: int, x: Floats, label: float) -> float:
    """One round of ECOLog. Returns the new logit."""
    theta, direction = state.sets.centre[block], state.scratch_direction
    logit = step(state, state.region, block, x, label, state.weight[block], theta)
    slope = logistic_slope(logit)
    scale = -slope / (1 + slope * dot(direction, x))  # Sherman-Morrison, with W^-1 x at hand
    add_outer(state.sets.inverse[block], direction, scale)
    add_to_base_rate(state.base, label)
    return logit
