"""Small dense linear algebra that allocates nothing."""

import numpy as np

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.simd import add_scaled, dot, quadratic_form


@inline_kernel
def norm_in(matrix: Floats, x: Floats) -> float:
    """|x|_M, for a positive semi-definite M."""
    return np.sqrt(max(quadratic_form(matrix, x), 0.0))


@inline_kernel
def multiply(matrix: Floats, vector: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = dot(matrix[i], vector)


@inline_kernel
def add_outer(matrix: Floats, x: Floats, weight: float) -> None:
    for i in range(len(x)):
        add_scaled(matrix[i], x, weight * x[i])


@inline_kernel
def add_outer_to_inverse(inverse: Floats, x: Floats, weight: float, scratch: Floats) -> None:
    """Turn the inverse of M into the inverse of M + weight xx' (Sherman-Morrison)."""
    multiply(inverse, x, scratch)
    add_outer(inverse, scratch, -weight / (1 + weight * dot(x, scratch)))
