"""The largest eigenvalue of a small symmetric matrix, without allocating."""

import math

from replay.arrays import Floats
from replay.compiled import kernel
from replay.simd import keep_small

MOST_SWEEPS = 20
NEGLIGIBLE = 1e-10  # an off-diagonal entry, as a share of its two diagonal ones


@kernel
def largest_eigenvalue(matrix: Floats) -> float:
    """By Jacobi's rotations, which leave the eigenvalues on the matrix's diagonal."""
    keep_small()
    size = len(matrix)
    for _ in range(MOST_SWEEPS):
        diagonal = True
        for i in range(size):
            for j in range(i):
                off = matrix[i, j]
                if abs(off) <= NEGLIGIBLE * (abs(matrix[i, i]) + abs(matrix[j, j])):
                    continue
                diagonal = False
                half_gap = (matrix[i, i] - matrix[j, j]) / 2
                tangent = off / (half_gap + math.copysign(math.hypot(half_gap, off), half_gap))
                cosine = 1 / math.sqrt(1 + tangent * tangent)
                for k in range(size):
                    if k != i and k != j:
                        first, second = matrix[i, k], matrix[j, k]
                        matrix[i, k] = matrix[k, i] = cosine * (first + tangent * second)
                        matrix[j, k] = matrix[k, j] = cosine * (second - tangent * first)
                matrix[i, i] += tangent * off
                matrix[j, j] -= tangent * off
                matrix[i, j] = matrix[j, i] = 0.0
        if diagonal:
            break
    largest = matrix[0, 0]
    for i in range(size):
        largest = max(largest, matrix[i, i])
    return largest
