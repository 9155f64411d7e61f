"""A confidence ellipsoid for each block's weights: |theta - centre|_W <= radius."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.features import FeatureMap
from replay.policies.parts.blocks import identities
from replay.simd import dot, quadratic_form


class Ellipsoids(NamedTuple):
    centre: Floats
    inverse: Floats  # of W
    radius: Floats


def ellipsoids_at_zero(features: FeatureMap, ridge: float, radius: float) -> Ellipsoids:
    blocks, d = features.blocks, features.dimension
    inverse = identities(blocks, d, 1 / ridge)
    return Ellipsoids(np.zeros((blocks, d)), inverse, np.full(blocks, radius, np.float64))


@inline_kernel
def at_centre(sets: Ellipsoids, block: int, x: Floats, rng: Generator) -> float:
    return dot(sets.centre[block], x)


@inline_kernel
def at_best(sets: Ellipsoids, block: int, x: Floats, rng: Generator) -> float:
    """The largest x'theta in the ellipsoid."""
    width = np.sqrt(abs(quadratic_form(sets.inverse[block], x)))
    return dot(sets.centre[block], x) + sets.radius[block] * width
