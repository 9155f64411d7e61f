"""A polars, pandas or Arrow table."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
import pyarrow as pa

from replay.errors import InputError
from replay.log.sources.arrow import frame_of, sort_out
from replay.log.sources.table import Table, reading


class MemoryTable(Table):
    name = "a table in memory"

    def __init__(self, data: Any) -> None:
        if isinstance(data, pl.LazyFrame):
            data = data.collect()
        if isinstance(data, pl.DataFrame):
            self._data: Any = data
        elif hasattr(data, "iloc") and hasattr(data, "columns"):
            # pandas is converted a column at a time, as those without a role may hold anything.
            named_index = [name for name in data.index.names if name and name not in data.columns]
            self._data = (data.reset_index(named_index) if named_index else data).rename(
                columns=str
            )
        elif isinstance(data, pl.DataFrame | dict):
            with reading(self.name):
                self._data = pl.DataFrame(data)
        elif hasattr(data, "__arrow_c_stream__"):
            with reading(self.name):
                rows = pa.table(data)
                schema, self.faults = sort_out(rows.schema)
                self._data = frame_of(rows.select(schema.names()))
        else:
            raise InputError(
                f"Cannot read a log from a {type(data).__name__}. "
                "Give a path, a query, or a polars, pandas or Arrow table."
            )
        self.columns = [*self._data.columns, *self.faults]

    def frames(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        # Copying a few rows from frame to frame would be a fifth of the time to serve them.
        ready = isinstance(self._data, pl.DataFrame) and list(names) == self.columns
        return iter([self._data]) if ready and 0 < self._data.height <= 8 else super().frames(names)

    def pieces(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame([self._column(name) for name in columns])

    def _column(self, name: str) -> pl.Series:
        if isinstance(self._data, pl.DataFrame):
            return self._data.get_column(name)
        try:
            return (
                frame_of(pa.table({"column": pa.array(self._data[name])})).to_series().alias(name)
            )
        except (
            ValueError,
            TypeError,
            OverflowError,
            NotImplementedError,
            pl.exceptions.PolarsError,
        ) as error:
            raise InputError(
                f"Cannot read column '{name}': {error}. Give it one type, with astype."
            ) from None
