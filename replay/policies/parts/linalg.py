"""Small dense linear algebra that allocates nothing."""

import numpy as np

from replay.arrays import Floats
from replay.compiled import inline_kernel, kernel
from replay.runtime.lanes import load, store
from replay.simd import LANES, dot, keep_small, quadratic_form


@inline_kernel
def norm_in(matrix: Floats, x: Floats) -> float:
    """|x|_M, for a positive semi-definite M."""
    return np.sqrt(max(quadratic_form(matrix, x), 0.0))


@inline_kernel
def multiply(matrix: Floats, vector: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = dot(matrix[i], vector)


@inline_kernel
def multiply_symmetric(matrix: Floats, vector: Floats, out: Floats) -> None:
    """`multiply`, which is quicker as a sum of rows. `matrix` may have rows to spare."""
    for start in range(0, len(out), LANES):
        total = load(out, len(out))
        for i in range(len(vector)):
            total = total + load(matrix[i], start) * vector[i]
        store(out, start, total)


@inline_kernel
def add_outer(matrix: Floats, x: Floats, weight: float) -> None:
    """A band of columns at a time: reading a row just after writing to its neighbour stalls."""
    for start in range(0, len(x), LANES):
        band = load(x, start) * weight
        for i in range(len(x)):
            store(matrix[i], start, load(matrix[i], start) + band * x[i])


@inline_kernel
def add_outer_to_inverse(inverse: Floats, x: Floats, weight: float, scratch: Floats) -> None:
    """Turn the inverse of M into the inverse of M + weight xx' (Sherman-Morrison)."""
    multiply_symmetric(inverse, x, scratch)
    add_outer(inverse, scratch, -weight / (1 + weight * dot(x, scratch)))


@kernel
def cholesky(matrix: Floats) -> bool:
    """Overwrite the lower triangle of M with L, where LL' = M. False if M is not positive definite.

    The upper triangle, and any rows below the square, are neither read nor written.
    """
    keep_small()
    for i in range(matrix.shape[1]):
        for j in range(i + 1):
            rest = matrix[i, j] - dot(matrix[i][:j], matrix[j])
            if j < i:
                matrix[i, j] = rest / matrix[j, j]
            elif rest > 0:
                matrix[i, i] = np.sqrt(rest)
            else:
                return False
    return True


@kernel
def solve_lower(factor: Floats, vector: Floats) -> None:
    """Overwrite v with L^-1 v, whose length is |v| in the norm of M^-1."""
    keep_small()
    for i in range(len(vector)):
        rest = vector[i]
        for k in range(i):
            rest -= factor[i, k] * vector[k]
        vector[i] = rest / factor[i, i]


@kernel
def solve_upper(factor: Floats, vector: Floats) -> None:
    """Overwrite v with L'^-1 v, which turns a draw from N(0, I) into one from N(0, M^-1)."""
    keep_small()
    size = len(vector)
    for step in range(size):
        i = size - 1 - step
        vector[i] /= factor[i, i]
        for k in range(i):
            vector[k] -= factor[i, k] * vector[i]


@inline_kernel
def solve(factor: Floats, vector: Floats) -> None:
    """Overwrite v with M^-1 v, given the `cholesky` factor of M."""
    solve_lower(factor, vector)
    solve_upper(factor, vector)


@kernel
def invert(factor: Floats, out: Floats) -> None:
    """Write M^-1 to another matrix, given the `cholesky` factor of M."""
    keep_small()
    for i in range(len(out)):
        for j in range(len(out)):
            out[i, j] = 1.0 if i == j else 0.0
        solve(factor, out[i])


@kernel
def copy_into(target: Floats, source: Floats) -> None:
    """target[:] = source for vectors, which compiles many times faster."""
    keep_small()
    for i in range(len(target)):
        target[i] = source[i]


@kernel
def set_identity(matrix: Floats, scale: float) -> None:
    keep_small()
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            matrix[i, j] = scale if i == j else 0.0
