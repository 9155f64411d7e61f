"""Runs policies online in a known environment, or in environments drawn from a fit.

All policies of a run share their contexts and random numbers. A round is scored by the expected
revenue of the chosen arm, which has the mean of the drawn revenue and less noise.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from replay.arrays import Arrays, Floats
from replay.errors import InputError, Unanswerable
from replay.inference.estimate import Estimate
from replay.log.problem import Problem
from replay.policies.contract import Frozen
from replay.policies.learner import AT_ONCE, Run, Schedule
from replay.policies.specs import Policy
from replay.runtime.tasks import Runner, generator, one_blas_thread
from replay.simulation.environment import Environment
from replay.simulation.guides import ENVIRONMENTS, Guide, guides_for
from replay.simulation.posterior import EnvironmentPosterior
from replay.simulation.rounds import Chunk, draw_chunks
from replay.simulation.run_means import RunMean
from replay.simulation.truth import GroundTruth

CURVE_POINTS = 60
# Two runs in each drawn environment tell posterior variance from Monte Carlo variance.
RUNS_PER_ENVIRONMENT = 2
# A longer run works out these from evenly spaced rounds.
_ROUNDS_FOR_SHARES, _FROZEN_CELLS = 20_000, 4_000_000


def simulate_policies(
    source: Environment | GroundTruth | EnvironmentPosterior,
    policies: Sequence[Policy],
    *,
    horizon: int,
    runs: int,
    seed: int,
    runner: Runner | None = None,
    schedule: Schedule = AT_ONCE,
    repeats: int = RUNS_PER_ENVIRONMENT,
    guided: bool = False,
) -> list[Estimate]:
    """One estimate per policy. Frozen policies must have been prepared.

    The bounds hold Monte Carlo variance. On a fit they hold posterior variance as well,
    and `runs` is rounded up to whole environments of `repeats` runs. If those are few, `guided`
    takes most of that variance from many more that are not played.
    """
    for name, count in (("horizon", horizon), ("runs", runs)):
        if not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"{name} must be a whole number of at least 1, not {count!r}.")
    if isinstance(source, GroundTruth):
        columns = {name for each in policies if isinstance(each, Frozen) for name in each.columns}
        source = source.environments(seed, sorted(columns))
    repeats = 1 if isinstance(source, Environment) else repeats
    job = _Job(source, tuple(policies), int(horizon), repeats, seed, schedule)
    results = (runner or Runner()).map("Simulating", _play_environment, job, -(-runs // repeats))
    stacked = {name: np.concatenate([each[name] for each in results], 1) for name in results[0]}
    guides: Sequence[Guide | None] = [None] * len(policies)
    if guided and isinstance(source, EnvironmentPosterior):
        with one_blas_thread():
            drawn = map(job.environment, range(max(ENVIRONMENTS, len(results))))
            guides = guides_for(policies, drawn, source.problem, source.pool)
    return [
        _estimate(job, policy.name, {name: each[i] for name, each in stacked.items()}, guides[i])
        for i, policy in enumerate(policies)
    ]


def unanswered(policy: str, note: str) -> Estimate:
    return Estimate(policy=policy, method="simulation", basis="model", note=note)


@dataclass(frozen=True)
class _Job:
    source: Environment | EnvironmentPosterior
    policies: tuple[Policy, ...]
    horizon: int
    repeats: int
    seed: int
    schedule: Schedule

    def environment(self, number: int) -> Environment:
        if isinstance(self.source, Environment):
            return self.source
        return self.source.draw(generator(self.seed, "simulated environment", number))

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
        self.stride = -(-job.horizon // _ROUNDS_FOR_SHARES)

    def play(self, chunk: Chunk) -> None:
        if self.note:
            return
        try:
            agent = self.agent
            earned, best = (
                self._learn(agent, chunk) if isinstance(agent, Run) else self._apply(agent, chunk)
            )
        except Unanswerable as reason:
            self.note = str(reason)
            return
        ends = (self.marks - chunk.row[0]).clip(0, len(earned))
        spans = np.flatnonzero(np.diff(ends, prepend=0))
        starts = np.append(0, ends[spans[:-1]])
        self.revenue[spans] += np.add.reduceat(earned, starts)
        self.regret[spans] += np.add.reduceat(best - earned, starts)

    def _learn(self, run: Run, chunk: Chunk) -> tuple[Floats, Floats]:
        rounds = chunk.rounds
        if not run.kept:  # compiles, off the clock
            run.play(rounds.take(slice(0)))
        began = time.thread_time()
        slot = run.play(rounds).slot
        self.seconds += time.thread_time() - began
        shown = chunk.every(self.stride).showing(slot[:: self.stride])
        self.outcomes += shown.probabilities.mean(axis=(1, 2)) * len(slot)
        cells, candidates = chunk.first_cells + slot, chunk.batch.candidates
        arms = candidates.take(cells) if candidates.size else slot
        self.arms += np.bincount(arms, minlength=len(self.arms))
        return chunk.revenue.take(cells), chunk.best

    def _apply(self, policy: Frozen, chunk: Chunk) -> tuple[Floats, Floats]:
        """Its rounds are all alike, so in a long run with many arms one stands for several."""
        rounds, slots = chunk.batch.offered(len(self.arms)).shape
        stride = min(-(-int(self.marks[-1]) * slots // _FROZEN_CELLS), rounds)
        some = chunk.every(stride)
        stands_for = np.arange(rounds) // stride
        began = time.thread_time()
        chances = policy.distribution(self.problem, some.batch)
        self.seconds += (time.thread_time() - began) * rounds / len(chances)
        in_all = chances * np.bincount(stands_for)[:, None]
        fewer = max(self.stride // stride, 1)
        counted = np.einsum("krs,rs->k", some.every(fewer).probabilities, in_all[::fewer])
        self.outcomes += counted * rounds / counted.sum()
        arms = some.batch.offered(len(self.arms)).clip(0)
        self.arms += np.bincount(arms.ravel(), in_all.ravel(), len(self.arms))
        return np.einsum("rs,rs->r", some.revenue, chances)[stands_for], some.best[stands_for]


def _play_environment(job: _Job, number: int) -> Arrays:
    """Each total, by policy and run."""
    environment = job.environment(number)
    runs = [_play_run(job, environment, number * job.repeats + i) for i in range(job.repeats)]
    return {name: np.stack([run[name] for run in runs], 1) for name in runs[0]}


def _play_run(job: _Job, environment: Environment, number: int) -> Arrays:
    players = [_Player(job, policy, environment.problem, number) for policy in job.policies]
    for chunk in draw_chunks(
        environment, job.horizon, generator(job.seed, "simulated rounds", number)
    ):
        for player in players:
            player.play(chunk)
    totals = ("revenue", "regret", "outcomes", "arms", "seconds", "note")
    return {name: np.array([getattr(player, name) for player in players]) for name in totals}


def _estimate(job: _Job, policy: str, totals: Arrays, guide: Guide | None) -> Estimate:
    horizon, marks, runs = job.horizon, job.marks, len(totals["note"])
    if note := max(totals["note"].tolist()):
        return unanswered(policy, note)
    lowest, highest = limits = job.source.problem.reward_range
    regret_limits = 0.0, (highest - lowest) * horizon
    so_far, regret = totals["revenue"].cumsum(axis=1) / marks, totals["regret"].cumsum(axis=1)
    early = marks[marks <= min(-(-4 * horizon // 5), horizon - 1)]
    late = totals["revenue"][:, len(early) :].sum(axis=1) / (horizon - early.max(initial=0))

    def mean(values: Floats) -> RunMean:
        if guide is None:
            return RunMean.of(values, job.repeats, limits, not isinstance(job.source, Environment))
        return RunMean.guided(values, guide_for(values), job.repeats, limits)

    def guide_for(values: Floats) -> Floats:
        assert guide is not None
        return guide.like(values.reshape(-1, job.repeats, *values.shape[1:]).mean(axis=1))

    def mean_regret(at: int | slice) -> RunMean:
        if guide is None:
            drawn = not isinstance(job.source, Environment)
            return RunMean.of(regret[:, at], job.repeats, regret_limits, drawn)
        behind = (guide.best[:, None] - guide_for(so_far)) * marks
        return RunMean.guided(regret[:, at], behind[:, at], job.repeats, regret_limits)

    value, values, regrets = mean(so_far[:, -1]), mean(so_far), mean_regret(slice(None))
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
        last_fifth=mean(late).interval,
        regret=mean_regret(-1).interval,
        runs=runs,
        outcome_shares=totals["outcomes"].mean(axis=0) / horizon,
        arm_shares=totals["arms"].mean(axis=0) / horizon,
        curve=pl.DataFrame(curve),
        seconds_per_round=float(np.median(totals["seconds"])) / horizon,
    )
