"""Ridge regression of revenue on features, for each block, in units of the rewards' own spread."""

from typing import NamedTuple

import numpy as np

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.problem import Problem
from replay.policies.contract import Feedback
from replay.policies.parts.ellipsoids import Ellipsoids, ellipsoids_at_zero
from replay.policies.parts.linalg import add_outer_to_inverse
from replay.policies.parts.pooled import (
    RewardScale,
    add_to_scale,
    deviation,
    has_constant,
    reward_scale,
)
from replay.policies.parts.screen import Screen, outdate
from replay.simd import add_scaled, dot


class Ridge(NamedTuple):
    """The weights predict reward - origin, and the radius is `exploration` standard deviations.

    With the origin at the pooled mean, an untried arm looks average whatever the rewards' level.
    Origin and radius are renewed each time the number of rounds doubles.
    """

    sets: Ellipsoids
    fit_of_one: Floats  # the weights for a reward that is always 1, which let the origin move
    scale: RewardScale
    origin: Floats  # one number
    centred: bool
    exploration: float
    scratch: Floats
    scratch_screen: Screen | None = None  # of the ellipsoids, for a policy that uses one


def empty_ridge(problem: Problem, exploration: float, ridge: float) -> Ridge:
    features, scale = problem.features, reward_scale(problem)
    sets = ellipsoids_at_zero(features, ridge, exploration * deviation(scale))
    zeros, scratch = np.zeros(sets.centre.shape), np.zeros(features.dimension)
    return Ridge(sets, zeros, scale, np.zeros(1), has_constant(features), exploration, scratch)


@inline_kernel
def add_to_ridge(state: Ridge, feedback: Feedback) -> None:
    sets, block, x, direction = state.sets, feedback.block, feedback.x, state.scratch
    add_outer_to_inverse(sets.inverse[block], x, 1.0, direction)
    gain = 1 / (1 + dot(direction, x))
    theta, ones = sets.centre[block], state.fit_of_one[block]
    add_scaled(theta, direction, gain * (feedback.reward - state.origin[0] - dot(theta, x)))
    add_scaled(ones, direction, gain * (1 - dot(ones, x)))

    add_to_scale(state.scale, feedback.reward)
    rounds = int(state.scale.rounds[0])
    renews = rounds & (rounds - 1) == 0
    outdate(state.scratch_screen, 0 if renews else block, len(sets.radius) if renews else block + 1)
    if renews:
        shift = state.scale.mean[0] - state.origin[0] if state.centred else 0.0
        state.origin[0] += shift
        radius = state.exploration * deviation(state.scale)
        for each in range(len(sets.radius)):
            add_scaled(sets.centre[each], state.fit_of_one[each], -shift)
            sets.radius[each] = radius
