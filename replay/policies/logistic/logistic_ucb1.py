"""Refits a logistic model, with a bonus that grows as the root of kappa (Faury et al. 2020).

MNL-UCB extends this policy, so the round is MNL-UCB's with K = 1: the bonus is
sqrt((4 + 8 S) kappa) / 4 * gamma_t * |x|_{V^-1}, with V = kappa lambda I + the sum of xx'.
"""

import numpy as np

from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Priced
from replay.policies.multinomial.mnl_ucb import (
    State,
    choose,
    choose_priced,
    paper_ridge,
    practical_state,
    state_with,
    update,
)
from replay.policies.parts.premises import Premises
from replay.policies.parts.radius import Radius, steady_radius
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
        return practical_state(premises, steady_radius(horizon, delta))
    given, d, ridge = premises.given, premises.d, paper_ridge(premises)
    bound, root = given.logit_bound, np.sqrt(ridge)
    gamma = Radius(
        base=root * (bound + 1 / 2) + 2 / root * (np.log(1 / given.delta) + d * np.log(2)),
        slope=d / root,
        scale=4 * d * ridge,
    )
    factor = np.sqrt((4 + 8 * bound) * given.kappa) / 4
    return state_with(premises, ridge, given.kappa * ridge, gamma, factor)


POLICY = Algorithm(start, choose, update, priced=Priced(choose_priced, "success"))
