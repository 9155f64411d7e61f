"""How a log's rows fall among its users, and what that does to counts of the arms shown."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from replay.arrays import Floats, Integers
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
        group, shown = group_of(batch.unit), batch.arm % buckets
        inverse = np.nan_to_num(1 / batch.propensity)
        for bucket, sums in enumerate(excess):
            terms = (shown == bucket) * inverse - offered_in(batch, arms, buckets, bucket)
            terms *= batch.weight
            sums += np.bincount(group, terms, GROUPS)
            of_rows += float(terms @ terms)
    shares = rows / rows.sum()
    # Wrong propensities move every user alike, which must not pass for dependence.
    errors = (excess - excess.sum(axis=1, keepdims=True) * shares) / (1 - shares).clip(1e-9)
    effect = (errors**2).sum() / of_rows if of_rows > 0 else 1.0
    units = min(counter.units, int(rows.sum()) - 1) if counter.repeats else int(rows.sum())
    return UserTotals(units, shares, float(max(effect, 1.0)))


def design_effect_of(batches: Iterable[Batch], arms: int) -> float:
    users = user_totals(batches, arms)
    return users.arm_design_effect if users else 1.0


def offered_in(batch: Batch, arms: int, buckets: int, bucket: int) -> Integers | int:
    """How many of each row's eligible arms leave this remainder by `buckets`."""
    if not batch.candidates.shape[1]:
        return len(range(bucket, arms, buckets))
    return ((batch.candidates % buckets == bucket) & (batch.candidates >= 0)).sum(axis=1)
