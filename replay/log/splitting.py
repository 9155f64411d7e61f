"""Every split of a log. Each depends on a row's independent unit alone, however it is batched."""

from dataclasses import dataclass

import numpy as np

from replay.arrays import Flags, Floats, Integers
from replay.log.batch import Batch

# Errors are summed in this many groups of units, which keeps memory constant and adds 2% of noise
# to a variance. It is prime so that no rotation of arms lines up with it.
GROUPS = 4093
_CLEARLY_FEWER = 10


def group_of(unit: Integers) -> Integers:
    return unit % GROUPS


def by_group(unit: Integers, values: Floats) -> Floats:
    return np.bincount(group_of(unit), values, GROUPS).astype(np.float64, copy=False)


def halves(shares: Floats, rng: np.random.Generator) -> Flags:
    """Groups drawn at random until they hold half of the rows, to the nearest group."""
    order = rng.permutation(GROUPS)
    chosen = np.empty(GROUPS, bool)
    chosen[order] = shares[order].cumsum() - shares[order] / 2 < 0.5
    return chosen


def is_sorted_by_result(sample: Batch) -> bool:
    """Whether like arms or rewards come in long runs, in a sample that keeps the log's order.

    Dealing such rows out in turn would make the groups alike, and so hide the estimates' errors.
    """
    for values in (sample.arm, sample.outcome, sample.reward > np.median(sample.reward)):
        shares = np.bincount(values) / len(values)
        by_chance = len(values) * (1 - shares @ shares)
        if np.count_nonzero(values[1:] != values[:-1]) < by_chance / 2 - _CLEARLY_FEWER:
            return True
    return False


def fold_of(unit: Integers, folds: int, key: int = 0) -> Integers:
    """Fold f is `Arc(key, f / folds, 1 / folds)`."""
    return (lottery(unit, key) * folds).astype(np.intp)


def lottery(unit: Integers, key: int) -> Floats:
    """A number in [0, 1) for each unit, from the SplitMix64 generator started at `key`."""
    bits = unit.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(key)
    return (scrambled(bits) >> 11) / 2.0**53


def scrambled(bits: Integers) -> Integers:
    """SplitMix64's mixing of unsigned 64-bit numbers."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    return (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)


@dataclass(frozen=True)
class Arc:
    """The units whose number lies within `share` after `start`, going round from 1 to 0."""

    key: int
    start: float
    share: float

    def __call__(self, batch: Batch) -> Flags:
        return (lottery(batch.unit, self.key) - self.start) % 1 < self.share
