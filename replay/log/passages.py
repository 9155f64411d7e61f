"""Recognises rows that were seen before, in another export or under other roles and revenues.

A *passage* is a run of rows in which arms' results change 128 times. Its hash covers where the
changes fall and which arms were shown there, which two logs do not share by chance. A log's
*sketch* is its least hashes, and so a random sample that any other log draws alike.
"""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from replay.arrays import Floats, Integers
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
    """A hash for each row whose result differs from the last one of its arm.

    Arms that take turns, each at its own cost, would otherwise change it in every log alike.
    """
    problem = log.problem
    arms, outcomes = _hashed(problem.arms), _hashed(problem.outcomes)
    latest, last = np.zeros(len(arms)), 0
    before: Integers = np.zeros(1, np.uint64)
    for batch in filter(len, log.batches()):
        values = batch.outcome.astype(float) if problem.has_outcomes else batch.reward
        rise = _rises(batch.arm, values, latest)
        at = np.flatnonzero(rise)
        result = outcomes[batch.outcome[at]] if problem.has_outcomes else rise[at] > 0
        # In a log of counts, the outcomes take turns, and only the weights tell one from another.
        shown = scrambled(arms[batch.arm[at]] ^ batch.weight[at].view(np.uint64))
        gap = np.diff(at, prepend=last).astype(np.uint64)
        hashes = np.append(before, scrambled(scrambled(shown + gap) + result))
        yield hashes[1:][hashes[1:] != hashes[:-1]]  # sorted rewards rise alike in every log
        last, before = (at[-1] if len(at) else last) - len(batch), hashes[-1:]


def _hashed(names: Sequence[str]) -> Integers:
    return np.array([zlib.crc32(name.encode()) for name in names], np.uint64)


def _rises(arm: Integers, values: Floats, latest: Floats) -> Floats:
    """Each value less the one before it of the same arm. `latest` carries those between calls."""
    rows = pl.DataFrame({"arm": arm, "value": values, "earlier": latest[arm]})
    before = pl.col("value").shift().over("arm").fill_null(pl.col("earlier"))
    last = rows.group_by("arm").last()
    latest[last["arm"].to_numpy()] = last["value"].to_numpy()
    return rows.select(pl.col("value") - before).to_series().to_numpy()
