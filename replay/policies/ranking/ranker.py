"""What a ranking policy is, and how any other frozen policy fills a display."""

from abc import ABC, abstractmethod

import numpy as np

from replay.arrays import Flags, Floats
from replay.errors import Unanswerable
from replay.log.batch import Batch
from replay.log.displays.whole import Displays
from replay.log.problem import Problem
from replay.policies.contract import Frozen
from replay.policies.frozen.deterministic import Deterministic
from replay.policies.frozen.uniform import Uniform
from replay.policies.ranking.laws import ByPosition, Certain, Law, Shuffled


class Ranker(Frozen, ABC):
    """Seen row by row, it gives the chances of the row's position."""

    length: int  # the positions that it fills, as far as there are candidates

    @abstractmethod
    def law(self, problem: Problem, batch: Batch) -> Law:
        """Of a display for each row, whatever that row's own position."""

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        last = (batch.offered(len(problem.arms)) >= 0).sum(axis=1) - 1
        position = np.minimum(batch.position, last)
        chances = self.law(problem, batch).marginals[np.arange(len(batch)), position]
        require_filled(chances.any(axis=1), batch)
        return chances


def require_filled(filled: Flags, rows: Batch) -> None:
    if not filled.all():
        row = rows.row[filled.argmin()] + 1
        raise Unanswerable(
            f"Its ranking has too few eligible arms for the position of row {row:,}."
        )


def law_of(policy: Frozen, problem: Problem, displays: Displays, repeats: bool) -> Law:
    """`repeats` says whether the log's displays may hold an arm twice."""
    rows, offered = displays.rows, displays.tops.offered(len(problem.arms))
    if isinstance(policy, Ranker):
        law = policy.law(problem, displays.tops)
        if isinstance(law, Certain):
            require_filled(displays.flat(law.ranking) >= 0, rows)
        return law
    if isinstance(policy, Uniform) and not repeats:
        return Shuffled(offered >= 0, displays.length)
    if isinstance(policy, Deterministic):
        slot = chosen = policy.choices(problem, rows)
        if rows.candidates.shape[1]:
            slot = (rows.candidates == chosen[:, None]).argmax(axis=1)
        return Certain(displays.grid(slot, -1), offered.shape[1])
    chances = policy.distribution(problem, rows)
    if (chances.max(axis=1) == 1).all():
        return Certain(displays.grid(chances.argmax(axis=1), -1), offered.shape[1])
    return ByPosition(displays.grid(chances), repeats)
