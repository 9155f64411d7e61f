"""The same arm on every row."""

import numpy as np

from replay.arrays import Integers
from replay.errors import Unanswerable
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.problem import Problem
from replay.policies.contract import Frozen
from replay.policies.frozen.deterministic import Deterministic, first_ineligible, never_shown


class Fixed(Deterministic):
    sees_context = False

    def __init__(self, *, arm: str) -> None:
        self.arm = arm

    def prepared(self, log: Log, seed: int) -> Frozen:
        if not log.summary.counts[self._index(log.problem)].any():
            raise never_shown(self.arm, log.problem)
        return self

    def choices(self, problem: Problem, batch: Batch) -> Integers:
        chosen = np.full(len(batch), self._index(problem), np.int32)
        if fault := first_ineligible(problem, batch, chosen):
            raise Unanswerable(f"It picks {fault}. Score it on the rows that offer this arm.")
        return chosen

    def _index(self, problem: Problem) -> int:
        if self.arm not in problem.arms:
            raise never_shown(self.arm, problem)
        return problem.arms.index(self.arm)


POLICY = Fixed
