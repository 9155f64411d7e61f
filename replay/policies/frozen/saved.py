"""A policy that `replay train` or `replay run` saved."""

from replay.arrays import Floats
from replay.errors import Unanswerable
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.problem import Problem
from replay.policies.contract import Frozen
from replay.policies.trained.policy import TrainedPolicy


class Saved(Frozen):
    def __init__(self, *, path: str) -> None:
        self.files = (path,)

    def prepared(self, log: Log, seed: int) -> Frozen:
        policy = TrainedPolicy.load(self.files[0])
        policy.name = self.name
        return policy.prepared(log, seed)

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        raise Unanswerable("Its file has to be matched to a log first.")


POLICY = Saved
