"""A matrix for each block of weights, within the one limit on a learner's size."""

import numpy as np

from replay.arrays import Floats
from replay.errors import InputError

MOST_MATRIX_ENTRIES = 2**25  # 256 MB of float64


def check_size(blocks: int, dimension: int) -> None:
    if blocks * dimension**2 > MOST_MATRIX_ENTRIES:
        raise InputError(
            f"it would keep {blocks:,} x {dimension:,} x {dimension:,} numbers (blocks of weights, "
            f"by weights squared), and the limit is {MOST_MATRIX_ENTRIES:,}. Use fewer context "
            "columns, describe the arms with `arm_features`, or use 'thompson'."
        )


def identities(blocks: int, dimension: int, scale: float = 1.0) -> Floats:
    """`scale` times the identity, for each block. Raises InputError past the limit."""
    check_size(blocks, dimension)
    matrices = np.zeros((blocks, dimension, dimension))
    matrices.reshape(blocks, -1)[:, :: dimension + 1] = scale
    return matrices
