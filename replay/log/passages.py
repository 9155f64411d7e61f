"""Recognises rows that were seen before, in another export or under other roles and revenues.

A *passage* is a run of rows over which the result changes 128 times. Its hash covers where the
changes fall and which arms were shown there, which two logs do not share by chance. A log's
*sketch* is its least hashes, and so a random sample that any other log draws alike.
"""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from replay.arrays import Integers
from replay.log.log import Log
from replay.log.splitting import scrambled

_DOUBLINGS = 7
_SKETCHED = 1024


def sketch_of(log: Log, earlier: Sequence[int] = ()) -> list[int]:
    """That of the log together with those that `earlier` is the sketch of."""
    least: Integers = np.array(earlier, np.uint64)
    for hashes in _passages(log):
        least = np.union1d(least, hashes[hashes <= _reach(least)])[:_SKETCHED]
    return list(map(int, least))


def share_seen(log: Log, sketch: Sequence[int]) -> float:
    """About how much of this log was among the sketched rows, in the same order."""
    if not sketch:
        return 0.0
    seen = np.array(sketch, np.uint64)
    sample = np.concatenate([each[each <= _reach(seen)] for each in _passages(log)])
    return float(np.isin(sample, seen).mean()) if len(sample) else 0.0


def _reach(sketch: Integers) -> np.uint64:
    """A sketch holds every hash up to this."""
    return np.uint64(sketch[-1] if len(sketch) == _SKETCHED else 2**64 - 1)


def _passages(log: Log) -> Iterator[Integers]:
    held: Integers = np.empty(0, np.uint64)
    for changes in _changes(log):
        hashes: Integers = np.append(held, changes)
        held = hashes[1 - 2**_DOUBLINGS :]
        for length in 2 ** np.arange(_DOUBLINGS):
            hashes = scrambled(hashes[:-length]) ^ hashes[length:] * np.uint64(3)
        yield hashes >> np.uint64(11)  # any reader of JSON keeps 53 bits


def _changes(log: Log) -> Iterator[Integers]:
    """A hash for each row whose outcome or reward differs from that of the row before."""
    names = np.array([zlib.crc32(arm.encode()) for arm in log.problem.arms], np.uint64)
    outcome, reward, last = -1, 0.0, 0
    for batch in filter(len, log.batches()):
        other = np.diff(batch.outcome, prepend=outcome) != 0
        rise = np.diff(batch.reward, prepend=reward)
        at = np.flatnonzero(other | (rise != 0))
        gap, rose = np.diff(at, prepend=last), ~other[at] & (rise[at] > 0)
        # In a log of counts, the outcomes take turns, and only the weights tell one from another.
        shown = scrambled(names[batch.arm[at]] ^ batch.weight[at].view(np.uint64))
        yield scrambled(shown + (2 * gap + rose).astype(np.uint64))
        outcome, reward = batch.outcome[-1], batch.reward[-1]
        last = (at[-1] if len(at) else last) - len(batch)
