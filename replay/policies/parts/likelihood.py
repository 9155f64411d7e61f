"""The penalised multinomial log-loss of one block's history, and Newton's method on it.

theta is flat: K runs of d weights, one for each outcome but 0.
"""

from typing import Any, NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import inline_kernel, kernel
from replay.policies.parts.linalg import cholesky, invert, solve
from replay.policies.parts.projection import project_on_ball, projection_scratch
from replay.runtime.lanes import aligned_zeros, exp, get, lane_sum, larger, load, log, put
from replay.simd import LANES, add_scaled, dot, keep_small

MOST_STEPS = 200
_STEPS = 16  # of LANES rows each, at a time, which keeps them in the fastest cache
# On the squared Newton step in the Hessian's norm: the last step is 1e-4 standard errors.
TOLERANCE = 1e-8
_MANY_ROWS = 200
# Numba would compile `evaluate` again for each of Python's own True and False, and 0.
_ONES: Any = np.int64(0)
WITH_HESSIAN: Any = np.True_
WITHOUT_HESSIAN: Any = np.False_


class Loss(NamedTuple):
    """The log-loss of the counts + ridge |theta|^2 / 2 + theta' summary theta / 2 - pull' theta."""

    x: Floats  # d by rows
    counts: Floats  # outcomes 0..K by rows
    rows: int  # how many are in use
    ridge: float
    summary: Floats  # no rows until part of the history has been summarised
    pull: Floats


class Workspace(NamedTuple):
    hessian: Floats  # the lower triangle only
    gradient: Floats
    step: Floats
    p: Floats
    pairs: Integers  # of outcomes, the later one first
    # _STEPS rows of lanes for each of: 1, d features, K residuals, each pair's curvature, 2 spares
    chunk: Floats


class Ball(NamedTuple):
    """The constraint |theta| <= radius."""

    radius: float
    scratch_inverse: Floats
    scratch: Floats


def workspace(outcomes: int, d: int) -> Workspace:
    size = outcomes * d
    pairs, p = np.column_stack(np.tril_indices(outcomes)), np.zeros(outcomes)
    chunk = aligned_zeros((1 + d + outcomes + len(pairs) + 2) * _STEPS, "f8")
    chunk[:_STEPS] = 1
    return Workspace(np.zeros((size, size)), np.zeros(size), np.zeros(size), p, pairs, chunk)


def ball_of(radius: float, size: int) -> Ball:
    return Ball(float(radius), np.zeros((size, size)), projection_scratch(size))


@kernel
def evaluate(loss: Loss, theta: Floats, work: Workspace, with_hessian: bool) -> float:
    """Return the loss, and fill its gradient and, if asked, its Hessian."""
    keep_small()
    x, counts, rows, ridge, summary, pull = loss
    hessian, gradient, _, _, pairs, chunk = work
    d, outcomes, value = len(x), len(counts) - 1, 0.0
    for i in range(len(theta)):
        bent = ridge * theta[i] + (dot(theta, summary[i]) if len(summary) else 0.0)
        gradient[i] = bent - pull[i]
        value += theta[i] * (bent / 2 - pull[i])
        if with_hessian:
            for j in range(i + 1):
                hessian[i, j] = summary[i, j] if len(summary) else 0.0
            hessian[i, i] += ridge
    zeros = load(theta, len(theta))
    residuals, curvatures = 1 + d, 1 + d + outcomes
    for first in range(0, rows, _STEPS * LANES):
        steps, losses = min((rows - first + LANES - 1) // LANES, _STEPS), zeros
        for i in range(d):
            feature = x[i][:rows]
            for at in range(steps):
                put(chunk, (1 + i) * _STEPS + at, load(feature, first + at * LANES))
        for at in range(steps):
            row, own = first + at * LANES, residuals * _STEPS + at
            seen, peak, fitted = load(counts[0][:rows], row), zeros, zeros
            for k in range(outcomes):
                logit, count = zeros, load(counts[k + 1][:rows], row)
                for i in range(d):
                    logit = logit + get(chunk, (1 + i) * _STEPS + at) * theta[np.uint64(k * d + i)]
                put(chunk, own + k * _STEPS, logit)
                peak, seen, fitted = larger(logit, peak), seen + count, fitted + count * logit
            total = exp(0.0 - peak)
            for k in range(outcomes):
                odds = exp(get(chunk, own + k * _STEPS) - peak)
                put(chunk, own + k * _STEPS, odds)
                total = total + odds
            losses, share = losses + seen * (peak + log(total)) - fitted, 1.0 / total
            for pair in range(len(pairs) if with_hessian else 0):
                k, other = pairs[pair, 0], pairs[pair, 1]
                due, rest = get(chunk, own + k * _STEPS) * share, get(chunk, own + other * _STEPS)
                curvature = seen * due * ((k == other) * 1.0 - rest * share)
                put(chunk, (curvatures + pair) * _STEPS + at, curvature)
            for k in range(outcomes):
                due = seen * share * get(chunk, own + k * _STEPS)
                put(chunk, own + k * _STEPS, due - load(counts[k + 1][:rows], row))
        value += lane_sum(losses)
        for i in range(d):
            for k in range(0, outcomes, 3):
                sums = _three_sums(chunk, steps, residuals + k, 1 + i, _ONES)
                for each in range(min(3, outcomes - k)):
                    gradient[(k + each) * d + i] += sums[each]
            for j in range(i + 1 if with_hessian else 0):
                for pair in range(0, len(pairs), 3):
                    sums = _three_sums(chunk, steps, curvatures + pair, 1 + i, 1 + j)
                    for each in range(min(3, len(pairs) - pair)):
                        k, other = pairs[pair + each, 0], pairs[pair + each, 1]
                        hessian[k * d + i, other * d + j] += sums[each]
                        if other < k and j < i:
                            hessian[k * d + j, other * d + i] += sums[each]
    return value


@inline_kernel
def _three_sums(chunk: Floats, steps: int, first: int, left: int, right: int) -> tuple[float, ...]:
    """Of two of the chunk's quantities times each of three more, which share the loads."""
    a = b = c = get(chunk, 0) * 0.0
    for at in range(steps):
        product = get(chunk, left * _STEPS + at) * get(chunk, right * _STEPS + at)
        a = a + product * get(chunk, first * _STEPS + at)
        b = b + product * get(chunk, (first + 1) * _STEPS + at)
        c = c + product * get(chunk, (first + 2) * _STEPS + at)
    return lane_sum(a), lane_sum(b), lane_sum(c)


@inline_kernel
def factorise(matrix: Floats) -> None:
    if not cholesky(matrix):
        raise FloatingPointError("a policy's Hessian is singular: its features are too large")


@kernel
def keep_inside(ball: Any, theta: Floats, step: Floats, factor: Floats) -> None:
    """Bend `step` so that it ends in the ball, as near as can be in the factored matrix's norm."""
    keep_small()
    add_scaled(step, theta, 1.0)
    if dot(step, step) > ball.radius**2:
        invert(factor, ball.scratch_inverse)
        project_on_ball(step, ball.scratch_inverse, ball.radius, ball.scratch)
    add_scaled(step, theta, -1.0)


@kernel
def minimise(loss: Loss, theta: Floats, work: Workspace, ball: Ball | None) -> float:
    """Move theta to the minimum, and return the loss there. With a ball, theta starts inside it.

    A Hessian costs several gradients, so it is reused while the steps shrink quickly.
    """
    keep_small()
    step, with_hessian = work.step, WITH_HESSIAN
    least, gain, length = np.inf, 1e300, 0.0
    for _ in range(MOST_STEPS):
        value = evaluate(loss, theta, work, with_hessian)
        if not value <= least - 1e-4 * length * gain + 1e-12 * abs(least):
            length /= 2
            add_scaled(theta, step, -length)
            with_hessian = True
            continue
        if with_hessian:
            factorise(work.hessian)
        for i in range(len(step)):
            step[i] = -work.gradient[i]
        solve(work.hessian, step)
        if ball is not None:
            keep_inside(ball, theta, step, work.hessian)
        add_scaled(theta, step, 1.0)
        earlier, gain = gain, -dot(work.gradient, step)
        least, length, with_hessian = value, 1.0, gain > earlier / 20
        # On many rows the loss is near quadratic, and the next step would shrink as this one did.
        foreseen = loss.rows > _MANY_ROWS and gain * gain < 10 * TOLERANCE * earlier < 1e100
        if gain < TOLERANCE or foreseen:
            break
    return least - gain / 2
