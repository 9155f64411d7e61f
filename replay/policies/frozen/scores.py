"""The user's own ranker, whose score for each candidate is stored in the log."""

import numpy as np

from replay.arrays import Floats
from replay.errors import InputError
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.problem import Problem
from replay.log.slots import slot_numbers
from replay.policies.contract import Frozen
from replay.policies.ranking.scored import Scored


class StoredScores(Frozen):
    """The highest score, with ties shared. With a temperature, the scores' softmax."""

    def __init__(self, name: str, epsilon: float = 0.0, temperature: float | None = None) -> None:
        self.columns, self.epsilon, self.temperature = (name,), epsilon, temperature

    def prepared(self, log: Log, seed: int) -> Frozen:
        return Scored(self, len(log.positions)) if log.ranks else self

    def scores(self, problem: Problem, batch: Batch) -> Floats:
        """Rows by slots, with minus infinity in an empty slot."""
        assert batch.table is not None
        offered = batch.offered(len(problem.arms))
        try:
            scores = slot_numbers(batch.table[self.columns[0]], offered, batch.row)
        except InputError as error:
            raise InputError(f"Policy '{self.name}': {error}") from None
        return np.where(offered >= 0, scores, -np.inf)

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        scores = self.scores(problem, batch)
        behind = scores - scores.max(axis=1, keepdims=True)
        with np.errstate(over="ignore"):
            liking = np.exp(behind / self.temperature) if self.temperature else behind == 0
        eligible = np.isfinite(scores)
        greedy, at_random = (each / each.sum(axis=1, keepdims=True) for each in (liking, eligible))
        return (1 - self.epsilon) * greedy + self.epsilon * at_random
