"""One shuffle: every learner, started afresh on each of several disjoint sets of rows."""

import numpy as np

from replay.arrays import Arrays, Flags
from replay.estimators.replay.partitions import (
    MOST_RUNS_IN_TIME_ORDER,
    Partition,
    crossed,
    partition_in_time_order,
    partition_shuffled,
)
from replay.estimators.replay.setup import ReplaySetup
from replay.estimators.replay.terms import DoublyRobust, Replayed, model_sample
from replay.estimators.replay.totals import (
    LAST_FIFTH,
    SCORE,
    WEIGHT,
    WHOLE_RUN,
    RunTotals,
    add_to_totals,
    curve_ends,
    empty_totals,
)
from replay.log.batch import Batch
from replay.policies.learner import Learner, Run
from replay.runtime.tasks import generator


def play_shuffle(setup: ReplaySetup, shuffle: int) -> Arrays:
    """Sums over the runs that reached the horizon. Each array has one entry per learner."""
    rng = generator(setup.seed, "shuffle", shuffle)
    coins = generator(setup.seed, "rejection", shuffle)
    together = 2 if setup.crossed else 1  # runs that go through the same rows
    if (share := setup.share_in_time_order) is not None:
        runs = min(setup.runs, MOST_RUNS_IN_TIME_ORDER)
        partitions = partition_in_time_order(setup.log, runs // together, share * together, rng)
    else:
        context = setup.method == "dr-ns" or any(each.sees_context for each in setup.learners)
        runs, partitions = (
            setup.runs,
            partition_shuffled(setup.log, setup.runs // together, rng, context),
        )
    if setup.crossed and setup.log.users:
        partitions = crossed(partitions, setup.log.users.shares, rng)

    arms = len(setup.log.problem.arms)
    tracks = [_Track(setup, learner, shuffle, runs) for learner in setup.learners]
    for partition in partitions:
        # Coins are drawn for unused rows too, so that no learner's rows depend on the others'.
        accepted = _accepted(partition.batch, setup.threshold, coins)
        sample = model_sample(partition.batch, arms, coins) if setup.method == "dr-ns" else None
        if waiting := [track for track in tracks if not track.finished[partition.run]]:
            rows = (
                Replayed(partition.batch, accepted, partition.teaches)
                if sample is None
                else DoublyRobust(setup, partition.batch, accepted, sample, partition.teaches)
            )
            for track in waiting:
                track.play(partition, rows)
    sums = [track.sums() for track in tracks]
    return {name: np.stack([each[name] for each in sums]) for name in sums[0]}


def _accepted(batch: Batch, threshold: float, coins: np.random.Generator) -> Flags | None:
    """The rows that are kept if the learner agrees with them, or None for all."""
    limit = batch.propensity / batch.weight
    if limit.max() <= threshold:
        return None
    return coins.random(len(batch)) * limit < threshold


class _Track:
    """One learner's runs in one shuffle.

    Whether a run reaches the horizon does not depend on what it earns, so short runs are left out.
    """

    def __init__(self, setup: ReplaySetup, learner: Learner, shuffle: int, runs: int) -> None:
        self.setup, self.learner, self.first_number = setup, learner, shuffle * runs + 1
        self.rng = generator(setup.seed, "learner", learner.name, shuffle)
        self.total = empty_totals(setup.log.problem, curve_ends(setup.horizon))
        self.alive: dict[int, tuple[Run, RunTotals]] = {}
        self.finished = np.zeros(runs, bool)
        self.values = np.full((2, runs), np.nan)
        self.rows_read = self.rows_kept = 0

    def play(self, partition: Partition, rows: Replayed | DoublyRobust) -> None:
        run, totals = self.alive.get(partition.run) or self._start(partition.run)
        before = run.kept
        scored, places, read = rows.play(run)
        if partition.elapsed is not None:  # the curve follows the calendar
            scored = scored._replace(
                round=(partition.elapsed[places] * self.setup.horizon).astype(int)
            )
        add_to_totals(totals, scored)
        self.rows_read += read if partition.teaches is None else partition.teaches[:read].sum()
        self.rows_kept += run.kept - before
        if run.kept == run.horizon:
            self._finish(partition.run)

    def _start(self, number: int) -> tuple[Run, RunTotals]:
        setup, problem = self.setup, self.setup.log.problem
        if setup.share_in_time_order is None:
            # Those on earlier rows fell short.
            partner = number ^ 1 if setup.crossed else None
            self.alive = {each: run for each, run in self.alive.items() if each == partner}
        label = self.first_number + number
        run = Run(self.learner, problem, setup.most_rounds, self.rng, setup.schedule, label)
        self.alive[number] = run, empty_totals(problem, self.total.ends)
        return self.alive[number]

    def _finish(self, number: int) -> None:
        _, totals = self.alive.pop(number)
        self.finished[number] = True
        for window in (WHOLE_RUN, LAST_FIFTH):
            sums = totals.groups[window].sum(axis=1)
            self.values[window, number] = sums[SCORE] / (sums[WEIGHT] or np.nan)
        for name in _SUMS:
            getattr(self.total, name)[...] += getattr(totals, name)

    def sums(self) -> Arrays:
        for number in [] if self.setup.share_in_time_order is None else list(self.alive):
            self._finish(number)
        return {name: getattr(self.total, name) for name in _SUMS} | {
            "values": self.values,
            "rows": np.array([self.rows_read, self.rows_kept]),
        }


_SUMS = ("groups", "spans", "arms", "outcomes", "moments")
