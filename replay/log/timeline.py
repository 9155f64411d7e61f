"""Where each row lies in a log's period."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from replay.arrays import Floats, Integers
from replay.log import limits, times
from replay.log.batch import Batch

if TYPE_CHECKING:
    from replay.log.log import Log

STEPS = 200


@dataclass(frozen=True, eq=False)
class Timeline:
    """Rows of one time share a step, as their order within it may follow the arm or the outcome."""

    steps: Integers  # by row of the source
    starts: Floats  # the time at which each step starts; empty without a time column
    dated: bool

    @staticmethod
    def of(log: "Log") -> "Timeline":
        steps = np.zeros(1 + max(int(batch.row.max()) for batch in log.batches()), np.uint8)
        if not (name := log.settings.get("time")):
            seen = 0
            for batch in log.batches():
                steps[batch.row] = np.arange(seen, seen := seen + len(batch)) * STEPS // len(log)
            return Timeline(steps, np.zeros(0), False)

        def column(batch: Batch) -> pl.Series:
            assert batch.table is not None
            return batch.table[name]

        day_first = times.day_comes_first(map(column, log.batches([name])))
        sample = column(log.sample(limits.SAMPLE_ROWS, np.random.default_rng(0), [name]))
        known = np.sort(times.seconds(sample, day_first))
        for batch in log.batches([name]):
            time = times.seconds(column(batch), day_first)
            ranks = np.searchsorted(known, time, "left") + np.searchsorted(known, time, "right")
            steps[batch.row] = np.minimum(ranks * STEPS // (2 * len(known)), STEPS - 1)
        dated = times.is_text(sample) or sample.dtype in (pl.Date, pl.Datetime)
        return Timeline(steps, known[np.arange(STEPS) * len(known) // STEPS], dated)

    def elapsed(self, batch: Batch) -> Floats:
        """The share of the log's rows that came before each of these."""
        return (self.steps[batch.row] + 0.5) / STEPS

    def when(self, elapsed: float) -> str:
        time = self.starts[min(int(elapsed * STEPS), STEPS - 1)]
        return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M}" if self.dated else f"{time:g}"
