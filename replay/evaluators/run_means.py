"""Means over simulated runs, with bounds that hold their luck and any doubt about the world."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from replay.arrays import Floats
from replay.evaluators.estimate import Interval


@dataclass(frozen=True)
class RunMean:
    """The mean over runs of one quantity, or of several, with Student's bounds."""

    value: Floats
    variance: Floats
    freedom: int
    limits: tuple[float, float]

    @staticmethod
    def of(values: Floats, repeats: int, limits: tuple[float, float]) -> "RunMean":
        by_world = values.reshape(-1, repeats, *values.shape[1:])
        worlds, mean = len(by_world), values.mean(axis=0).clip(*limits)
        if worlds == 1:
            return RunMean(mean, np.full_like(mean, np.inf), 1, limits)
        between = by_world.mean(axis=1).var(axis=0, ddof=1)
        variance = between / worlds
        if repeats > 1:
            luck = by_world.var(axis=1, ddof=1).mean(axis=0) / repeats
            # The luck is itself estimated, so one standard error of it is left in.
            variance += np.maximum(between - luck, 0) + luck * np.sqrt(2 / worlds)
        return RunMean(mean, variance, worlds - 1, limits)

    def ends(self, alpha: float = 0.05) -> Floats:
        reach = stdtrit(self.freedom, 1 - alpha / 2) * np.sqrt(self.variance)
        return np.clip([self.value - reach, self.value + reach], *self.limits)

    def bounds(self, alpha: float) -> tuple[float, float]:
        low, high = self.ends(alpha)
        return float(low), float(high)

    @property
    def interval(self) -> Interval:
        return Interval(float(self.value), *self.bounds(0.05))
