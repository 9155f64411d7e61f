"""One shuffle: every learner, started afresh on each of several disjoint sets of rows."""

import numpy as np

from replay.arrays import Arrays, Flags
from replay.evaluators.learners.dealing import (
    MOST_RUNS_IN_TIME_ORDER,
    Hand,
    deal_in_time_order,
    deal_shuffled,
)
from replay.evaluators.learners.plan import Plan
from replay.evaluators.learners.tally import (
    LAST_STRETCH,
    SCORE,
    WEIGHT,
    WHOLE_RUN,
    Tally,
    add_to_tally,
    curve_ends,
    empty_tally,
)
from replay.evaluators.learners.terms import DoublyRobust, Replayed, model_sample
from replay.log.batch import Batch
from replay.policies.learner import Learner, Run
from replay.tasks import generator


def play_shuffle(plan: Plan, shuffle: int) -> Arrays:
    """Sums over the runs that reached the horizon. Each array has one entry per learner."""
    rng = generator(plan.seed, "shuffle", shuffle)
    coins = generator(plan.seed, "rejection", shuffle)
    if (share := plan.share_in_time_order) is not None:
        runs = min(plan.runs, MOST_RUNS_IN_TIME_ORDER)
        hands = deal_in_time_order(plan.log, runs, share, rng)
    else:
        context = plan.method == "dr-ns" or any(each.sees_context for each in plan.learners)
        runs, hands = plan.runs, deal_shuffled(plan.log, plan.runs, rng, context)

    arms = len(plan.log.problem.arms)
    tracks = [_Track(plan, learner, shuffle, runs) for learner in plan.learners]
    for hand in hands:
        # Coins are drawn for unused rows too, so that no learner's rows depend on the others'.
        accepted = _accepted(hand.batch, plan.threshold, coins)
        sample = model_sample(hand.batch, arms, coins) if plan.method == "dr-ns" else None
        if waiting := [track for track in tracks if not track.finished[hand.run]]:
            rows = (
                Replayed(hand.batch, accepted)
                if sample is None
                else DoublyRobust(plan, hand.batch, accepted, sample)
            )
            for track in waiting:
                track.play(hand, rows)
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

    def __init__(self, plan: Plan, learner: Learner, shuffle: int, runs: int) -> None:
        self.plan, self.learner, self.first_number = plan, learner, shuffle * runs + 1
        self.rng = generator(plan.seed, "learner", learner.name, shuffle)
        self.total = empty_tally(plan.log.problem, curve_ends(plan.horizon))
        self.alive: dict[int, tuple[Run, Tally]] = {}
        self.finished = np.zeros(runs, bool)
        self.values = np.full((2, runs), np.nan)
        self.rows_read = self.rows_kept = 0

    def play(self, hand: Hand, rows: Replayed | DoublyRobust) -> None:
        run, tally = self.alive.get(hand.run) or self._start(hand.run)
        before = run.kept
        scored, places, read = rows.play(run)
        if hand.elapsed is not None:  # the curve follows the calendar
            scored = scored._replace(round=(hand.elapsed[places] * self.plan.horizon).astype(int))
        add_to_tally(tally, scored)
        self.rows_read += read
        self.rows_kept += run.kept - before
        if run.kept == run.horizon:
            self._finish(hand.run)

    def _start(self, number: int) -> tuple[Run, Tally]:
        plan, problem = self.plan, self.plan.log.problem
        if plan.share_in_time_order is None:
            self.alive.clear()  # the run before this one fell short
        label = self.first_number + number
        run = Run(self.learner, problem, plan.most_rounds, self.rng, plan.schedule, label)
        self.alive[number] = run, empty_tally(problem, self.total.ends)
        return self.alive[number]

    def _finish(self, number: int) -> None:
        _, tally = self.alive.pop(number)
        self.finished[number] = True
        for window in (WHOLE_RUN, LAST_STRETCH):
            sums = tally.groups[window].sum(axis=1)
            self.values[window, number] = sums[SCORE] / (sums[WEIGHT] or np.nan)
        for name in _SUMS:
            getattr(self.total, name)[...] += getattr(tally, name)

    def sums(self) -> Arrays:
        for number in [] if self.plan.share_in_time_order is None else list(self.alive):
            self._finish(number)
        return {name: getattr(self.total, name) for name in _SUMS} | {
            "values": self.values,
            "rows": np.array([self.rows_read, self.rows_kept]),
        }


_SUMS = ("groups", "stretches", "arms", "outcomes", "moments")
