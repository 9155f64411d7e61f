"""Optimism over a convex set cut from the penalised loss; slow by nature (Abeille et al. 2021).

The set holds the theta in the ball whose loss, with ridge lambda_t = d ln t, is within
(gamma_t + gamma_t^2 / sqrt(lambda_t))^2 of the least. Play the highest x' theta over it.
"""

import numpy as np

from replay.arrays import Floats
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Priced
from replay.policies.logistic.loss_sets import (
    LossSets,
    choose,
    choose_priced,
    loss_sets,
    practical_schedules,
    update,
)
from replay.policies.parts.premises import Premises
from replay.policies.parts.radius import steady_radius
from replay.policies.parts.settings import Constants, FailureRate, NonNegative, Positive


def start(
    problem: Problem,
    horizon: int,
    *,
    constants: Constants = "practical",
    norm_bound: Positive | None = None,
    delta: FailureRate = 0.05,
    exploration: NonNegative = 1.0,
) -> LossSets:
    premises = Premises(problem, horizon, constants, norm_bound, delta, exploration, binary=True)

    def paper(t: Floats) -> tuple[Floats, Floats]:
        given, d = premises.given, premises.d
        ridge = d * np.log(np.maximum(t, 2))
        root, log = np.sqrt(ridge), np.log(4 / given.delta * (1 + t / (16 * d * ridge)))
        gamma = root * (given.logit_bound + 1 / 2) + d / root * log
        return ridge, (gamma + gamma**2 / root) ** 2

    schedules = paper if premises.paper else practical_schedules(steady_radius(horizon, delta))
    return loss_sets(premises, schedules, fits_in_ball=False)


POLICY = Algorithm(start, choose, update, priced=Priced(choose_priced, "success"))
