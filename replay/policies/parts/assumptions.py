"""A logistic paper's premises, as numbers that compiled code can carry."""

import math
from typing import NamedTuple

from replay.errors import InputError
from replay.policies.parts.premises import Premises

LARGEST_LOGIT_BOUND = 100.0  # GLOC's radius holds the fourth power of kappa


class Assumptions(NamedTuple):
    norm_bound: float
    ridge_unit: float  # the largest |x|, squared
    logit_bound: float  # the papers' S, as they take |x| <= 1
    kappa: float  # 1 over the least slope of the link
    delta: float  # for one block
    dimension: int
    exploration: float


# For practical constants, where a state of the same type spares compiling the policy twice.
UNUSED = Assumptions(math.nan, math.nan, math.nan, math.nan, math.nan, 0, math.nan)


def assumptions(premises: Premises, exploration: float) -> Assumptions:
    norm_bound, reach = float(premises.ball_radius), premises.reach
    if reach > LARGEST_LOGIT_BOUND:
        raise InputError(
            f"norm_bound={norm_bound:g} allows logits of {reach:,.0f}, and the paper's constants "
            f"grow exponentially with them. Set norm_bound below "
            f"{LARGEST_LOGIT_BOUND * norm_bound / reach:.3g}, or use constants=practical."
        )
    kappa, delta = 2 + 2 * math.cosh(reach), premises.block_delta
    return Assumptions(
        norm_bound, premises.ridge_unit, reach, kappa, delta, premises.d, float(exploration)
    )


def standard_errors(premises: Premises) -> float:
    """The practical radius: by default 1.3 for 2,000 rounds, and 1.6 for a million."""
    return 0.4 * math.sqrt(math.log(max(premises.horizon, 1) / premises.delta))
