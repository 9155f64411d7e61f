"""A learner in a small generated environment, and ways to teach it and to watch it choose."""

import pickle
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from replay.arrays import Floats, Integers
from replay.log.batch import offers
from replay.log.features import per_arm_features, shared_features
from replay.log.problem import Problem
from replay.policies.compiled_learner import Seat
from replay.policies.contract import NO_SLOT
from replay.policies.learner import Learner, Run, Schedule
from replay.policies.loop import EVERY_SLOT, Played, Rounds
from replay.simulation.environment import Environment

HORIZON = 1000


def generated_problem(shared: bool) -> Problem:
    """Four arms, two context columns, and three outcomes of which one costs money."""
    table = np.array([[1, 0.8, 0], [1, -0.3, 0.7], [1, -0.6, -0.5], [1, 0.2, -0.9]])
    return Problem(
        arms=("a", "b", "c", "d"),
        outcomes=("none", "click", "hide"),
        revenue=np.array([0, 1, -0.5]),
        features=shared_features(table, 2, 0.7) if shared else per_arm_features(4, 2, 0.7),
        context_names=("first", "second"),
        feature_norm=2.0 if shared else 1.5,
        reward_range=(-0.5, 1.0),
    )


@dataclass
class Trial:
    learner: Learner
    problem: Problem
    seed: int

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @cached_property
    def environment(self) -> Environment:
        features = self.problem.features
        shape = features.blocks, len(self.problem.outcomes) - 1, features.dimension
        return Environment(self.problem, self.rng.normal(size=shape) * np.sqrt(2 / shape[2]))

    @property
    def arms(self) -> int:
        return len(self.problem.arms)

    def contexts(self, rows: int) -> Floats:
        return self.rng.uniform(-1, 1, (rows, len(self.problem.context_names))).astype(np.float32)

    def rounds(
        self, context: Floats, known: Any, outcome: Any = 0, candidates: Any = None
    ) -> Rounds:
        """`known` is as in Rounds. `outcome` has a column, or one per slot."""
        rows = len(context)
        outcome = np.array(outcome, np.int16, order="C") + np.zeros((rows, 1), np.int16)
        return Rounds(
            np.arange(rows),
            np.ascontiguousarray(context, np.float32),
            np.array(np.zeros((rows, 0)) if candidates is None else candidates, np.int32),
            np.full(rows, known, np.int32),
            outcome,
            self.problem.revenue[outcome].astype(np.float64),
        )

    def online(self, rows: int) -> Rounds:
        """Rounds with the outcome of every arm."""
        context = self.contexts(rows)
        below = self.environment.probabilities(offers(context)).cumsum(axis=2)[:, :, :-1]
        outcome = (self.rng.random((rows, 1, 1)) > below).sum(axis=2)
        return self.rounds(context, EVERY_SLOT, outcome)

    def logged(self, rows: int) -> Rounds:
        """Rounds as a uniform log has them."""
        full, arm = self.online(rows), self.rng.integers(self.arms, size=rows)
        return self.rounds(full.context, arm, full.outcome[np.arange(rows), arm, None])

    def run(self) -> Run:
        return Run(self.learner, self.problem, HORIZON, self.rng.spawn(1)[0])

    def taught(self, logged: Rounds, run: Run | None = None) -> Run:
        """A run that has learned from all these rounds, as each offered only its logged arm."""
        run = run or self.run()
        run.play(self.rounds(logged.context, 0, logged.outcome, logged.known[:, None]))
        return run

    def choices(self, run: Run, context: Floats, candidates: Any = None) -> Played:
        return run.play(self.rounds(context, NO_SLOT, 0, candidates), complete=True)

    def counts(self, run: Run, context: Floats) -> Integers:
        return np.bincount(self.choices(run, context).slot, minlength=self.arms)

    def replayed(self, run: Run, context: Floats, slot: int) -> Played:
        """Replay rows that all logged this slot, with their outcomes held back from the learner."""
        probe = Run(self.learner, self.problem, len(context), run.rng, Schedule(1, len(context)))
        probe.state = run.state
        # Without candidates, a learner that ignores context would be asked once for all the rows.
        offered = None if self.learner.sees_context else [range(self.arms)] * len(context)
        return probe.play(self.rounds(context, slot, 0, offered))


def some(rounds: Rounds, rows: Any) -> Rounds:
    return rounds.take(rows)


def snapshot(run: Run) -> dict[str, Any]:
    """The learner's state, part by part, without the fields whose names begin with `scratch`."""
    parts: dict[str, Any] = {}
    seen: dict[int, Any] = {}

    def visit(path: str, item: Any) -> None:
        if isinstance(item, np.ndarray) and item.dtype != object:
            parts[path] = item.tobytes()
        elif fields := _fields(item):
            if id(item) not in seen:
                seen[id(item)] = item  # held, so that its id is not used again
                for name, value in fields.items():
                    if not str(name).startswith("scratch"):
                        visit(f"{path}.{name}", value)
        else:
            with suppress(TypeError, AttributeError, pickle.PicklingError):  # locks and the like
                parts[path] = pickle.dumps(item)

    visit("state", run.state.state if isinstance(run.state, Seat) else run.state)
    return parts


def _fields(item: Any) -> dict[Any, Any]:
    if hasattr(item, "_asdict"):
        return item._asdict()
    if isinstance(item, list | tuple):
        return dict(enumerate(item))
    return item if isinstance(item, dict) else getattr(item, "__dict__", {})
