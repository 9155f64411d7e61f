"""Runs an Algorithm's kernels in the loop, compiled."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import borrowed, inline_kernel, passing_entry, plain_entry, spliced
from replay.errors import InputError
from replay.log.components import Components
from replay.log.context import LARGEST_FEATURE
from replay.log.features import (
    FeatureMap,
    block_and_x,
    fill_z,
    note_candidate,
    per_arm_features,
    shared_features,
    with_candidates,
)
from replay.log.problem import Problem
from replay.policies.contract import NO_SLOT, Algorithm, Feedback, Offer
from replay.policies.learner import Learner, Run
from replay.policies.ledger import (
    Ledger,
    as_taught,
    blank_revenue,
    entered,
    fill_revenue,
    ledger_for,
)
from replay.policies.loop import Backlog, Played, Rounds, play

_building = Lock()


class NotOffered(Exception):
    pass


class Seat(NamedTuple):
    """An algorithm's state, and the buffers in which its offers are laid out."""

    state: Any
    features: FeatureMap
    every_arm: Integers
    z: Floats
    scratch: Floats
    rival: Integers
    round: Integers  # one number: the index of the round being played, for error messages
    ledger: Ledger | None
    revenue: Floats | None


class CompiledLearner(Learner):
    def __init__(self, name: str, algorithm: Algorithm, settings: dict[str, Any]) -> None:
        self.name, self.algorithm, self.settings = name, algorithm, settings
        self.sees_context = algorithm.sees == "features"

    def start(self, problem: Problem, horizon: int) -> Seat:
        if self.algorithm.needs_outcomes and not problem.has_outcomes:
            raise InputError(
                f"Policy '{self.name}' learns from outcomes, and this log has only a reward "
                "column. Name an outcome column too, or use a policy such as 'linucb'."
            )
        if not self.sees_context:
            features = per_arm_features(len(problem.arms), 0)
            problem = replace(problem, features=features, context_names=(), feature_norm=1.0)
        if components := self.components_of(problem):
            problem = _on_components(problem, components)
        if self.sees_context and problem.candidate_names:
            problem = _with_candidate_features(problem)
        priced = self.algorithm.priced
        ledger = priced and ledger_for(problem, priced.predicts)
        try:
            state = self.algorithm.start(as_taught(problem, ledger), horizon, **self.settings)
        except InputError as error:
            raise InputError(f"Policy '{self.name}': {error}") from None
        except OverflowError:
            raise InputError(f"Policy '{self.name}': a setting is too large.") from None
        return Seat(
            state,
            problem.features,
            np.arange(len(problem.arms), dtype=np.int32),
            np.ones(len(problem.context_names) + 1),
            np.zeros(problem.features.dimension),
            np.zeros(1, np.int64),
            np.zeros(1, np.int64),
            ledger,
            blank_revenue(ledger),
        )

    def weights_in(self, seat: Seat, problem: Problem) -> tuple[int, int, int]:
        """Its blocks, the logits in a block, and the weights of a logit."""
        logits = len(problem.outcomes) - 1 if self.algorithm.multinomial else 1
        return seat.features.blocks, logits, seat.features.dimension

    def components_of(self, problem: Problem) -> Components | None:
        return problem.components if self.built_in and self.sees_context else None

    def play(
        self, run: Run, rounds: Rounds, played: Played, complete: bool, same_offer: bool
    ) -> tuple[int, int]:
        if components := self.components_of(run.problem):
            rounds = rounds._replace(context=components(rounds.context))
        chooser = (run.state.ledger and self.algorithm.priced) or self.algorithm
        with _building:
            loop = _loop_for(chooser.choose, self.algorithm.update)
        try:
            return loop(
                run.state, run.rng, rounds, run.backlog, played, run.horizon, complete, same_offer
            )
        except (FloatingPointError, NotOffered) as error:
            raise InputError(f"{run.place(rounds, run.state.round[0])}: {error}.") from None


def _on_components(problem: Problem, components: Components) -> Problem:
    """No x grows longer, as the axes are orthonormal and the scale stays."""
    features, count = problem.features, len(components)
    if features.shared:
        narrow = shared_features(features.arm_features, count, features.context_scale)
    else:
        narrow = per_arm_features(len(problem.arms), count, features.context_scale)
    names = tuple(f"component {j + 1}" for j in range(count))
    return replace(problem, features=narrow, context_names=names, components=None)


def _with_candidate_features(problem: Problem) -> Problem:
    names, features = problem.candidate_names, problem.features
    longest = LARGEST_FEATURE * features.context_scale * len(names) ** 0.5
    return replace(
        problem,
        features=with_candidates(features, len(problem.context_names), len(names)),
        context_names=problem.context_names + names,
        feature_norm=float(np.hypot(problem.feature_norm, longest)),
    )


@cache
def _loop_for(choose: Callable[..., Any], update: Callable[..., None]) -> Callable[..., Any]:
    def policy_loop(
        seat: Seat,
        rng: np.random.Generator,
        rounds: Rounds,
        backlog: Backlog,
        played: Played,
        horizon: int,
        complete: bool,
        same_offer: bool,
    ) -> tuple[int, int]:
        return play(
            _ask,
            _teach,
            (borrowed(seat), choose, update),
            borrowed(rng),
            range(len(rounds.known)),
            borrowed(rounds),
            borrowed(backlog),
            borrowed(played),
            horizon,
            complete,
            same_offer,
        )

    policy_loop.__qualname__ = choose.__module__.rpartition(".")[2]
    # A user's kernels may come from a notebook, or read globals that change from run to run.
    built_in = all(each.__module__.startswith("replay.") for each in (choose, update))
    return (plain_entry if built_in else passing_entry)(policy_loop)


@spliced
def _ask(
    learner: Any, rounds: Rounds, i: int, asked: int, rng: np.random.Generator
) -> tuple[int, float]:
    seat, choose, _ = learner
    arms = seat.every_arm
    if rounds.candidates.shape[1]:
        count = rounds.candidates.shape[1]
        while rounds.candidates[i, count - 1] < 0:
            count -= 1
        if count == 1:
            return 0, 1.0
        arms = rounds.candidates[i, :count]
    fill_z(seat.features, rounds.context[i], seat.z)
    _note_candidates(seat.features.of_candidates, seat.features, arms, rounds, i)
    fill_revenue(seat.ledger, arms, rounds.prices, i, seat.revenue)
    offer = Offer(seat.features, seat.z, arms, asked, seat.scratch, seat.rival, seat.revenue)
    seat.round[0] = i
    slot, probability = choose(seat.state, offer, rng)
    if slot >= len(arms) or slot < (0 if asked == NO_SLOT else NO_SLOT):
        raise NotOffered("choose returned a slot that was not on offer")
    return slot, probability


@inline_kernel
def _note_candidates(
    table: Floats | None, features: FeatureMap, arms: Integers, rounds: Rounds, i: int
) -> None:
    if table is not None:
        values = rounds.candidate_features
        for slot in range(min(len(arms), values.shape[1])):
            note_candidate(table, arms[slot], values[i, slot], features.context_scale)


@spliced
def _teach(learner: Any, backlog: Backlog, place: int) -> None:
    seat, _, update = learner
    arm, outcome, features = backlog.arm[place], backlog.outcome[place], seat.features
    shown = backlog.candidate_features[place]
    note_candidate(features.of_candidates, arm, shown, features.context_scale)
    reward = entered(seat.ledger, arm, outcome, backlog.reward[place], backlog.prices[place])
    fill_z(seat.features, backlog.context[place], seat.z)
    block, x = block_and_x(seat.features, seat.z, arm, seat.scratch)
    update(seat.state, Feedback(arm, block, x, outcome, reward))
