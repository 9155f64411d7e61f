"""Partitions a log's rows among disjoint runs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from replay.arrays import Floats
from replay.log.batch import Batch
from replay.log.log import Log

# Runs in time order are all alive at once, so their number is bounded.
MOST_RUNS_IN_TIME_ORDER = 16


class Partition(NamedTuple):
    run: int
    batch: Batch
    elapsed: Floats | None = None  # in time order, the share of the log that lies before each row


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
