"""Differences between estimates, paired on the rows that they share."""

from collections.abc import Callable, Sequence
from itertools import permutations
from math import hypot, sqrt

import polars as pl
from scipy.optimize import brentq
from scipy.special import ndtri

from replay.inference.estimate import Estimate, Interval


def difference_of(
    a: Interval, b: Interval, reach: Callable[[float, float], float] = hypot, times: float = 1.0
) -> Interval:
    """`a` less `times` `b`. `reach` joins two margins of error, by default as independent ones.

    Each bound is recovered from the two bounds that face it (Zou and Donner's MOVER), so that it
    keeps their skew and their allowance for unseen clicks.
    """
    value = a.value - times * b.value
    below = reach(a.value - a.low, b.high - b.value)
    above = reach(a.high - a.value, b.value - b.low)
    return Interval(value, value - below, value + above)


class Comparison:
    """Intervals wide enough that all of one entrant's differences hold together at 95%."""

    def __init__(self, entrants: Sequence[Estimate], anytime: bool = False) -> None:
        self.entrants, self.anytime = entrants, anytime
        self.alpha = 0.05 / (len(entrants) if anytime else max(len(entrants) - 1, 1))
        self.z = float(ndtri(1 - self.alpha / 2))
        self._intervals = {
            each: Interval(each.value, *each.bounds(self.alpha))
            for each in entrants
            if each.value is not None and each.bounds
        }

    def difference(self, first: Estimate, second: Estimate, times: float = 1.0) -> Interval:
        """`first` less `times` the second, allowing for the rows that they share."""
        a, b = self._intervals[first], self._intervals[second]
        correlation = covariance = 0.0
        if first.influence is not None and second.influence is not None:
            covariance = float(first.influence @ second.influence)
            correlation = covariance / sqrt(first.variance * second.variance) if covariance else 0

        def reach(of_first: float, of_second: float) -> float:
            of_second *= times
            if self.anytime:  # pairing rests on a normal law, which fails for one who keeps looking
                return of_first + of_second
            # Shared rows cancel sampling noise, but not the allowance for rows never seen.
            shared = min(correlation * of_first * of_second, self.z**2 * times * covariance)
            return sqrt(max(of_first**2 + of_second**2 - 2 * shared, 0))

        return difference_of(a, b, reach, times)

    def beats(self, first: Estimate, second: Estimate) -> bool:
        return self.difference(first, second).low > 0

    def relative_lift(self, first: Estimate, second: Estimate) -> Interval | None:
        """first / second - 1, by Fieller's method. None unless both are surely positive."""
        a, b = self._intervals[first], self._intervals[second]
        if min(a.low, b.low) <= 0:
            return None
        ratio = a.value / b.value
        low = brentq(lambda times: self.difference(first, second, times).low, 0, ratio * (1 + 1e-9))
        high = brentq(
            lambda times: self.difference(first, second, times).high,
            ratio * (1 - 1e-9),
            2 * (a.high + b.high) / b.low,
        )
        return Interval(ratio - 1, low - 1, high - 1)

    def table(self) -> pl.DataFrame:
        rows = [
            (first.policy, second.policy, *self.difference(first, second))
            for first, second in permutations(self.entrants, 2)
        ]
        return pl.DataFrame(rows, ["policy", "other", "value", "low", "high"], orient="row")
