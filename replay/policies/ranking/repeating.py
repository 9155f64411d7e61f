"""Which frozen policies would put one arm in several positions of a display."""

from contextlib import suppress

import numpy as np

from replay.arrays import Floats
from replay.errors import Unanswerable
from replay.log.batch import pieces
from replay.log.displays.whole import displays_in
from replay.log.log import Log
from replay.policies.contract import Frozen
from replay.policies.frozen.uniform import Uniform
from replay.policies.ranking.filling import Placing
from replay.policies.ranking.ranker import Ranker
from replay.runtime.tasks import generator

_ROUNDING = 0.02
_SAMPLE_ROWS = 20_000
# Rows that only look as if they shared a display may repeat this share of their arms.
_BY_CHANCE = 0.1


def would_repeat(policy: Frozen, log: Log) -> bool:
    """For a prepared policy. Chances by position can be met without repeats exactly if no arm's
    add up to more than 1 (Birkhoff's theorem)."""
    if isinstance(policy, Ranker | Uniform):
        return False
    with suppress(Unanswerable):
        if log.layout:
            return _in_displays(policy, log)
        return (_in_like_rows if policy.stored_by_row else _in_each_position)(policy, log)
    return _in_logged_rows(policy, log)


def _in_displays(policy: Frozen, log: Log) -> bool:
    step = max(2**20 // len(log.problem.arms), 1)
    for displays in displays_in(log.batches(policy.columns), len(log.positions), step):
        chances = policy.distribution(log.problem, displays.rows)
        if np.add.reduceat(chances, displays.starts).max() > 1 + _ROUNDING:
            return True
    return False


def _in_each_position(policy: Frozen, log: Log) -> bool:
    sample = log.sample(_SAMPLE_ROWS, generator(0, "repeats"), policy.columns)
    placing, positions = Placing(log.encoding), range(len(log.positions))
    for rows in pieces(log.problem, sample):
        total = sum(policy.distribution(log.problem, placing(rows, k)) for k in positions)
        # A row with fewer candidates than positions is from a shorter display.
        full = (rows.offered(len(log.problem.arms)) >= 0).sum(axis=1) >= len(positions)
        if np.max(total, where=full[:, None], initial=0) > 1 + _ROUNDING:
            return True
    return False


def _in_like_rows(policy: Frozen, log: Log) -> bool:
    """It cannot be asked about another position, so rows of one user and context stand in for a
    display. If there are none, nothing shows that it would not repeat."""
    rows = next(log.batches(policy.columns))
    rows = rows.take(slice(2**22 // len(log.problem.arms)))
    alike = np.hstack([Placing(log.encoding)(rows, 0).context, rows.user, rows.candidates])
    group = np.unique(alike, axis=0, return_inverse=True)[1].ravel()
    _, cell, size = np.unique(group * len(log.positions) + rows.position, False, True, True)
    chances = policy.distribution(log.problem, rows) / size[cell, None]
    totals = np.zeros((group.max() + 1, chances.shape[1]))
    np.add.at(totals, group, chances)
    weight = np.bincount(group) * (totals.sum(axis=1) > 1.5)
    return not weight.any() or _excess(totals, weight) > _BY_CHANCE


def _excess(totals: Floats, weight: Floats) -> float:
    """The share of the choices below the top that repeat an arm."""
    return float(weight @ (totals - 1).clip(0).sum(axis=1) / (weight @ (totals.sum(axis=1) - 1)))


def _in_logged_rows(policy: Frozen, log: Log) -> bool:
    """All that a probability of the logged arm can show: an arm that is commoner than displays."""
    arms = len(log.problem.arms)
    shown, squares, displays = np.zeros(arms), np.zeros(arms), np.zeros(len(log.positions))
    with suppress(Unanswerable):
        for batch in log.batches(policy.columns):
            w = batch.weight * policy.logged_probability(log.problem, batch) / batch.propensity
            shown += np.bincount(batch.arm, w, arms)
            squares += np.bincount(batch.arm, w * w, arms)
            displays += np.bincount(batch.position, batch.weight, len(displays))
    return bool((shown - 3 * np.sqrt(squares) > displays.max() * (1 + _ROUNDING)).any())
