"""Means over simulated runs, with bounds that hold Monte Carlo and posterior variance."""

from dataclasses import dataclass, replace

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
    known: Floats | float = 0.0  # the part of the variance that comes from a guide's many draws
    known_freedom: int = 1

    @staticmethod
    def guided(
        values: Floats, guide: Floats, repeats: int, limits: tuple[float, float]
    ) -> "RunMean":
        """`guide` is by drawn environment, and `values` are those of runs in the first few."""
        played = guide[: len(values) // repeats]
        rest = values - played.repeat(repeats, axis=0)
        alone = RunMean.of(rest, repeats, (-np.inf, np.inf), drawn=True)
        # A learner gains more than its guide where arms differ more, so the two move together.
        products = (rest - alone.value) * (played - played.mean(axis=0)).repeat(repeats, axis=0)
        together = products.sum(axis=0).clip(0) / max(len(values) - repeats, 1)
        known = guide.var(axis=0, ddof=1) + 2 * together
        return replace(
            alone,
            value=(alone.value + guide.mean(axis=0)).clip(*limits),
            variance=alone.variance + known,
            limits=limits,
            known=known,
            known_freedom=len(guide) - 1,
        )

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
        few, many = stdtrit([self.freedom, self.known_freedom], 1 - alpha / 2) ** 2
        reach = np.sqrt(few * (self.variance - self.known) + many * self.known)
        return np.clip([self.value - reach, self.value + reach], *self.limits)

    def bounds(self, alpha: float) -> tuple[float, float]:
        low, high = self.ends(alpha)
        return float(low), float(high)

    @property
    def interval(self) -> Interval:
        return Interval(float(self.value), *self.bounds(0.05))
