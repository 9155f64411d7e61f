"""Outcome probabilities and expected revenue at one x.

`p` holds outcomes 1..K, as the logits do. `revenue` holds outcomes 0..K, as in a Problem.
"""

import numpy as np

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.simd import dot


@inline_kernel
def softmax(logits: Floats, p: Floats) -> float:
    """Fill `p`, which may be `logits` itself, and return the probability of outcome 0."""
    top = 0.0
    for k in range(len(p)):
        top = max(top, logits[k])
    outside = np.exp(-top) if top > 0 else 1.0
    total = outside
    for k in range(len(p)):
        p[k] = np.exp(logits[k] - top)
        total += p[k]
    share = 1 / total
    for k in range(len(p)):
        p[k] *= share
    return outside * share


@inline_kernel
def fill_logits(theta: Floats, x: Floats, logits: Floats) -> None:
    """`theta` holds one outcome's d weights after another's."""
    for k in range(len(logits)):
        logits[k] = dot(x, theta[k * len(x) :])


@inline_kernel
def expected_revenue(revenue: Floats, p: Floats) -> float:
    gain = 0.0
    for k in range(len(p)):
        gain += p[k] * (revenue[k + 1] - revenue[0])
    return revenue[0] + gain


@inline_kernel
def fill_revenue_gradient(revenue: Floats, p: Floats, gradient: Floats) -> float:
    """Return the expected revenue, and fill its gradient in the logits, which may replace `p`."""
    mean = expected_revenue(revenue, p)
    for k in range(len(p)):
        gradient[k] = p[k] * (revenue[k + 1] - mean)
    return mean
