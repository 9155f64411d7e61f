"""The nearest point of a ball, where distance is measured in a matrix's norm."""

import numpy as np

from replay.arrays import Floats
from replay.compiled import kernel
from replay.policies.parts.linalg import cholesky, copy_into, multiply, solve
from replay.simd import dot, keep_small

MOST_STEPS = 50
TOLERANCE = 1e-13


def projection_scratch(dimension: int) -> Floats:
    return np.zeros((dimension + 2, dimension))


@kernel
def project_on_ball(point: Floats, inverse: Floats, radius: float, scratch: Floats) -> None:
    """Move `point` to the v with |v| <= radius that minimises |v - point|_M, given M^-1.

    The answer is (I + nu M^-1)^-1 point for some nu >= 0. As 1/|v| is concave in nu, Newton's
    method climbs to it from 0 without overshooting.
    """
    keep_small()
    size = len(point)
    if dot(point, point) <= radius * radius:
        return
    outside, slope = scratch[size], scratch[size + 1]
    copy_into(outside, point)
    nu = 0.0
    for _ in range(MOST_STEPS):
        for i in range(size):
            for j in range(i + 1):
                scratch[i, j] = nu * inverse[i, j]
            scratch[i, i] += 1.0
        cholesky(scratch)
        copy_into(point, outside)
        solve(scratch, point)
        square = dot(point, point)
        excess = np.sqrt(square) / radius - 1
        if excess < TOLERANCE:
            return
        multiply(inverse, point, slope)
        solve(scratch, slope)
        nu += excess * square / dot(point, slope)
