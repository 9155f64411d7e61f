"""MNL-UCB with GLM-UCB's looser confidence set (Remark 2 of Amani and Thrampoulidis 2021).

The projection is in the norm of V^-1, and the bonus is 2 R L kappa gamma_t |x|_{V^-1} (eq. 24):
kappa stands where MNL-UCB has its square root. The round itself is MNL-UCB's.
"""

from dataclasses import replace

import numpy as np

from replay.log.problem import Problem
from replay.policies.multinomial import mnl_ucb
from replay.policies.multinomial.mnl_ucb import State, paper_ridge, practical_state, state_with
from replay.policies.parts.premises import CurvatureSource, Premises
from replay.policies.parts.radius import Radius, growing_radius
from replay.policies.parts.settings import Constants, FailureRate, NonNegative, Positive


def start(
    problem: Problem,
    horizon: int,
    *,
    constants: Constants = "practical",
    norm_bound: Positive | None = None,
    delta: FailureRate = 0.05,
    exploration: NonNegative = 1.0,
    curvature: CurvatureSource = "bound",
) -> State:
    premises = Premises(problem, horizon, constants, norm_bound, delta, exploration, curvature)
    if not premises.paper:
        return practical_state(premises, growing_radius(premises.d, delta), in_gram_norm=True)
    (kappa, largest), ridge = premises.curvature, paper_ridge(premises)
    outcomes, d, given = premises.outcomes, premises.d, premises.given
    # gamma_t is derived here: one-hot noise is sub-Gaussian in every direction, with this variance.
    variance = 1 / 4 if outcomes == 1 else 1 / 2
    gamma = Radius(
        base=given.logit_bound * np.sqrt(ridge / kappa),
        floor=variance * 2 * np.log(1 / given.delta),
        growth=variance * outcomes * d,
        scale=kappa * ridge * d,
    )
    factor = 2 * premises.revenue_norm * largest * kappa
    return state_with(premises, ridge, kappa * ridge, gamma, factor, in_gram_norm=True)


POLICY = replace(mnl_ucb.POLICY, start=start)
