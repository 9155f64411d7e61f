"""A validated, encoded log, which hands out its rows in batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from replay.arrays import Flags
from replay.checks import Check
from replay.log.batch import Batch
from replay.log.problem import Problem
from replay.log.summary import Summary, summarise

BATCH_ROWS = 65_536


@dataclass(frozen=True, eq=False)
class Log:
    problem: Problem
    stored: Batch
    propensity_kind: Literal["column", "uniform", "by-arm", "estimate", "none"] = "column"
    positions: tuple[str, ...] = ()
    timed: bool = False  # whether `batches` follows a time column
    source: str = "a table in memory"  # safe to show: never holds credentials
    settings: dict[str, Any] = field(default_factory=dict)  # read_log's arguments, as JSON
    checks: tuple[Check, ...] = ()

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.problem, self.batches())

    def __len__(self) -> int:
        return self.summary.rows

    def batches(self, columns: Sequence[str] = ()) -> Iterator[Batch]:
        """Every row, in time order if known. `columns` of the source come as `Batch.table`."""
        for start in range(0, len(self.stored), BATCH_ROWS):
            yield self.stored.take(slice(start, start + BATCH_ROWS))

    def shuffled(self, rng: np.random.Generator) -> Iterator[Batch]:
        """Every row once, in a random order."""
        order = rng.permutation(len(self.stored))
        for start in range(0, len(order), BATCH_ROWS):
            yield self.stored.take(order[start : start + BATCH_ROWS])

    def sample(self, most: int, rng: np.random.Generator, columns: Sequence[str] = ()) -> Batch:
        """Up to `most` distinct rows, chosen at random."""
        rows = len(self.stored)
        return self.stored.take(rng.choice(rows, min(most, rows), replace=False))

    def where(self, keep: Callable[[Batch], Flags]) -> "Log":
        """The log of some rows, encoded as this one is."""
        return replace(self, stored=self.stored.take(keep(self.stored)))
