"""Differences between estimates, paired on the rows that they share."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import permutations
from math import hypot, inf, sqrt

import polars as pl
from scipy.optimize import brentq

from replay.inference.estimate import Estimate, Interval
from replay.inference.intervals import critical_value

ALPHA = 0.05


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
    """`alpha` is always a two-sided error rate."""

    def __init__(self, anytime: bool = False) -> None:
        self.anytime = anytime
        self._intervals: dict[tuple[Estimate, float], Interval] = {}

    def _interval(self, estimate: Estimate, alpha: float) -> Interval:
        assert estimate.value is not None and estimate.bounds
        if (estimate, alpha) not in self._intervals:
            bounds = estimate.bounds(alpha / 2 if self.anytime else alpha)
            self._intervals[estimate, alpha] = Interval(estimate.value, *bounds)
        return self._intervals[estimate, alpha]

    def difference(
        self, first: Estimate, second: Estimate, alpha: float = ALPHA, times: float = 1.0
    ) -> Interval:
        """`first` less `times` the second, allowing for the rows that they share."""
        a, b = self._interval(first, alpha), self._interval(second, alpha)
        freedom = min(first.freedom, second.freedom)
        z = critical_value(alpha, max(first.freedom, second.freedom))
        correlation = covariance = least = 0.0
        if first.influence is not None and second.influence is not None:
            covariance = float(first.influence @ second.influence)
            correlation = covariance / sqrt(first.variance * second.variance) if covariance else 0
            if freedom < inf:  # a difference is known no better than its vaguer side
                errors = first.influence - times * second.influence
                least = critical_value(alpha, freedom) * sqrt(errors @ errors)

        def reach(of_first: float, of_second: float) -> float:
            of_second *= times
            if self.anytime:  # pairing rests on a normal law, which fails for one who keeps looking
                return of_first + of_second
            # Shared rows cancel sampling noise, but not the allowance for rows never seen.
            shared = min(correlation * of_first * of_second, z**2 * times * covariance)
            joined = sqrt(max(of_first**2 + of_second**2 - 2 * shared, 0))
            return max(joined, min(least, of_first + of_second))

        return difference_of(a, b, reach, times)

    def beats(self, first: Estimate, second: Estimate, alpha: float = ALPHA) -> bool:
        return self.difference(first, second, alpha).low > 0

    def relative_lift(
        self, first: Estimate, second: Estimate, alpha: float = ALPHA
    ) -> Interval | None:
        """first / second - 1, by Fieller's method. None unless both are surely positive."""
        a, b = self._interval(first, alpha), self._interval(second, alpha)
        if min(a.low, b.low) <= 0:
            return None
        ratio, gap = a.value / b.value, partial(self.difference, first, second, alpha)
        low = brentq(lambda times: gap(times).low, 0, ratio * (1 + 1e-9))
        high = brentq(
            lambda times: gap(times).high, ratio * (1 - 1e-9), 2 * (a.high + b.high) / b.low
        )
        return Interval(ratio - 1, low - 1, high - 1)

    def table(self, entrants: Sequence[Estimate]) -> pl.DataFrame:
        rows = [
            (first.policy, second.policy, *self.difference(first, second))
            for first, second in permutations(entrants, 2)
        ]
        return pl.DataFrame(rows, ["policy", "other", "value", "low", "high"], orient="row")


def z_of(alpha: float) -> float:
    return critical_value(alpha, inf)


def standard_error(interval: Interval, alpha: float = ALPHA) -> float:
    return (interval.high - interval.low) / (2 * z_of(alpha))
