"""The second pass over a log: encodes its rows as the first pass settled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

from replay.arrays import Integers
from replay.errors import InputError
from replay.log import limits, times, values
from replay.log.batch import ARRAYS, Batch, nobody
from replay.log.encoding import Encoding
from replay.log.outcomes import Outcomes
from replay.log.payments import Payments
from replay.log.propensity import LoggingPolicy
from replay.log.row_store import HeldRows, RowStore
from replay.log.settings import LogSettings
from replay.log.sources.opening import open_table
from replay.log.sources.table import Table
from replay.log.spill import SpilledRows
from replay.log.users import units_of

_ROW, _TIME = "replay: row", "replay: time"


@dataclass(frozen=True)
class Encoder:
    settings: LogSettings
    encoding: Encoding
    outcomes: Outcomes
    rows: int
    slots: int
    day_first: bool
    in_time_order: bool
    logging: LoggingPolicy | None = None  # gives the propensities when no column does
    scattered: bool = False  # each row is a user of its own, which puts it in a random group
    payments: Payments | None = None

    def batch(self, frame: pl.DataFrame, rows: Integers) -> Batch:
        def column(name: str | None, default: float) -> Any:
            return values.numbers(frame[name]).copy() if name else np.full(frame.height, default)

        outcome, reward = self.outcomes.read(frame, self.settings)
        user, display = self.settings.user_column, self.settings.display
        alone = units_of(frame[display], rows) if display and display != user else rows
        ids = frame[user] if user else pl.Series(rows) if self.scattered else None
        batch = Batch(
            **self.encoding.arrays(frame, rows, self.slots),
            outcome=outcome,
            reward=reward,
            propensity=np.minimum(column(self.settings.propensity_column, np.nan), 1),
            weight=column(self.settings.weight, 1.0),
            user=nobody(frame.height) if ids is None else units_of(ids, alone)[:, None],
        )
        if self.payments:
            batch = replace(batch, reward=reward + self.payments.paid(frame, batch))
        return replace(batch, propensity=self.logging.propensity(batch)) if self.logging else batch

    def encode(self, table: Table, may_spill: bool) -> RowStore:
        table.arms = self.encoding.arms
        row_bytes = 40 + 4 * (len(self.encoding.features) + self.slots)
        row_bytes += 8 * bool(self.settings.user_column or self.scattered)
        slots = self.slots or len(self.encoding.arms)
        row_bytes += 4 * slots * len(self.encoding.slot_columns)
        prices = [each.column for each in self.payments.columns] if self.payments else []
        row_bytes *= 2 if self.settings.display else 1  # their models and tests need the room
        spills = may_spill and self.rows * row_bytes > limits.HELD_BYTES
        ordered = _Ordered(self, table, spills)
        batches = (
            self.batch(frame, frame[_ROW].to_numpy(writable=True))
            for frame in ordered.frames([*self.settings.columns, *prices])
        )
        if spills:
            return SpilledRows(batches, ordered.raw)
        arrays: dict[str, Any] = {}
        start = 0
        for batch in batches:
            for name in ARRAYS:
                part = getattr(batch, name)
                if not start:
                    arrays[name] = np.empty((self.rows, *part.shape[1:]), part.dtype)
                arrays[name][start : start + len(batch)] = part
            start += len(batch)
        return HeldRows(Batch(**arrays), table)


class _Ordered:
    """A table's rows in time order, each with its place in the source."""

    def __init__(self, encoder: Encoder, table: Table, large: bool) -> None:
        self._encoder, self._table, self._large = encoder, table, large
        self._sorted: dict[tuple[str, ...], Table] = {}
        self._lock = Lock()

    def raw(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        names = tuple(dict.fromkeys(columns))
        if self._encoder.in_time_order:
            return self._table.frames(names)
        with self._lock:
            if names not in self._sorted:
                self._sorted[names] = self._sort(names)
        return self._sorted[names].frames(names)

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        if self._encoder.in_time_order:
            return self._numbered(columns)
        return self._sort(columns).frames([*columns, _ROW])

    def _numbered(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        start = 0
        for frame in self._table.frames(columns):
            rows = np.arange(start, start + frame.height)
            start += frame.height
            if start <= self._encoder.rows:
                yield frame.hstack([pl.Series(_ROW, rows)])
        if start != self._encoder.rows:
            raise rows_changed(self._table)

    def _sort(self, columns: Sequence[str]) -> Table:
        time = str(self._encoder.settings.time)
        frames = (
            frame.hstack([pl.Series(_TIME, times.seconds(frame[time], self._encoder.day_first))])
            for frame in self._numbered([*columns, time])
        )
        if not self._large:
            return open_table(pl.concat(frames).sort(_TIME, _ROW))
        from replay.log.sources.sql import sorted_by  # DuckDB is slow to import

        return sorted_by(frames, [_TIME, _ROW])


def rows_changed(table: Table) -> InputError:
    return InputError(
        f"The rows of {table.name} differ from when it was first read. "
        "Every worker must see the same files, unchanged while the study runs."
    )
