"""Runs a user's plain Python class in the loop."""

from copy import deepcopy
from math import nan
from typing import Any

import numpy as np

from replay.errors import InputError
from replay.log.problem import Problem
from replay.policies.learner import Learner, Run
from replay.policies.loop import Backlog, Played, Rounds, play


class PythonLearner(Learner):
    """Each run gets a deep copy of an object with these methods:

    - `choose(context, arms, rng)` returns one of `arms`, the eligible arms' ids;
    - `update(context, arm, outcome, reward)`;
    - optionally `start(problem)`, and `probability(context, arms, arm)`.
    """

    sees_context = True

    def __init__(self, name: str, policy: Any) -> None:
        self.name, self.policy, self.settings = name, policy, {}

    def start(self, problem: Problem, horizon: int) -> Any:
        policy = deepcopy(self.policy)
        if hasattr(policy, "start"):
            policy.start(problem)
        return policy

    def play(
        self, run: Run, rounds: Rounds, played: Played, complete: bool, same_offer: bool
    ) -> tuple[int, int]:
        policy, every_arm, outcomes = run.state, run.problem.arms, run.problem.outcomes
        contexts = rounds.context.astype(np.float64)  # a copy, so the policy cannot alter the log
        candidates = rounds.candidates.tolist() if rounds.candidates.shape[1] else None
        every_slot = {} if candidates else {arm: slot for slot, arm in enumerate(every_arm)}
        choose, probability = policy.choose, getattr(policy, "probability", None)

        def fault(i: int, what: str) -> InputError:
            place = f"run {run.number}, row {rounds.row[i] + 1}"
            return InputError(f"Policy '{self.name}', {place}: {what}.")

        def ask(_: Any, __: Rounds, i: int, ___: int, rng: Any) -> tuple[int, float]:
            arms, slots = every_arm, every_slot
            if candidates:
                arms = tuple(every_arm[arm] for arm in candidates[i] if arm >= 0)
                slots = {arm: slot for slot, arm in enumerate(arms)}
            arm = choose(contexts[i], arms, rng)
            slot = slots.get(arm) if isinstance(arm, str) else None
            if slot is None:
                raise fault(i, f"choose returned {arm!r}, which is not one of the `arms` given")
            if probability is None:
                return slot, nan
            chance = probability(contexts[i], arms, arm)
            if not 0 < chance <= 1:
                raise fault(i, f"probability returned {chance!r} for the arm that was chosen")
            return slot, chance

        def teach(_: Any, backlog: Backlog, place: int) -> None:
            policy.update(
                backlog.context[place].astype(np.float64),
                every_arm[backlog.arm[place]],
                outcomes[backlog.outcome[place]],
                float(backlog.reward[place]),
            )

        listed = rounds._replace(known=rounds.known.tolist())  # lists index faster than arrays
        return play.py_func(
            ask, teach, None, run.rng, listed, run.backlog, played, run.horizon, complete, False
        )
