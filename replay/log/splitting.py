"""Random splits of a log that depend on each row's number alone, however it is batched."""

from dataclasses import dataclass

import numpy as np

from replay.arrays import Flags, Floats, Integers
from replay.log.batch import Batch


def lottery(row: Integers, key: int) -> Floats:
    """A number in [0, 1) for each row, from the SplitMix64 generator started at `key`."""
    bits = row.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return (bits >> 11) / 2.0**53


@dataclass(frozen=True)
class Arc:
    """The rows whose number lies within `share` after `start`, going round from 1 to 0."""

    key: int
    start: float
    share: float

    def __call__(self, batch: Batch) -> Flags:
        return (lottery(batch.row, self.key) - self.start) % 1 < self.share
