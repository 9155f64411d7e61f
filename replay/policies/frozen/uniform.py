"""Every eligible arm with the same probability."""

from replay.arrays import Floats
from replay.log.batch import Batch
from replay.log.problem import Problem
from replay.policies.contract import Frozen


class Uniform(Frozen):
    sees_context = False

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        eligible = batch.offered(len(problem.arms)) >= 0
        return eligible / eligible.sum(axis=1, keepdims=True)


POLICY = Uniform
