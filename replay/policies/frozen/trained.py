"""A learner that is trained on part of the log, frozen, and scored on the rest."""

from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np
from pydantic import PositiveInt

from replay.arrays import Flags, Floats, Integers
from replay.errors import InputError, Unanswerable
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.problem import Problem
from replay.log.splitting import Arc
from replay.policies.contract import NO_SLOT, Frozen
from replay.policies.frozen.deterministic import Deterministic
from replay.policies.learner import Learner, Run, logged_rounds
from replay.policies.specs import as_policy
from replay.runtime.tasks import generator

_asking = Lock()  # a run's scratch space serves one caller at a time


class Trained(Frozen):
    """It learns from a random half of the log, or about `rows` rows if that is fewer.

    One split, not several folds: folds that train on each other's rows share their luck, and an
    interval that took them as independent would be too narrow.
    """

    def __init__(self, *, policy: Any, rows: PositiveInt = 100_000) -> None:
        learner = as_policy(policy)
        if not isinstance(learner, Learner):
            raise InputError(f"'{learner.name}' does not learn, so score it as it is.")
        self.learner, self.rows = learner, rows
        self.name, self.sees_context = f"trained:policy={learner.name}", learner.sees_context

    def prepared(self, log: Log, seed: int) -> Frozen:
        rng = generator(seed, "training")
        training = Arc(int(rng.integers(2**63)), 0.0, min(0.5, self.rows / len(log)))
        lessons = Batch.concatenate([batch.take(training(batch)) for batch in log.batches()])
        if len(lessons) in (0, len(log)):
            raise Unanswerable("The log has too few rows to train on some and score on the rest.")
        lessons = lessons.take(_representative(lessons, rng))
        lessons = lessons.take(rng.permutation(len(lessons)))
        # One round is left over, as a run that has reached its horizon answers no more.
        run = Run(self.learner, log.problem, len(lessons) + 1, rng)
        # Offered the logged arm alone, the learner takes it, and so learns from every row.
        run.play(logged_rounds(replace(lessons, candidates=lessons.arm.reshape(-1, 1))))
        return _FrozenRun(self.name, run, training, seed)

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        raise Unanswerable("It needs a log to be trained on.")


def _representative(batch: Batch, rng: np.random.Generator) -> Flags:
    """Thins the rows of each arm, so that its contexts do not follow the logger's preferences."""
    weight = batch.weight / np.nan_to_num(batch.propensity, nan=1.0)
    # The arm's largest weight would be exact, but one freak row would then cost all the others.
    cubes, squares = (np.bincount(batch.arm, weight**power)[batch.arm] for power in (3, 2))
    return rng.random(len(batch)) * cubes < weight * squares


class _FrozenRun(Deterministic):
    """A learner that still explores makes one random choice per row."""

    def __init__(self, name: str, run: Run, training: Arc, seed: int) -> None:
        self.name, self.run, self.training, self.seed = name, run, training, seed
        self.sees_context = run.learner.sees_context

    def held_out(self, batch: Batch) -> Batch:
        return batch.take(~self.training(batch))

    def choices(self, problem: Problem, batch: Batch) -> Integers:
        questions = logged_rounds(batch)._replace(known=np.full(len(batch), NO_SLOT, np.int32))
        with _asking:
            self.run.rng = generator(self.seed, "frozen choices", int(batch.row[0]))
            slots = self.run.play(questions, complete=True).slot
        return batch.offered(len(problem.arms))[np.arange(len(batch)), slots]


POLICY = Trained
