"""Runs policies online in a known world, or in worlds drawn from a fit.

All policies of a run meet the same contexts and the same luck. A round is scored by the expected
revenue of the chosen arm, which has the mean of the drawn revenue and less noise.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from replay.arrays import Arrays, Floats
from replay.errors import InputError, Unanswerable
from replay.evaluators.estimate import Estimate
from replay.evaluators.run_means import RunMean
from replay.evaluators.stretches import Stretch, stretches
from replay.log.problem import Problem
from replay.model.truth import GroundTruth
from replay.model.world import World
from replay.model.worlds import Worlds
from replay.policies.contract import Frozen
from replay.policies.learner import AT_ONCE, Run, Schedule
from replay.policies.loop import Rounds
from replay.policies.specs import Policy
from replay.tasks import Runner, generator

CURVE_POINTS = 60
# Two runs in each drawn world tell doubt about the world from the luck of a run.
RUNS_PER_WORLD = 2


def simulate_policies(
    source: World | GroundTruth | Worlds,
    policies: Sequence[Policy],
    *,
    horizon: int,
    runs: int,
    seed: int,
    runner: Runner | None = None,
    schedule: Schedule = AT_ONCE,
) -> list[Estimate]:
    """One estimate per policy. Frozen policies must have been prepared.

    In a known world the bounds hold the noise of the runs. On a fit they hold its doubt as well,
    and `runs` is rounded up to whole worlds.
    """
    for name, count in (("horizon", horizon), ("runs", runs)):
        if not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"{name} must be a whole number of at least 1, not {count!r}.")
    if isinstance(source, GroundTruth):
        columns = {name for each in policies if isinstance(each, Frozen) for name in each.columns}
        source = source.worlds(seed, sorted(columns))
    repeats = 1 if isinstance(source, World) else RUNS_PER_WORLD
    job = _Job(source, tuple(policies), int(horizon), repeats, seed, schedule)
    results = (runner or Runner()).map("Simulating", _play_world, job, -(-runs // repeats))
    stacked = {name: np.concatenate([each[name] for each in results], 1) for name in results[0]}
    return [
        _estimate(job, policy.name, {name: values[i] for name, values in stacked.items()})
        for i, policy in enumerate(policies)
    ]


def unanswered(policy: str, note: str) -> Estimate:
    return Estimate(policy=policy, method="simulation", basis="model", note=note)


@dataclass(frozen=True)
class _Job:
    source: World | Worlds
    policies: tuple[Policy, ...]
    horizon: int
    repeats: int
    seed: int
    schedule: Schedule

    @property
    def marks(self) -> np.ndarray:
        """The rounds at which totals are noted. The final fifth begins after one of them."""
        return np.unique(-(-np.arange(1, CURVE_POINTS + 1) * self.horizon // CURVE_POINTS))


class _Player:
    """One policy's totals over one run."""

    def __init__(self, job: _Job, policy: Policy, problem: Problem, number: int) -> None:
        self.problem, self.marks = problem, job.marks
        self.agent: Frozen | Run
        if isinstance(policy, Frozen):
            self.agent = policy
        else:
            rng = generator(job.seed, "simulated choices", number)
            self.agent = Run(policy, problem, job.horizon, rng, job.schedule, number + 1)
        self.revenue, self.regret = np.zeros((2, len(self.marks)))
        self.outcomes, self.arms = np.zeros(len(problem.outcomes)), np.zeros(len(problem.arms))
        self.seconds, self.note = 0.0, ""

    def play(self, stretch: Stretch) -> None:
        if self.note:
            return
        try:
            agent = self.agent
            earned = (
                self._learn(agent, stretch)
                if isinstance(agent, Run)
                else self._apply(agent, stretch)
            )
        except Unanswerable as reason:
            self.note = str(reason)
            return
        span = np.searchsorted(self.marks, stretch.rounds.row, side="right")
        self.revenue += np.bincount(span, earned, len(self.marks))
        self.regret += np.bincount(span, stretch.best - earned, len(self.marks))

    def _learn(self, run: Run, stretch: Stretch) -> Floats:
        if not run.kept:  # compiles, off the clock
            run.play(Rounds._make(column[:0] for column in stretch.rounds))
        began = time.thread_time()
        slot = run.play(stretch.rounds).slot
        self.seconds += time.thread_time() - began
        rows = np.arange(len(slot))
        self.outcomes += stretch.probabilities[:, rows, slot].sum(axis=1)
        arms = stretch.batch.offered(len(self.arms))[rows, slot]
        self.arms += np.bincount(arms, minlength=len(self.arms))
        return stretch.revenue[rows, slot]

    def _apply(self, policy: Frozen, stretch: Stretch) -> Floats:
        began = time.thread_time()
        chances = policy.distribution(self.problem, stretch.batch)
        self.seconds += time.thread_time() - began
        self.outcomes += np.einsum("krs,rs->k", stretch.probabilities, chances)
        arms = stretch.batch.offered(len(self.arms)).clip(0)
        self.arms += np.bincount(arms.ravel(), chances.ravel(), len(self.arms))
        return np.einsum("rs,rs->r", stretch.revenue, chances)


def _play_world(job: _Job, number: int) -> Arrays:
    """Each total, by policy and run."""
    world = job.source
    if not isinstance(world, World):
        world = world.draw(generator(job.seed, "simulated world", number))
    runs = [_play_run(job, world, number * job.repeats + i) for i in range(job.repeats)]
    return {name: np.stack([run[name] for run in runs], 1) for name in runs[0]}


def _play_run(job: _Job, world: World, number: int) -> Arrays:
    players = [_Player(job, policy, world.problem, number) for policy in job.policies]
    for stretch in stretches(world, job.horizon, generator(job.seed, "simulated rounds", number)):
        for player in players:
            player.play(stretch)
    totals = ("revenue", "regret", "outcomes", "arms", "seconds", "note")
    return {name: np.array([getattr(player, name) for player in players]) for name in totals}


def _estimate(job: _Job, policy: str, totals: Arrays) -> Estimate:
    horizon, marks, runs = job.horizon, job.marks, len(totals["note"])
    if note := max(totals["note"].tolist()):
        return unanswered(policy, note)
    lowest, highest = limits = job.source.problem.reward_range
    regret_limits = 0.0, (highest - lowest) * horizon
    so_far, regret = totals["revenue"].cumsum(axis=1) / marks, totals["regret"].cumsum(axis=1)
    early = marks[marks <= min(-(-4 * horizon // 5), horizon - 1)]
    late = totals["revenue"][:, len(early) :].sum(axis=1) / (horizon - early.max(initial=0))

    value = RunMean.of(so_far[:, -1], job.repeats, limits)
    values, regrets = (
        RunMean.of(so_far, job.repeats, limits),
        RunMean.of(regret, job.repeats, regret_limits),
    )
    curve = {"round": marks, "value": values.value, "regret": regrets.value}
    curve |= zip(
        ("low", "high", "regret_low", "regret_high"), (*values.ends(), *regrets.ends()), strict=True
    )
    return Estimate(
        policy=policy,
        method="simulation",
        basis="model",
        horizon=horizon,
        value=float(value.value),
        bounds=value.bounds,
        variance=float(value.variance),
        last_stretch=RunMean.of(late, job.repeats, limits).interval,
        regret=RunMean.of(regret[:, -1], job.repeats, regret_limits).interval,
        runs=runs,
        outcome_shares=totals["outcomes"].mean(axis=0) / horizon,
        arm_shares=totals["arms"].mean(axis=0) / horizon,
        curve=pl.DataFrame(curve),
        seconds_per_round=float(np.median(totals["seconds"])) / horizon,
    )
