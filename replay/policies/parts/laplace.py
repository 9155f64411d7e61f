"""A Gaussian belief about each block's K by d weights, updated one outcome at a time.

An outcome at x speaks only of the K logits at x. So each step is solved in K dimensions, and
carried to the Kd weights by their covariance with those logits, at a cost of K^3 d^2.
With S the logits' covariance, A = diag(p) - pp' is the curvature of the loss in the logits.
"""

from typing import NamedTuple

import numpy as np

from replay.arrays import Floats
from replay.compiled import inline_kernel, kernel
from replay.errors import InputError
from replay.log.problem import Problem
from replay.policies.parts.blocks import identities
from replay.policies.parts.linalg import multiply_symmetric
from replay.policies.parts.softmax import fill_logits, softmax
from replay.runtime.lanes import load, store
from replay.simd import LANES, add_rows, add_scaled, block_form, dot, keep_small

MOST_STEPS = 100
TOLERANCE = 0.01  # in logits; the error left by a Newton step this short is about its square
LEAST_PROBABILITY = 1e-9  # keeps the inverse of A finite


class Belief(NamedTuple):
    mean: Floats  # blocks by Kd, one outcome's weights after another's
    covariance: Floats  # blocks by Kd by Kd
    scratch_vectors: Floats  # rows of K, named below
    scratch_spread: Floats  # S
    scratch_gain: Floats  # G = (A^-1 + S)^-1
    scratch_cross: Floats  # C


LOGITS, P, PULL, RESIDUAL, WORK = range(5)


def prior_belief(problem: Problem, variance: float) -> Belief:
    """N(0, variance I) for each block."""
    blocks, outcomes = problem.features.blocks, len(problem.outcomes) - 1
    if not outcomes:
        raise InputError("the log has a single outcome, so there is nothing to learn.")
    size = outcomes * problem.features.dimension
    covariance = identities(blocks, size, variance)
    return Belief(
        np.zeros((blocks, size)),
        covariance,
        np.zeros((WORK + 1, outcomes)),
        np.zeros((outcomes, outcomes)),
        np.zeros((outcomes, outcomes)),
        np.zeros((outcomes, size)),
    )


@inline_kernel
def fill_shifted_logits(weights: Floats, offset: Floats, x: Floats, logits: Floats) -> None:
    fill_logits(weights, x, logits)
    for k in range(len(logits)):
        logits[k] += offset[k]


@inline_kernel
def fill_spread(covariance: Floats, x: Floats, spread: Floats) -> None:
    """S, the covariance of the logits at x."""
    for k in range(len(spread)):
        for j in range(k + 1):
            value = block_form(covariance, x, (k * len(covariance) + j) * len(x))
            spread[k, j] = value
            spread[j, k] = value


@kernel
def invert_in_place(matrix: Floats) -> None:
    """Gauss-Jordan on a positive definite matrix: whole rows at a time, and free where M is 0."""
    keep_small()
    for i in range(len(matrix)):
        pivot_row, scale = matrix[i], 1 / matrix[i, i]
        pivot_row[i] = 1.0
        for j in range(len(matrix)):
            pivot_row[j] *= scale
        for j in range(len(matrix)):
            weight = matrix[j, i]
            if j != i and weight != 0:
                add_scaled(matrix[j], pivot_row, -weight)
                matrix[j, i] = -weight * scale


@inline_kernel
def fill_gain(spread: Floats, p: Floats, outside: float, weight: float, gain: Floats) -> None:
    """G for the curvature `weight` A, whose inverse is (diag(1/p) + 1/p_0) / weight."""
    common, count = 1 / (weight * max(outside, LEAST_PROBABILITY)), len(p)
    for k in range(count):
        for j in range(count):
            gain[k, j] = spread[k, j] + common
        gain[k, k] += 1 / (weight * max(p[k], LEAST_PROBABILITY))
    for k in range(count):  # rows this short are slow to go through `invert_in_place`
        scale, gain[k, k] = 1 / gain[k, k], 1.0
        for j in range(count):
            gain[k, j] *= scale
        for i in range(count):
            if i != k:
                share, gain[i, k] = gain[i, k], 0.0
                for j in range(count):
                    gain[i, j] -= share * gain[k, j]


@inline_kernel
def _short_dot(left: Floats, right: Floats) -> float:
    """For numbers that were just written one by one, which a vector's load would wait for."""
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@inline_kernel
def fill_newton_pull(spread: Floats, gain: Floats, residual: Floats, scratch: Floats) -> None:
    """Overwrite r with (I - GS) r. C' times that is Newton's step for the gradient -r (x) x."""
    for k in range(len(residual)):
        scratch[k] = _short_dot(spread[k], residual)
    for k in range(len(residual)):
        residual[k] -= _short_dot(gain[k], scratch)


@inline_kernel
def fill_cross(covariance: Floats, x: Floats, cross: Floats, spread: Floats) -> None:
    """C, the covariance of each logit at x with the weights, and S from it."""
    for k in range(len(spread)):
        multiply_symmetric(covariance[k * len(x) :], x, cross[k])
    for k in range(len(spread)):
        for j in range(k + 1):
            spread[k, j] = spread[j, k] = dot(x, cross[k][j * len(x) :])


@inline_kernel
def narrow(covariance: Floats, cross: Floats, gain: Floats) -> None:
    """Subtract C'GC, which adds the curvature behind G to the covariance's inverse (Woodbury).

    Three rows of C and a band of columns at a time, which stay in registers.
    """
    last = len(gain) - 1
    for k in range(0, len(gain), 3):
        second, third = min(k + 1, last), min(k + 2, last)
        of_a, of_b, of_c = cross[k], cross[second], cross[third]
        for start in range(0, len(covariance), LANES):
            a = b = c = load(of_a, len(of_a))
            for j in range(len(gain)):
                band = load(cross[j], start)
                a, b = a - band * gain[k, j], b - band * gain[second, j]
                c = c - band * gain[third, j]
            b, c = b * (second - k), c * (third - second)
            for i in range(len(covariance)):
                row = covariance[i]
                store(row, start, load(row, start) + a * of_a[i] + b * of_b[i] + c * of_c[i])


@inline_kernel
def observe(belief: Belief, block: int, x: Floats, outcome: int) -> None:
    """Move the mean to the mode of belief times likelihood, and add the curvature there.

    The caller puts the mean's logits in the LOGITS row. The mode's are those plus S pull, where
    pull = outcome - p at the mode.
    """
    vectors, spread, gain = belief.scratch_vectors, belief.scratch_spread, belief.scratch_gain
    logits, p, pull = vectors[LOGITS], vectors[P], vectors[PULL]
    step, shift = vectors[RESIDUAL], vectors[WORK]
    mean, covariance, cross = belief.mean[block], belief.covariance[block], belief.scratch_cross
    count = len(p)
    fill_cross(covariance, x, cross, spread)
    for k in range(count):
        pull[k] = 0.0

    for _ in range(MOST_STEPS):
        fill_gain(spread, p, softmax(logits, p), 1.0, gain)
        for k in range(count):
            step[k] = (1.0 if outcome == k + 1 else 0.0) - p[k] - pull[k]
        fill_newton_pull(spread, gain, step, shift)
        longest = 0.0
        for k in range(count):
            shift[k] = _short_dot(spread[k], step)
            longest = max(longest, abs(shift[k]))
        share = safe_share(longest)
        for k in range(count):
            pull[k] += share * step[k]
            logits[k] += share * shift[k]
        if longest < TOLERANCE:
            break

    add_rows(mean, cross, pull)
    narrow(covariance, cross, gain)


@inline_kernel
def safe_share(longest: float) -> float:
    """How much to take of a Newton step that moves no logit by more than `longest`.

    Curvature can grow exponentially along the step, so a long one is cut to its logarithm.
    """
    return 1.0 if longest <= 0.5 else np.log1p(2 * longest) / (2 * longest)
