"""What the checks on a log must know of its users, and what they say of them."""

import numpy as np

from replay.arrays import Floats
from replay.checks import Check
from replay.log.log import Log
from replay.log.splitting import GROUPS, group_of
from replay.log.user_totals import UserTotals
from replay.log.users import names_an_event

FEW_USERS = 30


def user_checks(log: Log) -> list[Check]:
    if not log.users or not (log.user or log.units < len(log)):
        return []
    column = f"'{log.user or 'user'}'"
    message = (
        f"Rows that share a value of {column} count as one unit in every interval, split and "
        f"check: {len(log):,} rows make {log.units:,} units."
    )
    doubts = []
    if log.user and names_an_event(log.user) and log.units < len(log) and len(log.positions) < 2:
        doubts.append(
            f" So {len(log) - log.units:,} rows repeat an event, as a join does. They add no "
            "confidence, but each still counts in the averages: keep one per event with a query."
        )
    if (effective := log.users.effective_users) < FEW_USERS:
        doubts.append(
            f" The largest has {log.users.shares.max():.0%} of the rows, and all are worth "
            f"{effective:.3g} equal ones, so intervals are wide. If one id stands for many people, "
            "blank it with a query."
        )
    message += "".join(doubts)
    if log.user and "user" not in log.settings:
        message += ' The column was found by its name. `user` takes another, or "none".'
    return [Check("users", "warn" if doubts else "pass", message, value=log.units)]


def scatter_by_user(log: Log, users: UserTotals, offered: Floats) -> Floats:
    """By arm: the squared gaps between each group's sum of 1 / propensity and its due."""
    from scipy.sparse import csr_array  # slow to import

    sums = csr_array((len(offered), GROUPS))
    for batch in log.batches():
        cells = batch.arm, group_of(batch.unit)
        sums += csr_array((batch.weight / batch.propensity, cells), sums.shape)
    squares, products = (sums * sums).sum(axis=1), sums @ users.shares
    return np.asarray(squares - 2 * offered * products + offered**2 / users.effective_users)
