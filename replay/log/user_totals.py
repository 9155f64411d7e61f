"""How a log's rows fall among its users, and what that does to counts of the arms shown."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from replay.arrays import Floats
from replay.log.batch import Batch
from replay.log.splitting import GROUPS, by_group, group_of
from replay.log.users import UnitCounter

_ARM_BUCKETS = 16


@dataclass(frozen=True, eq=False)
class UserTotals:
    units: int  # users, and rows that have none
    shares: Floats  # of the rows, by group
    # The variance of an arm's count, over what it would be for independent rows. It is near 1
    # where arms are drawn for each row, and a typical row's user's rows where drawn for each user.
    arm_design_effect: float

    @property
    def effective_users(self) -> float:
        """How many equal users they are worth, which reads as at most the number of groups."""
        return float(1 / (self.shares @ self.shares))


def user_totals(batches: Iterable[Batch], arms: int) -> UserTotals | None:
    """None if the rows have no users."""
    counter, rows, buckets = UnitCounter(), np.zeros(GROUPS), min(arms, _ARM_BUCKETS)
    excess, of_rows = np.zeros((buckets, GROUPS)), 0.0
    for batch in batches:
        if not batch.has_users:
            return None
        counter.add(batch.unit)
        rows += by_group(batch.unit, np.ones(len(batch)))
        group = group_of(batch.unit)
        for sums, terms in zip(excess, excess_shown(batch, arms, buckets), strict=True):
            sums += np.bincount(group, terms, GROUPS)
            of_rows += float(terms @ terms)
    shares = rows / rows.sum()
    # Wrong propensities move every user alike, which must not pass for dependence.
    errors = (excess - excess.sum(axis=1, keepdims=True) * shares) / (1 - shares).clip(1e-9)
    effect = (errors**2).sum() / of_rows if of_rows > 0 else 1.0
    units = min(counter.units, int(rows.sum()))
    return UserTotals(units, shares, float(max(effect, 1.0)))


def excess_shown(batch: Batch, arms: int, buckets: int) -> Iterable[Floats]:
    """For each bucket of arms: 1[shown] / p less the arms on offer, which has mean 0 in any row."""
    inverse, bucket = np.nan_to_num(1 / batch.propensity), batch.arm % buckets
    offered = np.where(batch.candidates >= 0, batch.candidates % buckets, -1)
    for each in range(buckets):
        expected = (
            (offered == each).sum(axis=1) if offered.size else len(range(each, arms, buckets))
        )
        yield batch.weight * ((bucket == each) * inverse - expected)
