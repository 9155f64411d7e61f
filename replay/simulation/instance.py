"""A bandit as the papers state it: fixed arms, one theta, no context."""

from typing import Any

import numpy as np

from replay.arrays import Floats
from replay.errors import InputError
from replay.log.features import shared_features
from replay.log.problem import Problem
from replay.simulation.environment import Environment


class Instance:
    """Arm x gives outcome k with probability proportional to exp(theta[k - 1] . x).

    `arms` is N by d and `theta` K by d. `revenue` is for outcomes 1..K, or for 0..K when the
    outside option earns something too. Arms and outcomes are named by their numbers, from 0.
    """

    def __init__(self, arms: Any, theta: Any, revenue: Any) -> None:
        self.arms = _numbers("arms", arms)
        self.theta = np.atleast_2d(_numbers("theta", theta))
        given = np.atleast_1d(_numbers("revenue", revenue))
        if self.arms.ndim != 2:
            raise InputError(f"arms must be N by d, a row per arm, not of shape {self.arms.shape}.")
        if self.theta.shape[1:] != self.arms.shape[1:]:
            raise InputError(
                f"theta must be K by {self.arms.shape[1]}, a row per outcome and a column per arm "
                f"feature, not of shape {self.theta.shape}."
            )
        others = len(self.theta)
        if given.shape not in ((others,), (others + 1,)):
            raise InputError(
                f"revenue must have one number per row of theta ({others}), or {others + 1} with "
                f"the outside option first, not shape {given.shape}."
            )
        self.revenue = np.append(np.zeros(others + 1 - len(given)), given)

    @property
    def environment(self) -> Environment:
        problem = Problem(
            arms=tuple(map(str, range(len(self.arms)))),
            outcomes=tuple(map(str, range(len(self.revenue)))),
            revenue=self.revenue,
            features=shared_features(self.arms),
            context_names=(),
            feature_norm=float(np.linalg.norm(self.arms, axis=1).max()) or 1.0,
            reward_range=(float(self.revenue.min()), float(self.revenue.max())),
        )
        return Environment(problem, self.theta[None])


def _numbers(name: str, given: Any) -> Floats:
    try:
        array = np.array(given, np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a rectangular array of numbers.") from None
    if not array.size or not np.isfinite(array).all():
        raise InputError(f"{name} must hold finite numbers, and at least one.")
    return array
