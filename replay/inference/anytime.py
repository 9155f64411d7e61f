"""An interval that holds however often a growing log is looked at."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp

from replay.arrays import Floats
from replay.inference.sums import WeightedSums

_STAKES = 2.0 ** np.arange(-18, 6)


@dataclass(frozen=True, eq=False)
class AnytimeBounds:
    """Rejects a value m once bets against it have multiplied a unit of money by 2 / alpha.

    With rewards scaled to [0, 1], both x = u (w r - m) and x = u w (r - m) have mean 0 given the
    past if m is the true value, whatever the logging policy has learned. So the product of
    1 + stake * x over the rows is a martingale, as is its average over stakes and the two forms,
    and Ville's inequality bounds the chance that it ever gets that high. For x >= -b, Fan's
    inequality gives log(1 + s x) >= s x + x^2 (log(1 - s b) + s b) / b^2, so two sums are enough.
    The upper bound is the lower bound for 1 - r.
    """

    totals: Floats  # of u, uw and uwr
    products: Floats  # of those with each other
    heaviest: float  # a bound on uw that also holds for rows to come; that on u is 1
    reward_range: tuple[float, float]

    @staticmethod
    def of(
        sums: WeightedSums,
        heaviest: float,
        reward_range: tuple[float, float],
        design_effect: float = 1.0,
    ) -> "AnytimeBounds":
        """With users, so many rows make one bet. That is an approximation, not the theorem."""
        unit = sums.largest_row_weight
        totals = np.array([sums.rows.sum(), sums.weight.sum(), sums.earned.sum()])
        totals, products = totals / design_effect, sums.products / design_effect
        return AnytimeBounds(totals / unit, products / unit**2, heaviest / unit, reward_range)

    def __call__(self, alpha: float) -> tuple[float, float]:
        lowest, highest = self.reward_range
        span = highest - lowest
        if span == 0:
            return lowest, highest
        rise = self._least(np.array([0, -lowest, 1]) / span, alpha / 2)
        fall = self._least(np.array([0, highest, -1]) / span, alpha / 2)
        return lowest + span * rise, highest - span * fall

    def _least(self, gain: Floats, alpha: float) -> float:
        """The least mean not rejected, for the scaled uwr that is `gain` times (u, uw, uwr)."""

        def excess(m: float) -> float:
            wealth = []
            for cost, floor in (([m, 0, 0], m), ([0, m, 0], m * self.heaviest)):
                x, stakes = gain - cost, _STAKES[_STAKES * floor < 1]
                penalty = (np.log1p(-stakes * floor) + stakes * floor) / floor**2
                wealth.append(stakes * (x @ self.totals) + penalty * (x @ self.products @ x))
            return float(logsumexp(np.concatenate(wealth)) + np.log(alpha / (2 * len(_STAKES))))

        nearly_nothing, estimate = 1e-8, float(gain @ self.totals / self.totals[1])
        if estimate <= nearly_nothing or excess(nearly_nothing) <= 0:
            return 0.0
        if excess(estimate) >= 0:
            return estimate
        return float(brentq(excess, nearly_nothing, estimate, xtol=1e-10))
