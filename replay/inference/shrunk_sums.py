"""Doubly robust estimates that tame heavy weights, at a threshold chosen from the data."""

from collections.abc import Callable

import numpy as np

from replay.arrays import Floats

THRESHOLDS = 2.0 ** np.arange(17)


class ShrunkSums:
    """The sums of DR scores s = d + rule(w) (r - q), for each threshold and lastly for none."""

    def __init__(self, rule: Callable[[Floats, float], Floats]) -> None:
        self.rule, self.thresholds = rule, np.append(THRESHOLDS, np.inf)
        self.us, self.uus, self.uuss = np.zeros((3, len(self.thresholds)))

    def add_rows(self, u: Floats, d: Floats) -> None:
        ud = u * d
        self.us += ud.sum()
        self.uus += u @ ud
        self.uuss += ud @ ud

    def add_matches(self, u: Floats, w: Floats, miss: Floats, d: Floats) -> None:
        """Correct the scores of the rows, already added, whose weight is not 0."""
        ud, weighted_miss = u * d, u * miss
        for i, threshold in enumerate(self.thresholds):
            correction = self.rule(w, threshold) * weighted_miss
            self.us[i] += correction.sum()
            self.uus[i] += u @ correction
            self.uuss[i] += correction @ correction + 2 * (ud @ correction)

    def best(self, u: float, uu: float) -> tuple[float, float]:
        """The value and threshold with the least variance plus squared distance from plain DR."""
        values = self.us / u
        variances = (self.uuss - 2 * values * self.uus + values**2 * uu) / u**2
        errors = variances + (values - values[-1]) ** 2
        i = len(errors) - 1 - int(errors[::-1].argmin())  # ties go to the least shrinking
        return float(values[i]), float(self.thresholds[i])
