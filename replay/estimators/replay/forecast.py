"""How many rows replay will keep from a log, and how long a run that allows."""

from dataclasses import dataclass
from math import sqrt

from replay.log.log import Log

SHORTEST_DEFAULT_HORIZON = 20
_HORIZON_WITHOUT_REPLAY = 10_000
# A run is given this many standard deviations more rows than it needs, so few fall short.
_MARGIN = 3.0


@dataclass(frozen=True)
class Forecast:
    rows: int
    # A matching row is kept with probability threshold * weight / propensity. One threshold for
    # the whole log is what keeps the contexts of the kept rows unskewed.
    threshold: float
    kept_rows: float
    limiting_row: int | None = None

    @property
    def horizon(self) -> int:
        """The longest that leaves room for two disjoint runs."""
        kept = self.kept_rows / 2
        return max(int(kept - self._margin * sqrt(kept)), 0)

    @property
    def simulated_horizon(self) -> int:
        """The simulator's default: replay's own where there is one, so that the two compare."""
        replayable = self.horizon >= SHORTEST_DEFAULT_HORIZON
        return self.horizon if replayable else _HORIZON_WITHOUT_REPLAY

    def runs(self, horizon: int) -> int:
        """How many disjoint runs of this length fit in the log."""
        needed = (self._margin / 2 + sqrt(self._margin**2 / 4 + horizon)) ** 2
        return int(self.kept_rows / needed + 1e-9)

    @property
    def _margin(self) -> float:
        return _MARGIN * sqrt(max(1 - self.kept_rows / self.rows, 0))

    def describe(self) -> str:
        if self.limiting_row is None:
            return "The log has no propensities, so replay cannot use it."
        return (
            f"Replay keeps about {self.kept_rows:,.0f} of {self.rows:,} rows, enough for a horizon "
            f"of {self.horizon:,} rounds. The limit is the least propensity, {self.threshold:.3g}, "
            f"in row {self.limiting_row + 1:,}."
        )


def forecast(log: Log) -> Forecast:
    summary = log.summary
    if log.propensity_kind == "none":
        return Forecast(summary.rows, 0.0, 0.0)
    threshold = summary.least_propensity
    return Forecast(summary.rows, threshold, threshold * summary.total_weight, summary.limiting_row)
