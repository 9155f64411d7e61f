"""ECOLog's admissible set: the ball of the norm bound, cut by an ellipsoid around a batch fit."""

import math
from typing import NamedTuple

import numpy as np

from replay.arrays import Floats
from replay.compiled import kernel
from replay.log.features import FeatureMap
from replay.policies.parts.assumptions import Assumptions
from replay.policies.parts.blocks import identities
from replay.policies.parts.history import History, empty_history, record
from replay.policies.parts.likelihood import Loss, Workspace, minimise, workspace
from replay.policies.parts.linalg import (
    cholesky,
    copy_into,
    multiply,
    set_identity,
    solve_upper,
)
from replay.policies.parts.premises import Premises
from replay.policies.parts.projection import project_on_ball, projection_scratch
from replay.simd import dot, keep_small

MOST_STEPS = 500


class Admissible(NamedTuple):
    """|theta| <= norm_bound, and |theta - centre|_V <= radius."""

    norm_bound: float
    centre: Floats
    factor: Floats  # the Cholesky factor of V
    radius: Floats  # infinite until the block has been fitted
    scratch_vectors: Floats
    scratch_matrix: Floats
    scratch_projection: Floats


class Sample(NamedTuple):
    """The rounds that the ellipsoids are fitted to."""

    history: History
    zeros: Floats
    scratch: Workspace


def whole_ball(features: FeatureMap, norm_bound: float) -> Admissible:
    blocks, d = features.blocks, features.dimension
    factor = identities(blocks, d)
    scratch = np.zeros((4, d)), np.zeros((d, d)), projection_scratch(d)
    return Admissible(norm_bound, np.zeros((blocks, d)), factor, np.full(blocks, np.inf), *scratch)


def empty_sample(premises: Premises, rounds: int) -> Sample:
    history = empty_history(premises.problem, rounds, 1)
    return Sample(history, np.zeros((1, premises.d)), workspace(1, premises.d))


@kernel
def add_to_sample(history: History, block: int, x: Floats, label: float) -> None:
    """A full sample takes no more. The set from fewer rounds is larger, and as valid."""
    keep_small()
    if history.size[block] < history.x.shape[2]:
        record(history, block, x, int(label))


@kernel
def sample_constants(given: Assumptions, rounds: int) -> tuple[float, float, float]:
    """The paper's lambda_t, gamma_t and beta_t."""
    grown = (given.logit_bound + 1.5) ** 2
    ridge = given.dimension * math.log((4 + rounds / 4) / given.delta)
    return ridge, grown * ridge, (2.5 + grown + given.logit_bound) ** 2 * grown * ridge


@kernel
def shrink(
    region: Admissible,
    sample: Sample,
    block: int,
    given: Assumptions,
    penalty: float,
    ridge: float,
    radius: float,
) -> None:
    """Centre the ellipsoid on the minimum of the loss + penalty |theta|^2 / 2, and give it the
    shape V = ridge I + sum xx' / kappa."""
    keep_small()
    size, zeros, factor = sample.history.size[block], sample.zeros, region.factor[block]
    x, counts = sample.history.x[block], sample.history.counts[block]
    loss = Loss(x, counts, size, penalty * given.feature_norm**2, zeros[:0], zeros[0])
    minimise(loss, region.centre[block], sample.scratch, None)
    set_identity(factor, ridge * given.feature_norm**2)
    for i in range(len(factor)):
        for j in range(i + 1):
            for row in range(size):
                rounds = counts[0, row] + counts[1, row]
                factor[i, j] += rounds * x[i, row] * x[j, row] / given.kappa
    cholesky(factor)
    region.radius[block] = radius


@kernel
def admits(region: Admissible, block: int, theta: Floats) -> bool:
    if dot(theta, theta) > region.norm_bound**2:
        return False
    return region.radius[block] == np.inf or _inside_ellipsoid(region, block, theta)


@kernel
def _inside_ellipsoid(region: Admissible, block: int, theta: Floats) -> bool:
    """Leaves theta in the ellipsoid's own coordinates, where it is a ball, in scratch row 0."""
    keep_small()
    factor, centre, mapped = region.factor[block], region.centre[block], region.scratch_vectors[0]
    for i in range(len(theta)):
        mapped[i] = 0.0
        for k in range(i, len(theta)):
            mapped[i] += factor[k, i] * (theta[k] - centre[k])
    return dot(mapped, mapped) <= region.radius[block] ** 2


@kernel
def project_on_set(region: Admissible, block: int, theta: Floats, inverse: Floats) -> None:
    """Move theta to the nearest admissible point in the norm of W, by Dykstra's alternation."""
    keep_small()
    mapped, start = region.scratch_vectors[0], region.scratch_vectors[1]
    ball_push, other_push = region.scratch_vectors[2], region.scratch_vectors[3]
    size, factor, metric = len(theta), region.factor[block], region.scratch_matrix
    copy_into(start, theta)
    project_on_ball(theta, inverse, region.norm_bound, region.scratch_projection)
    if region.radius[block] == np.inf or _inside_ellipsoid(region, block, theta):
        return

    for i in range(size):  # metric = L' W^-1 L
        for k in range(size):
            mapped[k] = factor[k, i] if k >= i else 0.0
        multiply(inverse, mapped, ball_push)
        for j in range(size):
            metric[i, j] = 0.0
            for k in range(j, size):
                metric[i, j] += factor[k, j] * ball_push[k]
    for j in range(size):
        other_push[j] = 0.0
    for _ in range(MOST_STEPS):
        for j in range(size):
            ball_push[j] = theta[j] - other_push[j] - start[j]
            theta[j] = start[j] + ball_push[j]
        _inside_ellipsoid(region, block, theta)
        project_on_ball(mapped, metric, region.radius[block], region.scratch_projection)
        solve_upper(factor, mapped)
        gap = 0.0
        for j in range(size):
            push = region.centre[block, j] + mapped[j] - theta[j]
            gap += abs(push - other_push[j])
            other_push[j], theta[j] = push, start[j] + push
        project_on_ball(theta, inverse, region.norm_bound, region.scratch_projection)
        if gap < 1e-11:
            return
