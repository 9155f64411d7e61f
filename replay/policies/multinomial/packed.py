"""The covariance of two logits as one dot product, for beliefs read more often than they change.

x'Bx is the sum over i >= j of x_i x_j times a coefficient. Stored in a row, the coefficients take
half the memory traffic of B, and arms with the same x share the products.
"""

from typing import Any

import numpy as np

from replay.arrays import Floats
from replay.compiled import inline_kernel, kernel
from replay.simd import keep_small


def packed_forms(variance: Floats, blocks: int, dimension: int) -> Floats:
    """Blocks by pairs of outcomes by pairs of features, for independent weights."""
    by_outcome = variance.reshape(-1, dimension)
    outcomes, features = np.arange(len(by_outcome)), np.arange(dimension)
    forms = np.zeros((blocks, pair(len(outcomes), 0), pair(dimension, 0)))
    forms[:, pair(outcomes, outcomes)[:, None], pair(features, features)] = by_outcome
    return forms


@inline_kernel
def pair(larger: Any, smaller: Any) -> Any:
    """The place of an entry in a lower triangle that is laid out row by row."""
    return larger * (larger + 1) // 2 + smaller


@kernel
def pack(covariance: Floats, dimension: int, forms: Floats) -> None:
    keep_small()
    for k in range(len(covariance) // dimension):
        for m in range(k + 1):
            form, block = forms[pair(k, m)], covariance[k * dimension :, m * dimension :]
            place = 0
            for i in range(dimension):
                for j in range(i):
                    form[place + j] = block[i, j] + block[j, i]
                form[place + i] = block[i, i]
                place += i + 1


@kernel
def fill_products(x: Floats, products: Floats) -> None:
    keep_small()
    place = 0
    for i in range(len(x)):
        for j in range(i + 1):
            products[place + j] = x[i] * x[j]
        place += i + 1
