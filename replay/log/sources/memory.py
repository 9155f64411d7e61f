"""A polars, pandas or Arrow table."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from replay.errors import InputError
from replay.log.sources.table import Table, reading


class MemoryTable(Table):
    name = "a table in memory"

    def __init__(self, data: Any) -> None:
        if isinstance(data, pl.LazyFrame):
            data = data.collect()
        if hasattr(data, "iloc") and hasattr(data, "columns"):
            # pandas is converted a column at a time, as those without a role may hold anything.
            named_index = [name for name in data.index.names if name and name not in data.columns]
            self._data = (data.reset_index(named_index) if named_index else data).rename(
                columns=str
            )
        elif hasattr(data, "__arrow_c_stream__") or isinstance(data, dict):
            with reading(self.name):
                self._data = pl.DataFrame(data)
        else:
            raise InputError(
                f"Cannot read a log from a {type(data).__name__}. "
                "Give a path, a query, or a polars, pandas or Arrow table."
            )
        self.columns = list(self._data.columns)

    def pieces(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame([self._column(name) for name in columns])

    def _column(self, name: str) -> pl.Series:
        if isinstance(self._data, pl.DataFrame):
            return self._data.get_column(name)
        try:
            return pl.from_pandas(self._data[[name]]).to_series()
        except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
            raise InputError(
                f"Cannot read column '{name}': {error}. Give it one type, with astype."
            ) from None
