"""Means over simulated runs, with bounds that hold Monte Carlo and posterior variance."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from replay.arrays import Floats
from replay.inference.estimate import Interval


@dataclass(frozen=True)
class RunMean:
    """The mean over runs of one quantity, or of several, with Student's bounds."""

    value: Floats
    variance: Floats
    freedom: int
    limits: tuple[float, float]

    @staticmethod
    def of(values: Floats, repeats: int, limits: tuple[float, float], drawn: bool) -> "RunMean":
        """`drawn` says that the environments are draws from a posterior."""
        by_environment = values.reshape(-1, repeats, *values.shape[1:])
        environments, mean = len(by_environment), values.mean(axis=0).clip(*limits)
        if environments == 1:
            return RunMean(mean, np.full_like(mean, np.inf), 1, limits)
        between = by_environment.mean(axis=1).var(axis=0, ddof=1)
        variance = between / environments
        if repeats > 1:
            monte_carlo = by_environment.var(axis=1, ddof=1).mean(axis=0) / repeats
            # The Monte Carlo variance is itself estimated, so one standard error of it is left in.
            variance += np.maximum(between - monte_carlo, 0) + monte_carlo * np.sqrt(
                2 / environments
            )
        elif drawn:  # the two kinds cannot be told apart, so all counts as the posterior's
            variance += between
        return RunMean(mean, variance, environments - 1, limits)

    def ends(self, alpha: float = 0.05) -> Floats:
        reach = stdtrit(self.freedom, 1 - alpha / 2) * np.sqrt(self.variance)
        return np.clip([self.value - reach, self.value + reach], *self.limits)

    def bounds(self, alpha: float) -> tuple[float, float]:
        low, high = self.ends(alpha)
        return float(low), float(high)

    @property
    def interval(self) -> Interval:
        return Interval(float(self.value), *self.bounds(0.05))
