"""Partitions a log's rows among disjoint runs."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from replay.arrays import Flags, Floats
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.splitting import group_of, halves

# Runs in time order are all alive at once, so their number is bounded.
MOST_RUNS_IN_TIME_ORDER = 16


class Partition(NamedTuple):
    run: int
    batch: Batch
    elapsed: Floats | None = None  # in time order, the share of the log that lies before each row
    teaches: Flags | None = None  # if given, the run learns from these and is scored on the others


def partition_shuffled(
    log: Log, runs: int, rng: np.random.Generator, context: bool
) -> Iterator[Partition]:
    """Equal parts of a shuffle, one run after another."""
    share, assigned = len(log) // runs, 0
    for batch in log.shuffled(rng, context=context):
        start = 0
        while start < len(batch) and assigned < share * runs:
            size = min(len(batch) - start, share - assigned % share)
            yield Partition(assigned // share, batch.take(slice(start, start + size)))
            start, assigned = start + size, assigned + size


def partition_in_time_order(
    log: Log, runs: int, share: float, rng: np.random.Generator
) -> Iterator[Partition]:
    """Each row goes to a run at random, or to none, so every run lives through the whole period."""
    assigned = 0
    for batch in log.batches():
        owner = (rng.random(len(batch)) / share).astype(np.int64)
        for run in range(runs):
            if len(mine := np.flatnonzero(owner == run)):
                yield Partition(run, batch.take(mine), (assigned + mine) / len(log))
        assigned += len(batch)


def crossed(
    partitions: Iterable[Partition], shares: Floats, rng: np.random.Generator
) -> Iterator[Partition]:
    """Two runs for each, which learn from opposite halves of the users.

    A run scored on the users that it learns from would be credited with learning their luck.
    """
    first_half = halves(shares, rng)
    for each in partitions:
        teaches = first_half[group_of(each.batch.unit)]
        yield each._replace(run=2 * each.run, teaches=teaches)
        yield each._replace(run=2 * each.run + 1, teaches=~teaches)
