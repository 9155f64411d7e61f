"""What the papers assume of a problem, and the radius that practice can afford."""

import math
from typing import NamedTuple

from replay.errors import InputError
from replay.log.problem import Problem

DEFAULT_NORM_BOUND = 6.0  # admits an intercept for a click rate of 0.25%
LARGEST_LOGIT_BOUND = 100.0  # GLOC's radius holds the fourth power of kappa


class Assumptions(NamedTuple):
    """The papers take |x| <= 1. Longer features are divided by `feature_norm`, which multiplies
    S by it, and every ridge by its square."""

    norm_bound: float
    feature_norm: float
    logit_bound: float  # the papers' S
    kappa: float  # 1 over the least slope of the link
    delta: float  # for one block
    dimension: int
    exploration: float


# For practical constants, where a state of the same type spares compiling the policy twice.
UNUSED = Assumptions(math.nan, math.nan, math.nan, math.nan, math.nan, 0, math.nan)


def assumptions(
    problem: Problem, norm_bound: float | None, delta: float, exploration: float
) -> Assumptions:
    norm_bound, feature_norm = norm_bound or DEFAULT_NORM_BOUND, float(problem.feature_norm) or 1.0
    logit_bound = norm_bound * feature_norm
    if logit_bound > LARGEST_LOGIT_BOUND:
        raise InputError(
            f"norm_bound={norm_bound:g} allows logits of {logit_bound:,.0f}, and the paper's "
            f"constants grow exponentially with them. Set norm_bound below "
            f"{LARGEST_LOGIT_BOUND / feature_norm:.3g}, or use constants=practical."
        )
    kappa, features = 2 + 2 * math.cosh(logit_bound), problem.features
    each_delta = delta / features.blocks
    return Assumptions(
        norm_bound, feature_norm, logit_bound, kappa, each_delta, features.dimension, exploration
    )


def practical_radius(horizon: int, delta: float, exploration: float) -> float:
    """About 1.3 standard deviations at 2,000 rounds, and 1.6 at a million."""
    return exploration * 0.4 * math.sqrt(math.log(max(horizon, 1) / delta))
