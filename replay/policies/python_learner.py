"""Runs a user's plain Python class in the loop."""

from copy import deepcopy
from math import nan
from typing import Any

import numpy as np

from replay.errors import InputError, listing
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
        try:
            policy = deepcopy(self.policy)
        except TypeError as error:
            raise InputError(
                f"Policy '{self.name}' cannot be copied, as each run needs ({error}). "
                "Open files, locks and connections in a `start(self, problem)` method instead."
            ) from None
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

        latest = 0

        def fault(what: str) -> InputError:
            return InputError(f"{run.place(rounds, latest)}: {what}.")

        def ask(_: Any, __: Rounds, i: int, ___: int, rng: Any) -> tuple[int, float]:
            nonlocal latest
            latest, arms, slots = i, every_arm, every_slot
            if candidates:
                arms = tuple(every_arm[arm] for arm in candidates[i] if arm >= 0)
                slots = {arm: slot for slot, arm in enumerate(arms)}
            arm = choose(contexts[i], arms, rng)
            try:
                slot = slots[arm]
            except (KeyError, TypeError):
                known = listing(arms, 5)
                raise fault(f"choose returned {arm!r}, not one of its `arms`, {known}") from None
            if probability is None:
                return slot, nan
            chance = probability(contexts[i], arms, arm)
            if chance is None or not 0 < chance <= 1 + 1e-9:
                raise fault(f"probability returned {chance!r} for the arm that was chosen")
            return slot, chance

        def teach(_: Any, backlog: Backlog, place: int) -> None:
            policy.update(
                run.backlog.context[place].astype(np.float64),
                every_arm[backlog.arm[place]],
                outcomes[backlog.outcome[place]],
                backlog.reward[place],
            )

        tables = map(_quick_to_index, (rounds, run.backlog, played))
        try:
            return play.py_func(ask, teach, None, run.rng, *tables, run.horizon, complete, False)
        except Exception as error:
            if not isinstance(error, InputError):  # the user's own bug, which needs its traceback
                error.add_note(f"{run.place(rounds, latest)}.")
            raise


def _quick_to_index(fields: Any) -> Any:
    """The same memory as views, which give plain numbers several times faster than arrays do."""
    return fields._make(each.data if isinstance(each, np.ndarray) else each for each in fields)
