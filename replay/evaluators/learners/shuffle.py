"""One shuffle: every learner, started afresh on each of several disjoint sets of rows."""

import numpy as np

from replay.arrays import Arrays, Flags, Floats
from replay.evaluators.learners.dealing import (
    MOST_RUNS_IN_TIME_ORDER,
    deal_in_time_order,
    deal_shuffled,
)
from replay.evaluators.learners.plan import Plan
from replay.evaluators.learners.tally import (
    LAST_STRETCH,
    SCORE,
    WEIGHT,
    WHOLE_RUN,
    Scored,
    Tally,
    add_to_tally,
    curve_ends,
    empty_tally,
)
from replay.log.batch import Batch
from replay.policies.contract import NO_SLOT
from replay.policies.learner import Learner, Run, logged_rounds
from replay.tasks import generator


def play_shuffle(plan: Plan, shuffle: int) -> Arrays:
    """Sums over the runs that reached the horizon. Each array has one entry per learner."""
    rng = generator(plan.seed, "shuffle", shuffle)
    coins = generator(plan.seed, "rejection", shuffle)
    if plan.in_time_order:
        runs = min(plan.runs, MOST_RUNS_IN_TIME_ORDER)
        dealt = deal_in_time_order(plan.log, plan.runs, rng)
    else:
        context = plan.method == "dr-ns" or any(each.sees_context for each in plan.learners)
        runs, dealt = plan.runs, deal_shuffled(plan.log, plan.runs, rng, context)

    tracks = [_Track(plan, learner, shuffle, runs) for learner in plan.learners]
    for number, batch in dealt:
        waiting = [track for track in tracks if not track.finished[number]]
        # Coins are drawn for unused rows too, so that no learner's rows depend on the others'.
        accepted = _accepted(batch, plan.threshold, coins)
        offered, predicted = len(batch), None
        if waiting and plan.method == "dr-ns":
            predicted = plan.reward_model.expected_revenue(batch)
        elif waiting and accepted is not None:
            batch = batch.take(accepted)
        for track in waiting:
            track.play(number, batch, accepted, offered, predicted)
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

    def play(
        self,
        number: int,
        batch: Batch,
        accepted: Flags | None,
        offered: int,
        predicted: Floats | None,
    ) -> None:
        run, tally = self.alive.get(number) or self._start(number)
        before = run.kept
        if predicted is None:
            scored, read = _replayed(run, batch)
            if accepted is not None:  # count the rejected rows among those read
                ended = run.kept == run.horizon
                read = int(np.flatnonzero(accepted)[read - 1]) + 1 if ended else offered
        else:
            scored, read = _doubly_robust(run, batch, accepted, predicted)
        add_to_tally(tally, scored)
        self.rows_read += read
        self.rows_kept += run.kept - before
        if run.kept == run.horizon:
            self._finish(number)

    def _start(self, number: int) -> tuple[Run, Tally]:
        plan, problem = self.plan, self.plan.log.problem
        if not plan.in_time_order:
            self.alive.clear()  # the run before this one fell short
        label = self.first_number + number
        run = Run(self.learner, problem, plan.horizon, self.rng, plan.schedule, label)
        self.alive[number] = run, empty_tally(problem, self.total.ends)
        return self.alive[number]

    def _finish(self, number: int) -> None:
        _, tally = self.alive.pop(number)
        self.finished[number] = True
        for window in (WHOLE_RUN, LAST_STRETCH):
            sums = tally.groups[window].sum(axis=1)
            self.values[window, number] = sums[SCORE] / sums[WEIGHT]
        for name in _SUMS:
            getattr(self.total, name)[...] += getattr(tally, name)

    def sums(self) -> Arrays:
        return {name: getattr(self.total, name) for name in _SUMS} | {
            "values": self.values,
            "rows": np.array([self.rows_read, self.rows_kept]),
        }


_SUMS = ("groups", "stretches", "arms", "outcomes", "moments")


def _replayed(run: Run, batch: Batch) -> tuple[Scored, int]:
    before = run.kept
    played = run.play(logged_rounds(batch))
    kept, ones = played.kept, np.ones(len(played.kept))
    rounds = np.arange(before, run.kept)
    arm, outcome = batch.arm[kept], batch.outcome[kept]
    scored = Scored(batch.row[kept], rounds, batch.reward[kept], ones, ones, arm, outcome)
    return scored, len(played.slot)


def _doubly_robust(
    run: Run, batch: Batch, accepted: Flags | None, predicted: Floats
) -> tuple[Scored, int]:
    """Every row scores the learner as it stands, whether or not it is kept (Dudik et al. 2012)."""
    before, rounds = run.kept, logged_rounds(batch)
    if accepted is not None:
        rounds = rounds._replace(known=np.where(accepted, rounds.known, np.int32(NO_SLOT)))
    played = run.play(rounds, complete=True)
    read = np.arange(len(played.slot))
    batch, guess = batch.take(read), predicted[read, played.slot]
    importance = (played.slot == batch.slot) / batch.propensity
    score = guess + importance * (batch.reward - guess)
    kept_before, mass = before + np.searchsorted(played.kept, read), importance * batch.weight
    scored = Scored(batch.row, kept_before, score, batch.weight, mass, batch.arm, batch.outcome)
    return scored, len(read)
