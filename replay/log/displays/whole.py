"""Whole displays, as arrays of displays by positions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from replay.arrays import Flags, Integers
from replay.log.batch import Batch


@dataclass(frozen=True, eq=False)
class Displays:
    rows: Batch  # each display's together, from the top
    length: int  # of the longest that the log has

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def starts(self) -> Integers:
        return np.flatnonzero(self.rows.position == 0)

    @cached_property
    def tops(self) -> Batch:
        """A row for each display, with its context and candidates."""
        return self.rows.take(self.starts)

    @cached_property
    def sizes(self) -> Integers:
        return np.diff(self.starts, append=len(self.rows))

    @cached_property
    def present(self) -> Flags:
        return np.arange(self.length) < self.sizes[:, None]

    @cached_property
    def shown(self) -> Integers:
        """The slot of the arm in each position, or -1."""
        return self.grid(self.rows.slot, -1)

    @property
    def _full(self) -> bool:
        return len(self.rows) == len(self) * self.length

    def grid(self, by_row: Any, fill: Any = 0) -> Any:
        """Displays by positions, and by whatever else the rows have. Nothing may write to it."""
        shape = len(self), self.length, *by_row.shape[1:]
        if self._full:
            return by_row.reshape(shape)
        grid = np.full(shape, fill, by_row.dtype)
        grid[self.present] = by_row
        return grid

    def flat(self, grid: Any) -> Any:
        """By row again. A single column stands for every position."""
        grid = np.broadcast_to(grid, (len(self), self.length))
        return grid.ravel() if self._full else grid[self.present]

    def choices(self, arms: int) -> Integers:
        """How many arms each display had on offer."""
        if not self.rows.candidates.shape[1]:
            return np.full(len(self), arms)
        return (self.tops.candidates >= 0).sum(axis=1)


def displays_in(
    batches: Iterable[Batch], length: int, most_rows: int = 2**17
) -> Iterator[Displays]:
    """A log's batches, cut only between displays."""
    waiting: list[Batch] = []
    step = max(most_rows, length)
    for batch in batches:
        rows, start = Batch.concatenate([*waiting, batch]) if waiting else batch, 0
        last = len(rows) - 1 - int(rows.position[-1])  # that display may go on in the next batch
        while start < last:
            stop = min(start + step, last)
            stop -= int(rows.position[stop])
            yield Displays(rows.take(slice(start, stop)), length)
            start = stop
        waiting = [rows.take(slice(last, None))]
    if waiting:
        yield Displays(waiting[0], length)


def repeating(arms: Integers) -> Flags:
    """Which rankings hold an arm twice. They are padded with -1."""
    twice = np.zeros(len(arms), bool)
    for k in range(1, arms.shape[1]):
        for above in range(k):
            twice |= (arms[:, above] == arms[:, k]) & (arms[:, k] >= 0)
    return twice
