"""Refits a logistic model, with a bonus that grows as kappa (Filippi et al. 2010).

The round is MNL-UCB's with K = 1 and the projection in the norm of V^-1. The bonus is
kappa / 2 * sqrt(3 + 2 ln 3) * sqrt(2 d ln(1 + t) ln(2 d T / delta)) * |x|_{V^-1}.

The paper first plays d arms that span the space, which offers that change cannot promise. Here V
starts at I instead, and the fit has the ridge 1 / kappa that goes with it.
"""

import numpy as np

from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Priced
from replay.policies.multinomial.mnl_ucb import (
    State,
    choose,
    choose_priced,
    practical_state,
    state_with,
    update,
)
from replay.policies.parts.premises import LEAST_RIDGE, Premises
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
) -> State:
    premises = Premises(problem, horizon, constants, norm_bound, delta, exploration, binary=True)
    if not premises.paper:
        return practical_state(premises, growing_radius(premises.d, delta), in_gram_norm=True)
    given, d = premises.given, premises.d
    growth = (3 + 2 * np.log(3)) * 2 * d * np.log(2 * d * max(horizon, 1) / given.delta)
    ridge = max(1 / given.kappa, LEAST_RIDGE)
    return state_with(premises, ridge, 1, Radius(growth=growth), given.kappa / 2, in_gram_norm=True)


POLICY = Algorithm(start, choose, update, priced=Priced(choose_priced, "success"))
