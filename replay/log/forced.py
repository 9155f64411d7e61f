"""Rows where the logging policy had a choice of arms, and gave all but one no chance.

House ads and business rules do this. The log says nothing of other arms there, so scoring a policy
on the other rows and the logging policy on all would compare two populations.
"""

from functools import partial

from replay.arrays import Flags
from replay.checks import Check
from replay.log.batch import Batch
from replay.log.log import Log

MOST_LEFT_OUT = 0.05
_NO_CHANCE = 1e-3


def is_forced(log: Log, batch: Batch) -> Flags:
    """The other arms together had next to no chance, and far less than any that the log shows."""
    slots = batch.candidates.shape[1]
    has_rivals = (
        batch.candidates[:, 1] >= 0 if slots > 1 else not slots and len(log.problem.arms) > 1
    )
    return has_rivals & (1 - batch.propensity < min(log.summary.least_propensity / 10, _NO_CHANCE))


def forced_share(log: Log) -> float:
    if log.layout or log.summary.most_propensity < 1 - _NO_CHANCE:
        return 0.0
    forced = sum(batch.weight[is_forced(log, batch)].sum() for batch in log.batches())
    return float(forced / log.summary.total_weight)


def without_few_forced(log: Log) -> tuple[Log, list[Check]]:
    """A few are left out for everyone, the logging policy too. More stay, and limit the scores."""
    share = forced_share(log)
    if not 0 < share <= MOST_LEFT_OUT:
        return log, []
    free = log.where(partial(_is_free, log))
    message = (
        f"{len(log) - len(free):,} of {len(log):,} rows have propensity 1, so no other arm had a "
        "chance there. They are left out: every score is for the other rows."
    )
    return free, [Check("forced rows", "warn", message, value=share)]


def _is_free(log: Log, batch: Batch) -> Flags:
    return ~is_forced(log, batch)
