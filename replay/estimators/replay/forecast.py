"""How many rows replay will keep from a log, and how long a run that allows."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from replay.log.log import Log

SHORTEST_DEFAULT_HORIZON = 20
_HORIZON_WITHOUT_REPLAY = 10_000
# A run is given this many standard deviations more rows than it needs, so few fall short.
_MARGIN = 3.0
MOST_UNCOVERED = 0.1
_LEAST_GAIN = 2.0  # in rows kept, for which exactness is given up


@dataclass(frozen=True)
class Forecast:
    rows: int
    # A matching row is kept with probability threshold * weight / propensity. One threshold for
    # the whole log is what keeps the contexts of the kept rows unskewed.
    threshold: float
    kept_rows: float
    limiting_row: int | None = None
    rarer_rows: int = 0  # below the threshold, and so kept less often than they should be
    uncovered: float = 0.0  # the most that any policy loses that way, as a share of its rounds
    design_effect: float = 1.0  # of the number of rows that a run keeps
    largest_user: float | None = None  # as a share of the rows; None unless users repeat

    @property
    def horizon(self) -> int:
        """The longest that leaves room for two disjoint runs."""
        return self._reach(2)

    @property
    def longest_horizon(self) -> int:
        """That of one run. Where users repeat, it needs as many rows again to be scored on."""
        return self._reach(1 if self.largest_user is None else 2)

    @property
    def simulated_horizon(self) -> int:
        """For `tune` to simulate: replay's own where there is one, so that the two compare."""
        replayable = self.horizon >= SHORTEST_DEFAULT_HORIZON
        return self.horizon if replayable else _HORIZON_WITHOUT_REPLAY

    def runs(self, horizon: int) -> int:
        """How many disjoint runs of this length to cut the log into."""
        needed = (self._margin / 2 + sqrt(self._margin**2 / 4 + horizon)) ** 2
        runs = max(int(self._usable / needed + 1e-9), 2 if horizon <= self.horizon else 1)
        return runs if self.largest_user is None else runs - runs % 2

    def _reach(self, runs: int) -> int:
        kept = self._usable / runs
        return max(int(kept - self._margin * sqrt(kept)), 0)

    @property
    def _usable(self) -> float:
        """Halves that keep users whole differ by up to one user."""
        return self.kept_rows * (1 - (self.largest_user or 0))

    @property
    def _margin(self) -> float:
        return _MARGIN * sqrt(self.design_effect * max(1 - self.kept_rows / self.rows, 0))

    def describe(self) -> str:
        if self.limiting_row is None:
            return "The log has no propensities, so replay cannot use it."
        limit = f"the least propensity, {self.threshold:.3g}, in row {self.limiting_row + 1:,}"
        if self.rarer_rows:
            limit = f"a propensity of {self.threshold:.3g}, as only {self.rarer_rows:,} are less"
        users = " Each run learns from half of the users, and is scored on the others."
        return (
            f"Replay keeps about {self.kept_rows:,.0f} of {self.rows:,} rows, enough for a horizon "
            f"of {self.horizon:,} rounds. The limit is {limit}."
            + users
            * (self.largest_user is not None)
        )


def forecast(log: Log) -> Forecast:
    summary = log.summary
    if log.propensity_kind == "none":
        return Forecast(summary.rows, 0.0, 0.0)
    threshold, rarer_rows, uncovered = _threshold(log)
    return Forecast(
        summary.rows,
        threshold,
        threshold * summary.total_weight,
        summary.limiting_row,
        rarer_rows,
        uncovered,
        log.arm_design_effect,
        float(log.users.shares.max()) if log.users and log.units < len(log) else None,
    )


def _threshold(log: Log) -> tuple[float, int, float]:
    """The least propensity, unless passing over a few rare ones gives a narrower interval.

    A row below the threshold stands for 1 / propensity rows in which its arm was as rare, and only
    1 / threshold of those are made good. The interval lets the rest earn anything.
    """
    summary, problem = log.summary, log.problem
    least, total = summary.least_propensities[: summary.rows], summary.total_weight
    rarer = np.arange(len(least))
    uncovered = (np.cumsum(1 / least) - (rarer + 1) / least) / total
    shares = summary.outcome_counts / summary.rows
    spread = sqrt(shares @ (problem.revenue - shares @ problem.revenue) ** 2)
    width = 4 * spread / np.sqrt(least * total) + uncovered * np.ptp(problem.reward_range)
    allowed = (least >= _LEAST_GAIN * least[0]) & (uncovered <= MOST_UNCOVERED)
    best = int(np.where(allowed | (rarer == 0), width, np.inf).argmin())
    rarer_rows = int(np.searchsorted(least, least[best]))
    return float(least[best]), rarer_rows, float(uncovered[best]) if rarer_rows else 0.0
