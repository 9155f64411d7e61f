"""Where a log's encoded rows are kept, and the kind that fits in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from replay.arrays import Flags, Floats, Integers
from replay.compiled import plain_entry
from replay.errors import InputError
from replay.log import limits
from replay.log.batch import ARRAYS, Batch
from replay.log.sources.memory import MemoryTable
from replay.log.sources.table import Table

Keep = Callable[[Batch], Flags]


class Stretch(NamedTuple):
    """One of a few runs of consecutive batches, which together hold every row."""

    number: int
    among: int

    def batches(self, rows: int) -> range:
        count = -(-rows // limits.BATCH_ROWS)
        return range(count * self.number // self.among, count * (self.number + 1) // self.among)


WHOLE = Stretch(0, 1)


class RowStore(ABC):
    """See Log for what each method promises. All may be called from several threads."""

    @abstractmethod
    def batches(self, columns: Sequence[str] = (), stretch: Stretch = WHOLE) -> Iterator[Batch]: ...

    @abstractmethod
    def shuffled(self, rng: np.random.Generator, context: bool) -> Iterator[Batch]: ...

    @abstractmethod
    def take(self, places: Integers, columns: Sequence[str]) -> Batch:
        """The rows at these places in the order of `batches`."""

    @abstractmethod
    def where(self, keep: Keep) -> "RowStore": ...


@dataclass(frozen=True, eq=False)
class RowSet:
    """Some rows of a source, at a bit each."""

    bits: Any

    @staticmethod
    def of(rows: RowStore, keep: Keep, count: int) -> "RowSet":
        chosen = np.zeros(count, bool)
        for batch in rows.batches():
            chosen[batch.row] = keep(batch)
        return RowSet(np.packbits(chosen, bitorder="little"))

    def __call__(self, batch: Batch) -> Flags:
        return (self.bits[batch.row >> 3] >> (batch.row & 7) & 1).astype(bool)


def is_constant(array: Any) -> bool:
    """Whether every row has the first one's bytes."""
    if array.ndim > 1:
        return not array.size
    bits = array.view(f"i{array.itemsize}")
    return bool((bits == bits[:1]).all())


def permuted(
    varying: dict[str, Any],
    constant: dict[str, Any],
    rows: int,
    rng: np.random.Generator,
    revenue: Floats | None = None,
) -> Iterator[Batch]:
    """Batches in a random order. Constant fields come ready made, and `row` may be left out."""
    if revenue is not None:  # a small table is quicker to read from than a long column
        varying = {name: array for name, array in varying.items() if name != "reward"}
    order = np.arange(rows, dtype=np.uint32)
    for start in range(0, rows, limits.BATCH_ROWS):
        places = np.empty(min(limits.BATCH_ROWS, rows - start), np.int64)
        _draw(order[start:], rng.random(len(places)), places)
        fields = {name: array[: len(places)] for name, array in constant.items()}
        # Any mode but the default skips a bounds check and a copy.
        fields |= {name: array.take(places, axis=0, mode="wrap") for name, array in varying.items()}
        if revenue is not None:
            fields["reward"] = revenue.take(fields["outcome"])
        fields.setdefault("row", places)
        yield Batch(**fields)


@plain_entry
def _draw(left: Integers, uniform: Floats, places: Integers) -> None:
    """Steps of a Fisher-Yates shuffle, at a fraction of the cost of NumPy's general one."""
    for i in range(len(places)):
        j = i + np.int64(uniform[i] * (len(left) - i))
        places[i] = left[j]
        left[j] = left[i]


def no_context() -> dict[str, Any]:
    return {"context": np.zeros((limits.BATCH_ROWS, 0), np.float32)}


class HeldRows(RowStore):
    def __init__(self, batch: Batch, source: Table | None = None) -> None:
        """`batch.row` indexes the source. Without one, raw columns come from `batch.table`."""
        self._batch, self._source = batch, source
        self._raw: dict[str, pl.Series] = {}

    def batches(self, columns: Sequence[str] = (), stretch: Stretch = WHOLE) -> Iterator[Batch]:
        batch, size = self._with(columns), limits.BATCH_ROWS
        return (batch.take(slice(i * size, (i + 1) * size)) for i in stretch.batches(len(batch)))

    def shuffled(self, rng: np.random.Generator, context: bool) -> Iterator[Batch]:
        varying, constant = self._fields
        if not context:
            varying = {name: array for name, array in varying.items() if name != "context"}
            constant = constant | no_context()
        revenue = self._revenue if "reward" in varying else None
        return permuted(varying, constant, len(self._batch), rng, revenue)

    def take(self, places: Integers, columns: Sequence[str]) -> Batch:
        return self._with(columns).take(places)

    def where(self, keep: Keep) -> RowStore:
        return HeldRows(self._batch.take(keep(self._batch)), self._source)

    def __reduce__(self) -> tuple[Any, ...]:
        return HeldRows, (self._batch, self._source)

    @cached_property
    def _fields(self) -> tuple[dict[str, Any], dict[str, Any]]:
        arrays = {name: getattr(self._batch, name) for name in ARRAYS}
        if np.array_equal(arrays["row"], np.arange(len(self._batch))):
            del arrays["row"]
        constant = {name: array for name, array in arrays.items() if is_constant(array)}
        return {name: array for name, array in arrays.items() if name not in constant}, constant

    @cached_property
    def _revenue(self) -> Floats | None:
        """The reward of each outcome, if the outcome settles it."""
        outcome, reward = self._batch.outcome, self._batch.reward
        revenue = np.zeros(outcome.max() + 1)
        revenue[outcome] = reward
        return revenue if np.array_equal(revenue.take(outcome), reward) else None

    def _with(self, columns: Sequence[str]) -> Batch:
        names = list(dict.fromkeys(columns))
        if not names:
            return self._batch
        if absent := [name for name in names if name not in self._raw]:
            if self._source:
                raw = pl.concat(self._source.frames(absent))[self._batch.row]
            elif self._batch.table is not None:
                raw = pl.concat(MemoryTable(self._batch.table).frames(absent))
            else:
                raise InputError(f"There is no column '{absent[0]}': this log was made of arrays.")
            self._raw.update(raw.to_dict())
        return replace(self._batch, table=pl.DataFrame([self._raw[name] for name in names]))
