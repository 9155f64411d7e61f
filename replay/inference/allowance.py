"""Fits an interval to its log: to users with many rows, and to rewards with a long tail.

Influences are already summed by user, which is enough only where users are many and alike in size.
"""

from dataclasses import dataclass, replace
from math import inf, sqrt

import numpy as np

from replay.arrays import Floats
from replay.inference.intervals import MeanBounds, critical_value
from replay.log.log import Log

# The imagined row is the mean of the amounts so large that a policy would expect to meet this many.
# A 95% bound allows for 3.7 such rows, so it holds even if all of them were missed.
_MISSED = 3


@dataclass(frozen=True, eq=False)
class Allowance:
    extent: tuple[float, float]  # as in MeanBounds
    shares: Floats | None = None  # of the estimate's weight, by group; None without users
    design_effect: float = 1.0  # its variance, over what independent rows would give

    @staticmethod
    def of(
        log: Log,
        shares: Floats,
        errors: Floats,
        row_variance: float,
        rows: float,
        heavy_rows: float,
    ) -> "Allowance":
        """For an estimate worth so many equal `rows`, with `row_variance` were they independent.

        `heavy_rows` of them make its variance. `shares` and `errors` are by group.
        """
        extent = 1.0, 1.0
        if log.tails:
            losses, gains = (tail.share(_MISSED * len(log) / heavy_rows) for tail in log.tails)
            extent = losses, gains
        if not log.users:
            return Allowance(extent)
        # One imagined user who clicks throughout settles the matter where few clicks were seen.
        size = max(min(len(log) / log.units, rows * float(shares @ shares)), 1.0)
        typical = (
            max(tail.typical for tail in log.tails) if log.tails else np.ptp(log.problem.revenue)
        )
        imagined = (typical / rows) ** 2 or 1.0
        errors = _jackknifed(errors, shares)
        effect = (errors @ errors + size * imagined) / (max(row_variance, 0) + imagined)
        return Allowance(extent, shares, max(float(effect), 1.0))

    @property
    def freedom(self) -> float:
        return inf if self.shares is None else degrees_of_freedom(self.shares, self.design_effect)

    @property
    def cautious_effect(self) -> float:
        """The design effect, raised for its own error."""
        student = critical_value(0.05, self.freedom) / critical_value(0.05, inf)
        return self.design_effect * student**2

    def applied(self, bounds: MeanBounds) -> MeanBounds:
        if self.shares is None:
            return replace(bounds, extent=self.extent)
        # The imagined row comes with as many like it as in the users who make the variance.
        larger = float((self.shares**3).sum() / (self.shares @ self.shares) ** 2)
        clump = 1 + (self.design_effect - 1) * larger
        return replace(
            bounds,
            influence=_jackknifed(bounds.influence, self.shares),
            unseen_weight=min(bounds.unseen_weight * clump, 1.0),
            freedom=self.freedom,
            extent=self.extent,
        )


def degrees_of_freedom(shares: Floats, design_effect: float) -> float:
    """Satterthwaite's count, from the groups' sizes: their errors are too noisy to count by.

    A group's variance goes with its size for independent rows, and with its square for the rest.
    """
    if np.count_nonzero(shares) < 2:
        return 0.0
    variances = shares / design_effect + (1 - 1 / design_effect) * shares**2 / (shares @ shares)
    return float(max(1 / (variances @ variances) - 1, 1.0))


def _jackknifed(errors: Floats, shares: Floats) -> Floats:
    """A large user pulls the estimate towards itself, which hides that share of its error."""
    return errors / (1 - shares).clip(1e-9) * sqrt(max(1 - float(shares @ shares), 0))
