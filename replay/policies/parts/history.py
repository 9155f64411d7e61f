"""The past rounds of each block of weights, as outcome counts per distinct feature vector."""

from typing import NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import inline_kernel
from replay.log.problem import Problem

MOST_BYTES = 100_000_000
MOST_ROWS = 30_000
FEWEST_ROWS = 16


class KeepsRows(Exception):
    """From a state's `without_rows`, if it cannot choose as it does without a log's rows."""


class History(NamedTuple):
    """Rows run along the last axis, so that sums over them vectorise."""

    x: Floats  # blocks by d by rows
    counts: Floats  # blocks by outcomes 0..K by rows
    size: Integers  # rows in use, per block
    table: Integers  # a hash table per block: 1 + the row of a vector, or 0

    def without_rows(self) -> "History":
        if self.size.any():
            raise KeepsRows
        return self


def most_distinct(problem: Problem, horizon: int) -> int:
    """How many different feature vectors one block can see."""
    if problem.context_names:
        return horizon
    return min(horizon, len(problem.arms)) if problem.features.shared else 1


def empty_history(problem: Problem, horizon: int, outcomes: int) -> History:
    """Room for every distinct vector and one more, within the limits. `outcomes` is K."""
    blocks, d = problem.features.blocks, problem.features.dimension
    affordable = MOST_BYTES // (blocks * 8 * (d + outcomes + 2))
    rows = min(most_distinct(problem, horizon) + 1, MOST_ROWS, max(affordable, FEWEST_ROWS))
    return History(
        np.zeros((blocks, d, rows)),
        np.zeros((blocks, outcomes + 1, rows)),
        np.zeros(blocks, np.int64),
        np.zeros((blocks, 2 * rows + 1), np.int32),
    )


@inline_kernel
def record(history: History, block: int, x: Floats, outcome: int) -> bool:
    """Count an outcome at x. True if x took a new row, for which there must be room."""
    stored, counts, size, table = history
    key = 0.0
    for j in range(len(x)):
        key += x[j] / (j + np.pi)
    place = np.float64(key).view(np.int64)
    while True:
        place = (place + 1) % table.shape[1]
        row, same = table[block, place] - 1, True
        if row < 0:
            break
        for j in range(len(x)):
            same &= stored[block, j, row] == x[j]
        if same:
            counts[block, outcome, row] += 1
            return False
    append(history, block, x, outcome)
    table[block, place] = size[block]
    return True


@inline_kernel
def append(history: History, block: int, x: Floats, outcome: int) -> None:
    """Give x a new row, without looking for an earlier one."""
    stored, counts, size, _ = history
    row = size[block]
    size[block] = row + 1
    for j in range(len(x)):
        stored[block, j, row] = x[j]
    for k in range(counts.shape[1]):
        counts[block, k, row] = k == outcome


@inline_kernel
def forget(history: History, block: int) -> None:
    history.size[block] = 0
    for place in range(history.table.shape[1]):
        history.table[block, place] = 0
