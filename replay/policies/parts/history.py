"""The past rounds of each block of weights, as outcome counts per distinct feature vector."""

from typing import NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import inline_kernel
from replay.log.problem import Problem
from replay.simd import dot

MOST_BYTES = 100_000_000
MOST_ROWS = 2**15
FEWEST_ROWS = 16


class History(NamedTuple):
    x: Floats  # blocks by rows by d
    counts: Floats  # blocks by rows by outcomes 0..K
    size: Integers  # rows in use, per block
    table: Integers  # a hash table per block: 1 + the row of a vector, or 0
    salt: Floats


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
        np.zeros((blocks, rows, d)),
        np.zeros((blocks, rows, outcomes + 1)),
        np.zeros(blocks, np.int64),
        np.zeros((blocks, 2 * rows + 1), np.int32),
        np.sin(np.arange(1.0, d + 1)),
    )


@inline_kernel
def record(history: History, block: int, x: Floats, outcome: int) -> bool:
    """Count an outcome at x. True if x took a new row, for which there must be room."""
    table, stored = history.table[block], history.x[block]
    place = np.float64(dot(x, history.salt)).view(np.int64) % len(table)
    while table[place]:
        row, same = table[place] - 1, True
        for j in range(len(x)):
            same &= stored[row, j] == x[j]
        if same:
            history.counts[block, row, outcome] += 1
            return False
        place = (place + 1) % len(table)
    row = history.size[block]
    history.size[block] = table[place] = row + 1
    for j in range(len(x)):
        stored[row, j] = x[j]
    for k in range(history.counts.shape[2]):
        history.counts[block, row, k] = k == outcome
    return True


@inline_kernel
def forget(history: History, block: int) -> None:
    history.size[block] = 0
    for place in range(history.table.shape[1]):
        history.table[block, place] = 0
