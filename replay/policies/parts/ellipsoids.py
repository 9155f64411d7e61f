"""A confidence ellipsoid for each block's weights: |theta - centre|_W <= radius."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.features import FeatureMap
from replay.log.problem import Problem
from replay.policies.contract import Offer
from replay.policies.parts.blocks import identities
from replay.policies.parts.link import logistic
from replay.policies.parts.pooled import BaseRate
from replay.policies.parts.rules import highest, paid
from replay.policies.parts.screen import (
    Screen,
    bracket,
    form_of,
    groups_for,
    highest_screened,
    logit_of,
    screen_for,
)
from replay.runtime.lanes import larger, sqrt
from replay.simd import dot, quadratic_form

ROUNDING = 1e-9
_WORTH_A_SCREEN = 8  # arms. A true score is so cheap that fewer would not repay its compiling


class Ellipsoids(NamedTuple):
    centre: Floats
    inverse: Floats  # of W
    radius: Floats
    scratch_widths: Floats  # an earlier |x|_{W^-1} of each arm, if arms share W and x never varies


def ellipsoids_at_zero(features: FeatureMap, ridge: float, radius: float) -> Ellipsoids:
    blocks, d = features.blocks, features.dimension
    inverse = identities(blocks, d, 1 / ridge)
    fixed = features.shared and not features.z_column.any()
    widths = np.full(len(features.arm_features) if fixed else 0, np.inf)
    return Ellipsoids(np.zeros((blocks, d)), inverse, np.full(blocks, radius, np.float64), widths)


def screen_of_ellipsoids(problem: Problem) -> Screen | None:
    return screen_for(problem, 1, 1) if len(problem.arms) >= _WORTH_A_SCREEN else None


@inline_kernel
def at_centre(sets: Ellipsoids, block: int, x: Floats, rng: Generator) -> float:
    return dot(sets.centre[block], x)


@inline_kernel
def at_best(sets: Ellipsoids, block: int, x: Floats, rng: Generator) -> float:
    """The largest x'theta in the ellipsoid."""
    width = np.sqrt(abs(quadratic_form(sets.inverse[block], x)))
    return dot(sets.centre[block], x) + sets.radius[block] * width


@inline_kernel
def paid_at_best(
    model: tuple[Ellipsoids, BaseRate], block: int, x: Floats, rng: Generator, revenue: Floats
) -> float:
    """For ellipsoids around a logistic model's weights."""
    sets, base = model
    return paid(logistic(base.offset[0] + at_best(sets, block, x, rng)), revenue)


@inline_kernel
def best_is_below(sets: Ellipsoids, arm: int, block: int, x: Floats, value: float) -> bool:
    """While W only grows, an arm's earlier width bounds its present one, and usually will do."""
    widths = sets.scratch_widths
    if not len(widths):
        return False
    room = value - dot(sets.centre[block], x) - ROUNDING * abs(value)
    if sets.radius[block] * widths[arm] < room:
        return True
    widths[arm] = (1 + ROUNDING) * np.sqrt(abs(quadratic_form(sets.inverse[block], x)))
    return False


@inline_kernel
def highest_at_best(
    sets: Ellipsoids, screen: Screen | None, offer: Offer, rng: Generator
) -> tuple[int, float]:
    if screen is None:
        return highest(at_best, sets, offer, rng, at_centre, best_is_below)
    groups = groups_for(screen, offer, sets.centre, sets.inverse, sets.radius)
    for group in range(groups):
        mean, bonus = logit_of(screen, group, 0), sqrt(form_of(screen, group, 0))
        bracket(screen, group, mean, larger(mean, 0.0 - mean), bonus, bonus)
    return highest_screened(at_best, sets, screen, groups, offer, rng, at_centre, best_is_below)
