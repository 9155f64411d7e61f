"""The logistic function, its slope and its loss, finite for any logit."""

import math

from replay.compiled import inline_kernel


@inline_kernel
def logistic(logit: float) -> float:
    small = math.exp(-abs(logit))
    return (1.0 if logit >= 0 else small) / (1 + small)


@inline_kernel
def logistic_slope(logit: float) -> float:
    small = math.exp(-abs(logit))
    return small / ((1 + small) * (1 + small))


@inline_kernel
def logistic_loss(logit: float, label: float) -> float:
    """Minus the log-likelihood of a label of 0 or 1."""
    return math.log1p(math.exp(-abs(logit))) + (logit if logit > 0 else 0.0) - label * logit
