"""A learner that is trained on the log, and then frozen."""

from typing import Any

import numpy as np
from pydantic import PositiveInt

from replay.errors import InputError
from replay.policies.learner import Learner
from replay.policies.specs import Policy, as_policy
from replay.policies.trained.learner import taught
from replay.policies.trainer import Chooser, Trainer, TrainingSet
from replay.runtime.tasks import generator


class Trained(Trainer):
    """With `rows`, it learns from at most that many."""

    def __init__(self, *, policy: Any, rows: PositiveInt | None = None) -> None:
        learner = as_policy(policy)
        if not isinstance(learner, Learner):
            raise InputError(f"'{learner.name}' does not learn, so score it as it is.")
        self.learner, self.rows = learner, rows
        self.name, self.sees_context = f"trained:policy={learner.name}", learner.sees_context

    def train(self, training: TrainingSet) -> Chooser:
        rows = training.rows
        if self.rows and self.rows < len(rows):
            chosen = generator(training.seed, "fewer rows").permutation(len(rows))[: self.rows]
            rows = rows.take(np.sort(chosen))
        return taught(self.learner, training, rows)


def trainer_of(policy: Policy) -> Trainer | None:
    if not isinstance(policy, Learner):
        return policy if isinstance(policy, Trainer) else None
    trainer = Trained(policy=policy)
    trainer.name = policy.name
    return trainer


POLICY = Trained
