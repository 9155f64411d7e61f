"""The papers' projection of an estimate that has left the ball |theta| <= S.

It minimises |g(theta) - g(estimate)| over the ball, in the norm of H(theta)^-1 (eq. 21 of Amani
and Thrampoulidis) or of V^-1 (their Remark 2, and GLM-UCB). That difference is the gradient of the
penalised loss. Neither program is convex: Gauss-Newton steps find a local minimum.
"""

from typing import Any, NamedTuple

import numpy as np

from replay.arrays import Floats
from replay.compiled import inline_kernel, kernel
from replay.policies.parts.likelihood import (
    MOST_STEPS,
    WITH_HESSIAN,
    Ball,
    Loss,
    Workspace,
    ball_of,
    evaluate,
    factorise,
    keep_inside,
)
from replay.policies.parts.linalg import cholesky, copy_into, solve
from replay.policies.parts.premises import Premises
from replay.policies.parts.softmax import fill_logits, softmax
from replay.simd import add_scaled, dot, keep_small

TOLERANCE = 1e-12


class Projection(NamedTuple):
    ball: Ball
    in_gram_norm: bool
    scratch_hessian: Floats
    scratch_weighted: Floats
    scratch_logits: Floats
    scratch_x: Floats


def projection_for(premises: Premises, in_gram_norm: bool) -> Projection | None:
    """None without a bound, so that Numba leaves the projection out of the policy's code."""
    if premises.ball_radius == np.inf:
        return None
    size = premises.outcomes * premises.d
    ball = ball_of(premises.ball_radius, size)
    vectors = np.zeros(size), np.zeros(premises.outcomes), np.zeros(premises.d)
    return Projection(ball, in_gram_norm, np.zeros((size, size)), *vectors)


@kernel
def make_feasible(
    projection: Projection | None,
    loss: Loss,
    estimate: Floats,
    inverse_gram: Floats,
    theta: Floats,
    work: Workspace,
) -> None:
    """Move theta, which starts in the ball, to the estimate or to its projection."""
    if projection is None:
        copy_into(theta, estimate)
        return
    keep_small()
    if dot(estimate, estimate) <= projection.ball.radius**2:
        copy_into(theta, estimate)
        return
    step, least, gain, length = work.step, np.inf, 0.0, 0.0
    for _ in range(MOST_STEPS):
        evaluate(loss, theta, work, WITH_HESSIAN)
        if projection.in_gram_norm:
            value = _gram_distance(projection, inverse_gram, work)
        else:
            value = _local_distance(projection, loss, theta, work)
        if not value <= least * (1 + 1e-13) - 0.1 * length * gain:
            length /= 2
            add_scaled(theta, step, -length)
            continue
        for i in range(len(step)):
            step[i] = -work.gradient[i]
        solve(work.hessian, step)
        keep_inside(projection.ball, theta, step, work.hessian)
        least, gain, length = value, -dot(work.gradient, step), 1.0
        if gain <= TOLERANCE * value:
            return
        add_scaled(theta, step, 1.0)


# Each of these turns the loss's gradient q and Hessian H, in the workspace, into the gradient and
# the factored Gauss-Newton matrix of half the squared distance, which it returns.


@inline_kernel
def _local_distance(projection: Any, loss: Loss, theta: Floats, work: Workspace) -> float:
    weighted, along, p = projection.scratch_weighted, projection.scratch_logits, work.p
    factorise(work.hessian)
    copy_into(weighted, work.gradient)
    solve(work.hessian, weighted)
    value, x = dot(weighted, work.gradient) / 2, projection.scratch_x
    d = len(x)
    # H moves with theta too, which adds a third moment of the logits of H^-1 q for each row.
    for row in range(loss.rows):
        rounds, square = loss.counts[0, row], 0.0
        for i in range(d):
            x[i] = loss.x[i, row]
        fill_logits(theta, x, p)
        softmax(p, p)
        fill_logits(weighted, x, along)
        mean = dot(p, along)
        for k in range(len(p)):
            rounds += loss.counts[k + 1, row]
            square += p[k] * along[k] ** 2
        for k in range(len(p)):
            skew = p[k] * ((along[k] - mean) ** 2 - square + mean**2)
            add_scaled(work.gradient[k * d : k * d + d], x, -rounds * skew / 2)
    return value


@inline_kernel
def _gram_distance(projection: Any, inverse_gram: Floats, work: Workspace) -> float:
    hessian, weighted = projection.scratch_hessian, projection.scratch_weighted
    size = len(weighted)
    for i in range(size):
        for j in range(size):
            hessian[i, j] = work.hessian[max(i, j), min(i, j)]
    for i in range(size):
        _each_times(inverse_gram, hessian[i], weighted)
        for j in range(i + 1):
            work.hessian[i, j] = dot(weighted, hessian[j])
    # H V^-1 H has the square of H's condition number. If that is too much, H gives a descent too.
    if not cholesky(work.hessian):
        for i in range(size):
            copy_into(work.hessian[i], hessian[i])
        factorise(work.hessian)
    _each_times(inverse_gram, work.gradient, weighted)
    value = dot(weighted, work.gradient) / 2
    for i in range(size):
        work.gradient[i] = dot(weighted, hessian[i])
    return value


@inline_kernel
def _each_times(matrix: Floats, vector: Floats, out: Floats) -> None:
    """Multiply each outcome's part of the vector by the matrix."""
    for i in range(len(out)):
        within = i % len(matrix)
        out[i] = dot(matrix[within], vector[i - within :])
