"""Intervals for weighted means that hold with rare clicks and heavy weights."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv, ndtri

from replay.arrays import Floats, Integers

# Errors are summed in this many groups of rows, which keeps memory constant and adds 2% of noise
# to a variance. It is prime so that no rotation of arms lines up with it.
GROUPS = 4093


def by_group(row: Integers, values: Floats) -> Floats:
    return np.bincount(row % GROUPS, weights=values, minlength=GROUPS)


@dataclass(frozen=True, eq=False)
class MeanBounds:
    """Quantiles of the Bayesian bootstrap with one imagined row at the far end of the range.

    That is Gaffke's bound, and Clopper-Pearson's for equally weighted 0/1 rewards. The imagined
    row keeps the interval open when no click was seen. Quantiles come from three moments.
    """

    value: float
    influence: Floats
    unseen_weight: float  # the share of the estimate that one more row could have
    reward_range: tuple[float, float]
    extra_variance: float = 0.0  # from sources other than the rows' own rewards

    def __call__(self, alpha: float) -> tuple[float, float]:
        lowest, highest = self.reward_range
        low, high = self._quantile(lowest, alpha / 2), self._quantile(highest, 1 - alpha / 2)
        return min(max(low, lowest), self.value), max(min(high, highest), self.value)

    def _quantile(self, imagined: float, level: float) -> float:
        share = self.unseen_weight / (1 + self.unseen_weight)
        mean = self.value + share * (imagined - self.value)
        errors = np.append(self.influence * (1 - share), share * (imagined - mean))
        spread = np.sqrt(errors @ errors + self.extra_variance)
        if spread == 0:
            return mean
        skew = 2 * np.sum((errors / spread) ** 3)
        if abs(skew) < 1e-3:
            return float(mean + spread * ndtri(level))
        shape = 4 / skew**2
        gamma = gammaincinv(shape, level if skew > 0 else 1 - level)
        return float(mean + spread * (gamma - shape) * skew / 2)
