"""McFadden's conditional logit: one of a case's alternatives is chosen, by their features."""

import numpy as np

from replay.arrays import Flags, Floats, Integers
from replay.errors import InputError

_MOST_STEPS = 100


def fit_conditional(x: Floats, sizes: Integers, chosen: Flags) -> tuple[Floats, Floats, float]:
    """Coefficients, standard errors and the log-likelihood, by Newton's method.

    `x` has a row per alternative, with those of a case together. `sizes` counts them.
    """
    starts = np.cumsum(sizes) - sizes
    x = x - np.repeat(x[chosen], sizes, axis=0)
    scale = np.sqrt(np.mean(x**2, axis=0))
    if not scale.all() or np.linalg.matrix_rank((x := x / scale).T @ x) < x.shape[1]:
        raise InputError(
            "A feature is the same for all of a case's alternatives, or a combination of the "
            "others, so the coefficients are not determined. Drop it."
        )

    def at(theta: Floats) -> tuple[float, Floats]:
        utility = x @ theta
        totals = np.logaddexp.reduceat(utility, starts)
        return -float(totals.sum()), np.exp(utility - np.repeat(totals, sizes))

    theta: Floats = np.zeros(x.shape[1])
    for _ in range(_MOST_STEPS):
        value, chances = at(theta)
        means = np.add.reduceat(weighted := x * chances[:, None], starts)
        covariance = np.linalg.pinv(weighted.T @ x - means.T @ means, 1e-14)
        step = -covariance @ means.sum(axis=0)
        if np.abs(step).max() < 1e-9:
            if ((x @ theta).max() <= 0 and theta.any()) or np.linalg.matrix_rank(covariance) < len(
                step
            ):
                break
            return theta / scale, np.sqrt(covariance.diagonal()) / scale, value
        while at(theta + step)[0] < value - 1e-12 * abs(value):
            step /= 2
        theta = theta + step
    raise InputError(
        "The features tell some choices perfectly, so coefficients grow without end. Drop one."
    )
