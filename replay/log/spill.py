"""Encoded rows that outgrow memory, in a temporary folder with a file per field."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

from replay.arrays import Integers
from replay.log import limits
from replay.log.batch import ARRAYS, Batch
from replay.log.row_store import (
    WHOLE,
    Keep,
    RowSet,
    RowStore,
    Stretch,
    is_constant,
    no_context,
    permuted,
)
from replay.runtime.scratch import temporary_folder, writing_in

RawFrames = Callable[[Sequence[str]], Iterator[pl.DataFrame]]  # aligned with the batches


class _Files:
    """The rows in the log's order, and a copy partitioned at random into buckets.

    Each bucket is a uniform sample of the log, whatever it was sorted by, so buckets in a random
    order, each permuted, are a uniformly random order of the rows.
    """

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._folder = temporary_folder()
        self._lock = Lock()
        self._bounds: Integers | None = None
        self.rows = 0
        self.constant: dict[str, Any] = {}
        self._examples: dict[str, Any] = {}
        for batch in batches:
            if not self.rows:
                self._examples = {name: getattr(batch, name)[:1].copy() for name in ARRAYS}
                self.constant = {
                    name: example.repeat(limits.BATCH_ROWS, axis=0)
                    for name, example in self._examples.items()
                }
            for name in ARRAYS:
                self._append(name, getattr(batch, name))
            self.rows += len(batch)
        self.varying = [name for name in ARRAYS if name not in self.constant]

    def _append(self, name: str, array: Any) -> None:
        filler = self.constant.get(name)
        if filler is not None and is_constant(np.concatenate([filler[:1], array])):
            return
        with writing_in(), self._path("ordered", name).open("ab") as file:
            if self.constant.pop(name, None) is not None and filler is not None:
                for start in range(0, self.rows, len(filler)):
                    file.write(filler[: self.rows - start])
            file.write(array)

    def _path(self, version: str, name: str) -> Path:
        return Path(self._folder.name, f"{version}-{name}")

    def read(self, version: str, name: str, start: int, stop: int) -> Any:
        example = self._examples[name]
        array = np.empty((min(stop, self.rows) - start, *example.shape[1:]), example.dtype)
        with self._path(version, name).open("rb") as file:
            file.seek(start * example.nbytes)
            if file.readinto(array.data) != array.nbytes:
                raise OSError(f"The temporary file {file.name} was cut short.")
        return array

    def bucket_bounds(self) -> Integers:
        with self._lock, writing_in():
            if self._bounds is None:
                self._bounds = self._partition()
            return self._bounds

    def _partition(self) -> Integers:
        row_bytes = sum(self._examples[name].nbytes for name in self.varying)
        chunk = max(1, limits.HELD_BYTES // 2 // row_bytes)
        buckets = -(-self.rows * 16 // chunk)
        starts = range(0, self.rows, chunk)

        def bucket_sizes(start: int) -> tuple[Integers, np.random.Generator]:
            rng = np.random.default_rng(start)  # the same in every process and for every field
            return rng.multinomial(min(chunk, self.rows - start), [1 / buckets] * buckets), rng

        bounds = np.append(0, np.cumsum(sum(bucket_sizes(start)[0] for start in starts)))
        ends = bounds[:-1].copy()
        for start in starts:
            counts, rng = bucket_sizes(start)
            order = rng.permutation(counts.sum())
            for name in self.varying:
                array = self.read("ordered", name, start, start + chunk).take(order, axis=0)
                with self._path("bucketed", name).open("r+b" if start else "wb") as file:
                    for end, part in zip(ends, np.split(array, counts.cumsum()[:-1]), strict=True):
                        file.seek(end * self._examples[name].nbytes)
                        file.write(part.data)
            ends += counts
        return bounds


class SpilledRows(RowStore):
    def __init__(self, batches: Iterable[Batch], raw: RawFrames) -> None:
        self._files, self._raw = _Files(batches), raw
        self._kept: RowSet | None = None

    def batches(self, columns: Sequence[str] = (), stretch: Stretch = WHOLE) -> Iterator[Batch]:
        numbers = stretch.batches(self._files.rows)
        batches = (self._batch(i * limits.BATCH_ROWS) for i in numbers)
        if columns:
            frames = islice(self._raw(columns), numbers.start, numbers.stop)
            pairs = zip(batches, frames, strict=True)
            return self._only_kept(replace(batch, table=frame) for batch, frame in pairs)
        return self._only_kept(batches)

    def shuffled(self, rng: np.random.Generator, context: bool) -> Iterator[Batch]:
        files = self._files
        bounds = files.bucket_bounds()
        names = [name for name in files.varying if context or name != "context"]
        constant = files.constant | ({} if context else no_context())
        for bucket in rng.permutation(len(bounds) - 1):
            start, stop = bounds[bucket : bucket + 2].tolist()
            varying = {name: files.read("bucketed", name, start, stop) for name in names}
            yield from self._only_kept(permuted(varying, constant, stop - start, rng))

    def take(self, places: Integers, columns: Sequence[str]) -> Batch:
        order = np.argsort(places)
        ascending, start, parts = places[order], 0, []
        for batch in self.batches(columns):
            first, last = np.searchsorted(ascending, [start, start + len(batch)])
            part = batch.take(ascending[first:last] - start)
            if part.table is not None:  # or a few strings would keep their whole batch alive
                part = replace(part, table=pl.read_ipc(part.table.write_ipc(None).getvalue()))
            parts.append(part)
            start += len(batch)
        return Batch.concatenate(parts).take(np.argsort(order))

    def where(self, keep: Keep) -> RowStore:
        subset = copy(self)
        subset._kept = RowSet.of(self, keep, self._files.rows)
        return subset

    def _batch(self, start: int) -> Batch:
        files, stop = self._files, start + limits.BATCH_ROWS
        fields = {name: array[: files.rows - start] for name, array in files.constant.items()}
        return Batch(**fields, **{n: files.read("ordered", n, start, stop) for n in files.varying})

    def _only_kept(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        if (kept := self._kept) is None:
            return batches
        return filter(len, (batch.take(kept(batch)) for batch in batches))
