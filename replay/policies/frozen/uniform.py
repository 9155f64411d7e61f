"""Every eligible arm with the same probability."""

import numpy as np

from replay.arrays import Floats
from replay.log.batch import Batch
from replay.log.problem import Problem
from replay.policies.contract import Frozen


class Uniform(Frozen):
    sees_context = False

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        if not batch.candidates.shape[1]:
            arms = len(problem.arms)
            return np.broadcast_to(np.full(arms, 1 / arms), (len(batch), arms))
        eligible = batch.candidates >= 0
        return eligible / eligible.sum(axis=1, keepdims=True)

    def logged_probability(self, problem: Problem, batch: Batch) -> Floats:
        return 1 / batch.offer_sizes(len(problem.arms))


POLICY = Uniform
