"""A table whose `count` column says how often each row happened, with a row for each time."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from replay.errors import InputError
from replay.log import limits, values
from replay.log.sources.table import Table


class RepeatedTable(Table):
    """The order is random, as runs of one row would mislead learners and splits."""

    def __init__(self, table: Table, count: str) -> None:
        self.name, self.columns, self.faults = table.name, table.columns, table.faults
        self.untyped, self._table = table.untyped, table
        parts = [frame.to_series() for frame in table.frames([count])]
        column = pl.concat(parts) if parts else pl.Series(count, [], pl.Int64)
        counts = values.numbers(column)
        if (wrong := ~((counts >= 0) & (counts == np.floor(counts)))).any():
            row = int(wrong.argmax())
            raise InputError(
                f"{table.name}: column '{count}' must hold how often each row happened, a whole "
                f"number, but row {row + 1:,} has '{column[row]}'. A sampling weight is `weight`."
            )
        if counts.sum() > limits.MOST_COUNTED_ROWS:
            raise InputError(
                f"{table.name}: column '{count}' adds up to {counts.sum():,.0f} rows, and the "
                f"limit is {limits.MOST_COUNTED_ROWS:,}. Take a shorter period with a query."
            )
        rows = np.arange(len(counts), dtype=np.min_scalar_type(len(counts)))
        self.source_rows = rows.repeat(counts.astype(np.int64))
        np.random.default_rng(0).shuffle(self.source_rows)

    def pieces(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        if len(self.source_rows):
            self._table.arms = self.arms
            rows = pl.concat(self._table.pieces(columns), rechunk=True)
            for start in range(0, len(self.source_rows), limits.BATCH_ROWS):
                yield rows[self.source_rows[start : start + limits.BATCH_ROWS].astype(np.int64)]
