"""Intervals for weighted means that hold with rare clicks and heavy weights."""

from collections.abc import Callable
from dataclasses import dataclass
from math import copysign, inf, log, sqrt

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri, stdtrit

from replay.arrays import Floats


@dataclass(frozen=True, eq=False)
class MeanBounds:
    """Quantiles of the Bayesian bootstrap with one imagined row at the far end of the range.

    That is Gaffke's bound, and Clopper-Pearson's for equally weighted 0/1 rewards. The imagined
    row keeps the interval open when no click was seen. With each group reweighted by its own
    standard exponential G, the mean stays below value + shift when

        sum G (influence - shift * share) + G' unseen_weight (imagined - value - shift) < 0.
    """

    value: float
    influence: Floats
    unseen_weight: float  # the share of the estimate that one more row could have
    reward_range: tuple[float, float]
    extra_variance: float = 0.0  # from sources other than the rows' own rewards
    freedom: float = inf  # of the variance, which few users leave uncertain
    # How far towards each end of the range the imagined row lies: at least half as far as one seen.
    extent: tuple[float, float] = (1.0, 1.0)

    def __call__(self, alpha: float) -> tuple[float, float]:
        lowest, highest = self.reward_range
        if not self.freedom:
            return lowest, highest
        errors, z = self.influence[self.influence != 0], -float(ndtri(alpha / 2))
        below, above = self.value - lowest, highest - self.value
        # The least share of the weight that explains each error: the true one, for 0/1 rewards.
        reach = np.where(errors > 0, above, below)
        shares = abs(errors) / np.where(reach > abs(errors), reach, np.inf)
        shares /= max(shares.sum(), 1.0)
        student = critical_value(alpha, self.freedom) / z
        down = student * self._reach(-errors, shares, below, self.extent[0], z)
        up = student * self._reach(errors, shares, above, self.extent[1], z)
        low, high = self.value - min(down, max(below, 0)), self.value + min(up, max(above, 0))
        return float(min(low, highest)), float(max(high, lowest))

    def _reach(self, errors: Floats, shares: Floats, room: float, extent: float, z: float) -> float:
        """How far above the value the quantile lies whose normal score is z, at most `room`."""
        unseen = self.unseen_weight
        imagined = min(max(unseen * room * extent, errors.max(initial=0) / 2), unseen * room)
        spread = sqrt(errors @ errors + self.extra_variance + imagined**2)
        if room <= 0 or spread == 0:
            return 0.0
        # Two more terms: the rest of the weight, as rows like the imagined one, and that row.
        rest = max(1 - shares.sum(), 0.0)
        rows = max(rest / max(unseen, 1e-12), 1.0)
        fixed = np.append(errors, [0.0, imagined]) / spread
        moving = np.append(shares, [rest / rows, unseen])
        shapes = np.append(np.ones(len(errors)), [rows, 1.0])
        normal = -errors.sum() / spread, self.extra_variance / spread**2

        def excess(shift: float) -> float:
            return _score_of_negative(fixed - shift * moving, shapes, *normal) - z

        most = room / spread
        near, far = 0.0, min(z + 1, most)
        while excess(far) < 0:
            if far == most:
                return room
            near, far = far, min(2 * far, most)
        if near == 0 and excess(near) >= 0:
            return 0.0
        return spread * float(brentq(excess, near, far, xtol=1e-5))


def critical_value(alpha: float, freedom: float) -> float:
    """How many standard errors a two-sided interval reaches."""
    return -float(ndtri(alpha / 2) if freedom == inf else stdtrit(max(freedom, 1), alpha / 2))


def _score_of_negative(scales: Floats, shapes: Floats, mean: float, variance: float) -> float:
    """The normal score of P(sum of scale * Gamma(shape) + Normal(mean, variance) < 0).

    This is the saddlepoint approximation in Barndorff-Nielsen's form, which stays accurate far
    into the tails, where a match of moments does not.
    """
    t = 0.0
    for _ in range(60):
        tilted = scales / (1 - t * scales)
        weighted = shapes * tilted
        slope, curvature = weighted.sum() + mean + variance * t, weighted @ tilted + variance
        if curvature == 0:
            return copysign(40.0, -slope)
        distance = abs(slope) / sqrt(curvature)
        if distance < 1e-6:
            break
        # The cumulant function is self-concordant, so this damped Newton step stays in its domain.
        t -= slope / curvature / (1 + distance)
    else:
        return copysign(40.0, t)  # no saddlepoint nearby: the sign of the sum is all but sure
    cumulant = mean * t + variance * t * t / 2 - shapes @ np.log1p(-t * scales)
    root = copysign(sqrt(max(-2 * cumulant, 0.0)), t)
    return root if abs(root) < 1e-3 else root + log(t * sqrt(curvature) / root) / root


@dataclass(frozen=True, eq=False)
class Reported:
    """Bounds that allow for choices the log does not cover, stay in range and hold the value."""

    bounds: Callable[[float], tuple[float, float]]
    value: float
    uncovered: float  # the share of the policy's choices that could earn anything
    rewards: tuple[float, float]

    def __call__(self, alpha: float) -> tuple[float, float]:
        lowest, highest = self.rewards
        low, high = (min(max(bound, lowest), highest) for bound in self.bounds(alpha))
        low, high = low + self.uncovered * (lowest - low), high + self.uncovered * (highest - high)
        return min(low, self.value), max(high, self.value)
