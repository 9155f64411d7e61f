"""Draws of theta from N(centre, radius^2 W^-1), for Thompson sampling."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel, kernel
from replay.policies.parts.ellipsoids import Ellipsoids
from replay.policies.parts.linalg import cholesky, norm_in
from replay.simd import dot, keep_small


class Sampler(NamedTuple):
    """Arms that share a block must share one draw. An arm with its own needs only its score."""

    factor: Floats  # the Cholesky factor of each W^-1; no blocks when only scores are drawn
    scratch_theta: Floats


def sampler_for(sets: Ellipsoids, whole: bool) -> Sampler:
    """For ellipsoids that are still balls."""
    return Sampler(np.sqrt(sets.inverse[: None if whole else 0]), np.zeros(sets.centre.shape[1]))


@kernel
def refactor(sampler: Sampler, sets: Ellipsoids, block: int) -> None:
    """Follow a change in the block's W."""
    keep_small()
    if len(sampler.factor):
        factor = sampler.factor[block]
        for i in range(len(factor)):
            for j in range(i + 1):
                factor[i, j] = sets.inverse[block, i, j]
        if not cholesky(factor):
            raise FloatingPointError("its covariance is singular, as the features are too large")


@kernel
def draw_theta(
    sampler: Sampler, sets: Ellipsoids, block: int, radius: float, rng: Generator
) -> None:
    keep_small()
    theta = sampler.scratch_theta
    for i in range(len(theta)):
        theta[i] = rng.standard_normal()
    for step in range(len(theta)):  # from the last row up, as each needs the noise above it
        i = len(theta) - 1 - step
        theta[i] = sets.centre[block, i] + radius * dot(sampler.factor[block, i], theta)


@inline_kernel
def drawn_score(sampler: Sampler, sets: Ellipsoids, block: int, x: Floats, rng: Generator) -> float:
    """x'theta for the theta last drawn, or for a new one if only scores are drawn."""
    if len(sampler.factor):
        return dot(sampler.scratch_theta, x)
    spread = sets.radius[block] * norm_in(sets.inverse[block], x)
    return dot(sets.centre[block], x) + spread * rng.standard_normal()
