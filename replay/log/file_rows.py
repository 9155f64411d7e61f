"""A log read from files, as it travels to other processes: without its rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

import numpy as np

from replay.arrays import Integers
from replay.log.batch import Batch
from replay.log.encoder import Encoder, rows_changed
from replay.log.row_store import WHOLE, Keep, RowSet, RowStore, Stretch
from replay.log.sources.opening import decisions, open_log
from replay.log.sources.table import Table
from replay.log.summary import checksum


@dataclass(eq=False)
class FileRows(RowStore):
    """Rows that pickle as the means of reading them. Each process reads them once, on first use.

    A query may give other rows when it runs again, so its result travels with them, as `source`.
    """

    encoder: Encoder
    loaded: RowStore | None
    source: Table | None = None
    checksum: str | None = None  # of all the rows, kept or not
    kept: RowSet | None = None
    identity: str = field(default_factory=lambda: uuid4().hex)

    def __post_init__(self) -> None:
        if self.loaded and not self.kept:
            _LOADED[self.identity] = self.loaded

    def __reduce__(self) -> tuple[Any, ...]:
        return FileRows, (
            self.encoder,
            None,
            self.source,
            self._checksum(),
            self.kept,
            self.identity,
        )

    def batches(self, columns: Sequence[str] = (), stretch: Stretch = WHOLE) -> Iterator[Batch]:
        return self._rows().batches(columns, stretch)

    def shuffled(self, rng: np.random.Generator, context: bool) -> Iterator[Batch]:
        return self._rows().shuffled(rng, context)

    def take(self, places: Integers, columns: Sequence[str]) -> Batch:
        return self._rows().take(places, columns)

    def where(self, keep: Keep) -> RowStore:
        kept = RowSet.of(self, keep, self.encoder.rows)
        return replace(self, loaded=self._rows().where(kept), checksum=self._checksum(), kept=kept)

    def _checksum(self) -> str:
        self.checksum = self.checksum or checksum(self.batches())
        return self.checksum

    def _rows(self) -> RowStore:
        if self.loaded is None:
            with _LOADING:
                whole = _LOADED.get(self.identity) or self._read()
            self.loaded = whole.where(self.kept) if self.kept else whole
        return self.loaded

    def _read(self) -> RowStore:
        settings = self.encoder.settings
        _LATEST.clear()
        table = decisions(self.source or open_log(None, settings), settings)
        rows = self.encoder.encode(table, may_spill=True)
        if checksum(rows.batches()) != self.checksum:
            raise rows_changed(table)
        _LOADED[self.identity] = rows
        _LATEST.append(rows)
        return rows


_LOADING = Lock()
_LOADED: WeakValueDictionary[str, RowStore] = WeakValueDictionary()
_LATEST: list[RowStore] = []  # outlives a worker's task, so that the next one need not read again
