"""Totals over a whole log."""

import hashlib
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from replay.arrays import Floats, Integers
from replay.log.batch import ARRAYS, BY_SLOT, Batch
from replay.log.problem import Problem

_LEAST_HELD = 1024
_OPTIONAL = ("user", *BY_SLOT)  # a log without these has the fingerprint that it always had


@dataclass(frozen=True, eq=False)
class Summary:
    rows: int
    counts: Integers  # rows per arm and outcome
    total_weight: float
    # The least values of propensity / weight, and the row of the first. They limit replay.
    least_propensities: Floats  # in rising order
    limiting_row: int
    most_propensity: float
    fingerprint: str  # changes with any encoded value

    @property
    def least_propensity(self) -> float:
        return float(self.least_propensities[0])

    @property
    def outcome_counts(self) -> Floats:
        return self.counts.sum(axis=0)


def summarise(problem: Problem, batches: Iterable[Batch]) -> Summary:
    shape = len(problem.arms), len(problem.outcomes)
    counts = np.zeros(shape[0] * shape[1], np.int64)
    total_weight, least, limiting_row, most = 0.0, np.array([np.inf]), 0, 0.0
    digest = hashlib.sha256(repr((problem.arms, problem.outcomes)).encode())
    digest.update(problem.revenue.tobytes() + problem.features.arm_features.tobytes())
    if pricing := problem.pricing:
        digest.update(pricing.loading.tobytes() + pricing.by_arm[pricing.by_arm != 0].tobytes())
    for batch in batches:
        counts += np.bincount(batch.arm * shape[1] + batch.outcome, minlength=len(counts))
        total_weight += float(batch.weight.sum())
        scaled = batch.propensity / batch.weight
        lowest = scaled.argmin()
        if scaled[lowest] < least[0]:
            limiting_row = int(batch.row[lowest])
        least = np.sort(np.append(least, scaled[scaled < least[-1]]))[:_LEAST_HELD]
        most = max(most, float(batch.propensity.max()))
        digest.update(_checksums(batch))
    rows, fingerprint = int(counts.sum()), digest.hexdigest()[:16]
    return Summary(
        rows, counts.reshape(shape), total_weight, least, limiting_row, most, fingerprint
    )


def checksum(batches: Iterable[Batch]) -> str:
    return hashlib.sha256(b"".join(map(_checksums, batches))).hexdigest()


def _checksums(batch: Batch) -> bytes:
    """A CRC per field, which is several times quicker than hashing the rows themselves."""
    names = (name for name in ARRAYS if name not in _OPTIONAL or getattr(batch, name).size)
    return b"".join(zlib.crc32(getattr(batch, name).ravel()).to_bytes(4) for name in names)
