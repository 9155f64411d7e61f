"""Sources whose cells are text. Every such format gets its types here."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from threading import Lock

import polars as pl

from replay.log.sources.cells import Kind, Mark, narrowest_kind, typed
from replay.log.sources.table import Staged, Table, in_batches, plain_name


class _TooNarrowError(Exception):
    """A later row does not fit the kind that earlier rows suggested."""


class TextTable(Table):
    untyped = True
    mark: Mark = "."

    def __init__(self, name: str, verbatim: Sequence[str]) -> None:
        self.name, self._verbatim = name, {plain_name(name) for name in verbatim}
        self._stages: dict[frozenset[str], Staged] = {}
        self._lock = Lock()

    @abstractmethod
    def cells(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        """These columns as `stripped` text, or in the type that the format gives them."""

    def pieces(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        with self._lock:
            held = next((key for key in self._stages if key.issuperset(columns)), None)
            if held is None:
                held = frozenset(columns)
                self._stages[held] = self._stage(columns)
        return self._stages[held].pieces(columns) if self._stages[held].columns else iter(())

    def _stage(self, columns: list[str]) -> Staged:
        kinds: dict[str, Kind] = {n: "text" for n in columns if plain_name(n) in self._verbatim}
        while True:
            try:
                return Staged(self.name, self._typed(columns, kinds))
            except _TooNarrowError:
                continue

    def _typed(self, columns: list[str], kinds: dict[str, Kind]) -> Iterator[pl.DataFrame]:
        for index, cells in enumerate(in_batches(self.cells(columns))):
            values = []
            for column in cells:
                name = column.name
                kind = kinds.get(name) if column.dtype == pl.String else "text"
                value = kind and typed(column, kind, self.mark)
                if value is None:
                    kinds[name] = narrowest_kind(column, self.mark, self.arms, kind or "integer")
                    if index:
                        raise _TooNarrowError
                    value = typed(column, kinds[name], self.mark)
                values.append(value)
            yield pl.DataFrame(values)


def stripped(cells: pl.Expr) -> pl.Expr:
    return cells.str.strip_chars().replace("", None)
