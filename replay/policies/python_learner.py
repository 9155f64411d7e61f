"""Runs a user's plain Python class in the loop."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from inspect import signature
from itertools import count, repeat
from math import nan
from typing import Any, Protocol

import numpy as np

from replay.arrays import Floats, Integers
from replay.errors import InputError, listing
from replay.log.batch import BY_SLOT, Batch, offers
from replay.log.prices import as_known, slot_revenue
from replay.log.problem import Problem
from replay.policies.contract import NO_SLOT
from replay.policies.learner import Learner, Run
from replay.policies.loop import EVERY_SLOT, Backlog, Played, Rounds, play


class OnlinePolicy(Protocol):
    """A learner of your own. It may add `start(problem)` and `probability(context, arms, arm)`."""

    def choose(self, context: Floats, arms: tuple[str, ...], rng: np.random.Generator) -> str:
        """One of `arms`, the eligible arms' ids. An argument `revenue` gets the prices."""

    def update(self, context: Floats, arm: str, outcome: str, reward: float) -> None:
        """Learn from one round. No other method may change the policy's state."""


class PythonLearner(Learner):
    """Each run gets a deep copy of an OnlinePolicy."""

    sees_context = True

    def __init__(self, name: str, policy: Any) -> None:
        self.name, self.policy, self.settings = name, policy, {}
        self.takes_prices = False
        with suppress(TypeError, ValueError):  # a method written in C may have no signature
            self.takes_prices = "revenue" in signature(policy.choose).parameters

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

    def teach(self, run: Run, rows: Batch) -> None:
        """Without asking it, as a class written for one log may take every arm to be on offer."""
        arms, outcomes = run.problem.arms, run.problem.outcomes
        lessons = rows.arm.tolist(), rows.outcome.tolist(), rows.reward.tolist()
        for context, arm, outcome, reward in zip(rows.context.astype(float), *lessons, strict=True):
            run.state.update(context, arms[arm], outcomes[outcome], reward)
        run.backlog.counts[:] += len(rows)

    def play(
        self, run: Run, rounds: Rounds, played: Played, complete: bool, same_offer: bool
    ) -> tuple[int, int]:
        policy, every_arm, outcomes = run.state, run.problem.arms, run.problem.outcomes
        contexts = rounds.context.astype(np.float64)  # a copy, so the policy cannot alter the log
        problem = as_known(run.problem) if self.takes_prices else run.problem
        latest, answer = 0, (NO_SLOT, nan)

        def fault(what: str) -> InputError:
            return InputError(f"{run.place(rounds, latest)}: {what}.")

        def chance_of(context: Floats, arms: tuple[str, ...], arm: str) -> float:
            if not hasattr(policy, "probability"):
                return nan
            chance = policy.probability(context, arms, arm)
            if chance is None or not 0 < chance <= 1 + 1e-9:
                raise fault(f"probability returned {chance!r} for the arm that was chosen")
            return chance

        def at_prices(context: Floats, arms: tuple[str, ...], rng: np.random.Generator) -> Any:
            row = slice(latest, latest + 1)
            offer = offers(
                context[None], candidates=rounds.candidates[row], prices=rounds.prices[row]
            )
            revenue = slot_revenue(problem, offer)[0, : len(arms)]
            return policy.choose(context, arms, rng, revenue=revenue)

        def answered() -> Iterator[int]:
            """Most logged rows are rejected, and passing each through the loop would show."""
            nonlocal latest, answer
            choose, rng = at_prices if self.takes_prices else policy.choose, run.rng
            asked = repeat(EVERY_SLOT) if complete else rounds.known.data
            rows = zip(count(), contexts, _offers(every_arm, rounds.candidates), asked)
            for latest, context, (arms, slots), known in rows:
                arm = choose(context, arms, rng)
                try:
                    slot = slots[arm]
                except (KeyError, TypeError):
                    wrong = f"choose returned {arm!r}, not one of its `arms`, {listing(arms, 5)}"
                    raise fault(wrong) from None
                if slot == known or known == EVERY_SLOT:
                    answer = slot, chance_of(context, arms, arm)
                    yield latest

        def ask(*_: Any) -> tuple[int, float]:
            return answer

        def teach(_: Any, backlog: Backlog, place: int) -> None:
            policy.update(
                backlog.context[place].astype(np.float64),
                every_arm[backlog.arm[place]],
                outcomes[backlog.outcome[place]],
                backlog.reward[place],
            )

        tables = map(_quick_to_index, (rounds, run.backlog, played))
        try:
            return play.py_func(
                ask, teach, None, run.rng, answered(), *tables, run.horizon, complete, False
            )
        except Exception as error:
            if not isinstance(error, InputError):  # the user's own bug, which needs its traceback
                error.add_note(f"{run.place(rounds, latest)}.")
            raise


def _offers(
    every_arm: tuple[str, ...], candidates: Integers
) -> Iterator[tuple[tuple[str, ...], dict[str, int]]]:
    """Each round's eligible arms, and the slot of each."""

    def offer(indices: Iterable[int]) -> tuple[tuple[str, ...], dict[str, int]]:
        arms = tuple(every_arm[index] for index in indices if index >= 0)
        return arms, {arm: slot for slot, arm in enumerate(arms)}

    if candidates.shape[1]:
        return map(offer, candidates.tolist())
    return repeat(offer(range(len(every_arm))))


def _quick_to_index(fields: Any) -> Any:
    """The same memory as views, which give plain numbers several times faster than arrays do."""
    arrays = {name: each for name, each in fields._asdict().items() if isinstance(each, np.ndarray)}
    for name in ("context", *BY_SLOT):  # they are read by whole rows, which a view cannot give
        arrays.pop(name, None)
    return fields._replace(**{name: each.data for name, each in arrays.items()})
