"""The penalised multinomial log-loss of one block's history, and Newton's method on it.

theta is flat: K runs of d weights, one for each outcome but 0.
"""

from typing import Any, NamedTuple

import numpy as np

from replay.arrays import Floats
from replay.compiled import inline_kernel, kernel
from replay.policies.parts.linalg import cholesky, invert, solve
from replay.policies.parts.projection import project_on_ball, projection_scratch
from replay.runtime.lanes import exp, lane_sum, larger, load, log, store
from replay.simd import LANES, add_scaled, dot, keep_small

MOST_STEPS = 200
CHUNK = 200  # rows at a time, which keeps them in the fastest cache
# On the squared Newton step in the Hessian's norm: the last step is 1e-4 standard errors.
TOLERANCE = 1e-8
# Numba would compile `evaluate` again for each of Python's own True and False.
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
    chunk: Floats  # K + 2 numbers for each row of a chunk


class Ball(NamedTuple):
    """The constraint |theta| <= radius."""

    radius: float
    scratch_inverse: Floats
    scratch: Floats


def workspace(outcomes: int, d: int) -> Workspace:
    size = outcomes * d
    p, chunk = np.zeros(outcomes), np.zeros((outcomes + 2, CHUNK))
    return Workspace(np.zeros((size, size)), np.zeros(size), np.zeros(size), p, chunk)


def ball_of(radius: float, size: int) -> Ball:
    return Ball(float(radius), np.zeros((size, size)), projection_scratch(size))


@kernel
def evaluate(loss: Loss, theta: Floats, work: Workspace, with_hessian: bool) -> float:
    """Return the loss, and fill its gradient and, if asked, its Hessian."""
    keep_small()
    x, counts, rows, ridge, summary, pull = loss
    hessian, gradient, _, p, chunk = work
    d, outcomes, value = len(x), len(p), 0.0
    for i in range(len(theta)):
        bent = ridge * theta[i] + (dot(theta, summary[i]) if len(summary) else 0.0)
        gradient[i] = bent - pull[i]
        value += theta[i] * (bent / 2 - pull[i])
        if with_hessian:
            for j in range(i + 1):
                hessian[i, j] = summary[i, j] if len(summary) else 0.0
            hessian[i, i] += ridge
    for first in range(0, rows, CHUNK):
        rounds, terms = chunk[outcomes], chunk[outcomes + 1][: rows - first]
        for k in range(outcomes):
            logits = chunk[k][: len(terms)]
            for row in range(0, len(terms), LANES):
                store(logits, row, load(logits, len(logits)))
            for i in range(d):
                add_scaled(logits, x[i][first:], theta[k * d + i])
        for row in range(0, len(terms), LANES):
            seen = load(counts[0][:rows], first + row)
            peak = fitted = seen * 0.0
            for k in range(outcomes):
                logit, count = (
                    load(chunk[k][: len(terms)], row),
                    load(counts[k + 1][:rows], first + row),
                )
                peak, seen, fitted = larger(logit, peak), seen + count, fitted + count * logit
            total = exp(0.0 - peak)
            for k in range(outcomes):
                odds = exp(load(chunk[k][: len(terms)], row) - peak)
                store(chunk[k], row, odds)
                total = total + odds
            for k in range(outcomes):
                store(chunk[k], row, load(chunk[k], row) / total)
            store(rounds, row, seen)
            value += lane_sum(seen * (peak + log(total)) - fitted)
        for k in range(outcomes):
            chances, own = chunk[k], counts[k + 1][first:]
            for row in range(0, len(terms), LANES):
                store(terms, row, load(rounds, row) * load(chances, row) - load(own, row))
            for i in range(d):
                gradient[k * d + i] += dot(terms, x[i][first:])
            for other in range(k + 1 if with_hessian else 0):
                same, others = 1.0 if other == k else 0.0, chunk[other]
                for i in range(d):
                    feature = x[i][first:]
                    for row in range(0, len(terms), LANES):
                        curvature = load(chances, row) * (same - load(others, row))
                        store(terms, row, load(rounds, row) * curvature * load(feature, row))
                    for j in range(i + 1):
                        entry = dot(terms, x[j][first:])
                        hessian[k * d + i, other * d + j] += entry
                        if other < k and j < i:
                            hessian[k * d + j, other * d + i] += entry
    return value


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
        if gain < TOLERANCE:
            break
    return least - gain / 2
