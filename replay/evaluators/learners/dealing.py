"""Deals a log's rows out to disjoint runs."""

from collections.abc import Iterator

import numpy as np

from replay.log.batch import Batch
from replay.log.log import Log

# Runs in time order are all alive at once, so their number is bounded.
MOST_RUNS_IN_TIME_ORDER = 16


def deal_shuffled(
    log: Log, runs: int, rng: np.random.Generator, context: bool
) -> Iterator[tuple[int, Batch]]:
    """Equal stretches of a shuffle, one run after another."""
    share, dealt = len(log) // runs, 0
    for batch in log.shuffled(rng, context=context):
        start = 0
        while start < len(batch) and dealt < share * runs:
            size = min(len(batch) - start, share - dealt % share)
            yield dealt // share, batch.take(slice(start, start + size))
            start, dealt = start + size, dealt + size


def deal_in_time_order(
    log: Log, runs: int, rng: np.random.Generator
) -> Iterator[tuple[int, Batch]]:
    """Each row goes to a run at random, so every run lives through the whole period."""
    for batch in log.batches():
        owner = rng.integers(runs, size=len(batch))
        for run in range(min(runs, MOST_RUNS_IN_TIME_ORDER)):
            if (mine := owner == run).any():
                yield run, batch.take(mine)
