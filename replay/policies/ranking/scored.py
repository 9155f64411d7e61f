"""Rankings from a score for each candidate: sorted, or drawn by Plackett-Luce."""

from typing import TYPE_CHECKING

import numpy as np

from replay.arrays import Floats
from replay.log.batch import Batch
from replay.log.problem import Problem
from replay.policies.ranking.laws import Certain, Law, by_score, exploring
from replay.policies.ranking.plackett_luce import SURE_LEAD, PlackettLuce
from replay.policies.ranking.ranker import Ranker

if TYPE_CHECKING:
    from replay.policies.frozen.scores import StoredScores


class Scored(Ranker):
    def __init__(self, stored: "StoredScores", length: int) -> None:
        self.stored, self.length = stored, length
        self.name, self.columns = stored.name, stored.columns

    def law(self, problem: Problem, batch: Batch) -> Law:
        scores, temperature = self.stored.scores(problem, batch), self.stored.temperature
        if temperature:
            return PlackettLuce(scores / max(temperature, 1e-200), self.length)
        return exploring(
            _sorted(scores, self.length), scores > -np.inf, self.length, self.stored.epsilon
        )


def _sorted(scores: Floats, length: int) -> Law:
    """Ties are broken at random."""
    order = by_score(scores, min(length + 1, scores.shape[1]))
    best = np.take_along_axis(scores, order, axis=1)
    if not ((best[:, 1:] == best[:, :-1]) & (order[:, 1:] >= 0)).any():
        return Certain(by_score(scores, length), scores.shape[1])
    ahead = sum((scores < each[:, None]).astype(np.float64) for each in best.T)
    return PlackettLuce(np.where(scores > -np.inf, -SURE_LEAD * ahead, -np.inf), length)
