"""Optimism over a likelihood-ratio set, free of kappa; slow by nature (Lee, Yun and Jun 2024).

The set holds the theta in the ball whose loss is within ln(1 / delta) + d ln max(e, 2 e S G_t / d)
of the least in the ball, where G_t = (1 + S / 2)(t - 1). Play the highest x' theta over it.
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
from replay.policies.parts.premises import LEAST_RIDGE, Premises
from replay.policies.parts.radius import growing_radius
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
    d = premises.d

    def paper(t: Floats) -> tuple[float, Floats]:
        bound = premises.given.logit_bound
        lipschitz = (1 + bound / 2) * (t - 1)
        cover = np.log(np.maximum(np.e, 2 * np.e * bound * lipschitz / d))
        return LEAST_RIDGE, np.log(1 / premises.given.delta) + d * cover

    schedules = paper if premises.paper else practical_schedules(growing_radius(d, delta))
    return loss_sets(premises, schedules, fits_in_ball=True)


POLICY = Algorithm(start, choose, update, priced=Priced(choose_priced, "success"))
