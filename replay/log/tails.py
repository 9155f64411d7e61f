"""A log's largest gains and losses, which say how large one that a policy has not met may be."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from replay.arrays import Floats
from replay.log.batch import Batch
from replay.log.problem import Problem

_ROWS_HELD = 4096


@dataclass(frozen=True, eq=False)
class Tail:
    """One end of the rewards. Losses are held with their sign turned."""

    largest: Floats  # in falling order, starting with the end of the range
    typical: float  # the size of the amounts that make up the total

    def share(self, rows: float) -> float:
        """The mean of the largest `rows` amounts, but at least a typical one, over the limit."""
        limit = self.largest[0]
        amount = max(self.largest[: max(int(rows), 1)].mean(), self.typical)
        return float(min(amount / limit, 1)) if min(amount, limit) > 0 else 1.0


def reward_tails(problem: Problem, batches: Iterable[Batch]) -> tuple[Tail, Tail] | None:
    """Losses and gains. None if each outcome earns one amount, as then any may come next."""
    largest, powers, varies = [np.zeros(0), np.zeros(0)], np.zeros((2, 2)), False
    for batch in batches:
        varies = varies or not np.allclose(batch.reward, problem.revenue[batch.outcome], atol=0)
        paid = batch.reward[batch.reward != 0]
        for side, amounts in enumerate((-paid[paid < 0], paid[paid > 0])):
            powers[side] += amounts.sum(), amounts @ amounts
            least = largest[side][0] if len(largest[side]) == _ROWS_HELD else 0
            largest[side] = np.sort(np.append(largest[side], amounts[amounts > least]))[
                -_ROWS_HELD:
            ]
    if not varies:
        return None
    lowest, highest = problem.reward_range
    losses, gains = (
        Tail(np.r_[limit, held[::-1], np.zeros(_ROWS_HELD - len(held))], squares / (total or 1))
        for limit, held, (total, squares) in zip((-lowest, highest), largest, powers, strict=True)
    )
    return losses, gains
