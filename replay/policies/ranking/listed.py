"""Rankings that are given as lists of arms: in a column, by a function, or once for all rows."""

from collections.abc import Callable

import numpy as np
import polars as pl

from replay.arrays import Integers
from replay.errors import InputError
from replay.log import values
from replay.log.batch import Batch
from replay.log.displays.whole import repeating
from replay.log.log import Log
from replay.log.problem import Problem
from replay.policies.frozen.deterministic import never_shown
from replay.policies.ranking.laws import Certain, Law
from replay.policies.ranking.ranker import Ranker

_NEVER_SHOWN = -2


class Listed(Ranker):
    """Arms that a row does not offer are passed over, and those beyond the display are left out."""

    def __init__(
        self,
        name: str,
        lists: Callable[[Problem, Batch], pl.Series],  # one for each row, or one for all
        columns: tuple[str, ...],
        log: Log,
    ) -> None:
        self.name, self.lists, self.columns = name, lists, columns
        self.length, self.distinct = len(log.positions) or 1, log.ranks

    def law(self, problem: Problem, batch: Batch) -> Law:
        items, sizes = values.items_of(self.lists(problem, batch))
        listed = np.full((len(sizes), max(self.length, sizes.max())), -1)
        arm = values.indices(items, problem.arms)
        listed[np.arange(listed.shape[1]) < sizes[:, None]] = np.where(arm < 0, _NEVER_SHOWN, arm)
        listed = np.broadcast_to(listed, (len(batch), listed.shape[1]))
        ranking = (_offered(listed, batch) if batch.candidates.shape[1] else listed)[
            :, : self.length
        ]
        if (unknown := np.argwhere(ranking == _NEVER_SHOWN)).size:
            row, place = unknown[0]
            raise never_shown(str(items[int(sizes[:row].sum() + place)]), problem)
        if self.distinct and (twice := repeating(ranking)).any():
            row = batch.row[twice.argmax()] + 1
            raise InputError(f"Policy '{self.name}', row {row:,}: its ranking holds an arm twice.")
        return Certain(ranking, batch.offered(len(problem.arms)).shape[1])


def _offered(listed: Integers, batch: Batch) -> Integers:
    """The slots of the listed arms, with those that are not on offer moved to the end as -1."""
    slots = np.full(listed.shape, -1)
    for k in range(listed.shape[1]):
        found = (batch.candidates == listed[:, k, None]) & (batch.candidates >= 0)
        slots[:, k] = np.where(found.any(axis=1), found.argmax(axis=1), -1)
    return np.take_along_axis(slots, np.argsort(slots < 0, axis=1, kind="stable"), axis=1)
