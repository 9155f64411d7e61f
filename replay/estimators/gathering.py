"""One pass over the log that fills the sums of every policy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from replay.arrays import Arrays, Floats, Integers
from replay.diagnostics.health import arm_totals
from replay.errors import InputError, Unanswerable
from replay.estimators.method import Method
from replay.inference.breakdown import Breakdown
from replay.inference.shrunk_sums import ShrunkSums
from replay.inference.sums import WeightedSums
from replay.log.batch import Batch, pieces
from replay.log.log import Log
from replay.log.problem import Problem
from replay.log.row_store import WHOLE, Stretch
from replay.log.splitting import lottery
from replay.model.reward import RewardModel
from replay.policies.contract import Frozen
from replay.policies.frozen.deterministic import Deterministic
from replay.policies.frozen.uniform import Uniform
from replay.policies.trained.boosted import HighestRevenue
from replay.policies.trainer import Exploring, highest

Terms = tuple[Floats, Floats | None, Floats | None]
_CELLS = 2**20  # rows by slots
# On a long log with many arms, the model's mean over the arms is taken from a few in each row.
# That has no bias, and its noise, which is slight beside that of rewards, is in the interval.
_MANY_SLOTS, _MANY_CELLS, _DRAWN_SLOTS = 128, 100_000_000, 4


class Gathered(Protocol):
    def arrays(self) -> Arrays: ...

    def absorb(self, arrays: Arrays) -> None: ...


@dataclass(eq=False)
class Progress:
    """What one policy has gathered from the rows so far."""

    policy: Frozen
    sums: WeightedSums
    # What the policy shows, by arm. Kept only where weights cannot tell: without propensities.
    shown: Floats | None
    refusal: str | None = None
    model_refusal: str | None = None  # why only the methods that use the model have no answer
    gap: float | None = None  # as from `weight_gap`, where that was found in another way

    def arrays(self) -> Arrays:
        """For `absorb`, in another task."""
        refusals = np.array([self.refusal or "", self.model_refusal or ""])
        shown = np.zeros(0) if self.shown is None else self.shown
        return self.sums.arrays() | {"refusals": refusals, "shown": shown}

    def absorb(self, arrays: Arrays) -> None:
        self.sums.absorb(arrays)
        self.refusal = self.refusal or str(arrays["refusals"][0]) or None
        self.model_refusal = self.model_refusal or str(arrays["refusals"][1]) or None
        if self.shown is not None:
            self.shown += arrays["shown"]


def packed(progresses: Iterable[Gathered]) -> Arrays:
    """As a task's result."""
    numbered = enumerate(progresses)
    return {f"{i}.{name}": array for i, each in numbered for name, array in each.arrays().items()}


def absorb(progresses: Sequence[Gathered], results: Sequence[Arrays]) -> None:
    """Add what tasks have `packed`."""
    for arrays in results:
        parts: list[Arrays] = [{} for _ in progresses]
        for key, array in arrays.items():
            place, _, name = key.partition(".")
            parts[int(place)][name] = array
        for progress, part in zip(progresses, parts, strict=True):
            progress.absorb(part)


def started(
    log: Log, policy: Frozen, methods: Sequence[Method], breakdowns: Sequence[Breakdown]
) -> Progress:
    tamed = {each.name: ShrunkSums(each.taming) for each in methods if each.taming}
    sums = WeightedSums(log.problem, tamed, sum(len(each.levels) for each in breakdowns))
    shown = np.zeros(len(log.problem.arms)) if log.propensity_kind == "none" else None
    return Progress(policy, sums, shown)


def levels_of(batch: Batch, breakdowns: Sequence[Breakdown]) -> Integers:
    """Breakdowns by rows, with the levels of all numbered in one run."""
    starts = np.cumsum([0, *(len(each.levels) for each in breakdowns)])
    levels = [start + each.level_of(batch) for start, each in zip(starts, breakdowns, strict=False)]
    return np.array(levels, np.intp).reshape(len(breakdowns), len(batch))


def gather(
    log: Log,
    policies: Sequence[Frozen],
    methods: Sequence[Method],
    model: RewardModel | None,
    breakdowns: Sequence[Breakdown] = (),
    stretch: Stretch = WHOLE,
) -> list[Progress]:
    problem = log.problem
    # Without propensities, each arm's share of its offers stands in, for the interval alone.
    shares = arm_totals(log).shares if log.propensity_kind == "none" else None
    progresses = [started(log, policy, methods, breakdowns) for policy in policies]
    readers = [*policies, *breakdowns, model]
    columns = list(dict.fromkeys(name for each in readers for name in getattr(each, "columns", ())))
    for batch in log.batches(columns, stretch):
        slots = batch.slots(len(problem.arms))
        sparing = slots >= _MANY_SLOTS and len(log) * slots > _MANY_CELLS
        if shares is not None:
            batch = replace(batch, propensity=shares[batch.arm])
        dense, whole = [], _Predicted(problem, batch, model, breakdowns, sparing)
        for progress in progresses:
            if model and not progress.model_refusal and _weighs_every_slot(progress, whole):
                dense.append(progress)
            else:
                _add(progress, whole, [_checked_terms(progress, whole)])
        parts: list[list[Terms | None]] = []
        for piece in pieces(problem, batch, cells=_CELLS) if dense else ():
            rows = _Predicted(problem, piece, model, breakdowns, sparing)
            parts.append([_checked_terms(progress, rows) for progress in dense])
        for progress, terms in zip(dense, zip(*parts, strict=True), strict=False):
            _add(progress, whole, terms)
    return progresses


@dataclass(frozen=True, eq=False)
class _Predicted:
    problem: Problem
    batch: Batch
    model: RewardModel | None
    breakdowns: Sequence[Breakdown]
    sparing: bool  # whether the model is asked about as few slots as will do

    @cached_property
    def levels(self) -> Integers:
        return levels_of(self.batch, self.breakdowns)

    @cached_property
    def at_random(self) -> tuple[Floats, Floats]:
        """Under uniform choice: the logged arm's probability, and the model's revenue."""
        if self.sparing:
            count = self.batch.offer_sizes(len(self.problem.arms))
            spaced = lottery(self.batch.row, 1)[:, None] + np.arange(_DRAWN_SLOTS)
            slots = (spaced * count[:, None] / _DRAWN_SLOTS).astype(np.intp)
            return 1 / count, self._asked(slots) @ np.full(_DRAWN_SLOTS, 1 / _DRAWN_SLOTS)
        if not self.batch.candidates.shape[1]:
            chances = np.full(len(self.problem.arms), 1 / len(self.problem.arms))
            return np.full(len(self.batch), chances[0]), np.einsum("rs,s->r", self.revenue, chances)
        eligible = self.batch.candidates >= 0
        count = eligible.sum(axis=1)
        return 1 / count, self.revenue.sum(axis=1, where=eligible) / count

    @cached_property
    def revenue(self) -> Floats:
        """The model's revenue for every slot, which the policies share."""
        assert self.model is not None
        return self.model.expected_revenue(self.batch)

    @cached_property
    def logged(self) -> Floats:
        return self.at(self.batch.slot)

    def at(self, slot: Integers) -> Floats:
        """The model's revenue for one slot of each row."""
        if self.sparing:
            return self._asked(slot[:, None])[:, 0]
        return self.revenue[np.arange(len(slot)), slot]

    def _asked(self, slots: Integers) -> Floats:
        assert self.model is not None
        arms = np.take_along_axis(self.batch.offered(len(self.problem.arms)), slots, axis=1)
        return self.model.expected_revenue(replace(self.batch.in_slots(slots), candidates=arms))


def _weighs_every_slot(progress: Progress, rows: _Predicted) -> bool:
    """Whether its terms take an array of rows by slots, so that rows must come a few at a time."""
    spared = rows.sparing and isinstance(progress.policy, Uniform) and progress.shown is None
    return not (spared or isinstance(progress.policy, Deterministic))


def _add(progress: Progress, rows: _Predicted, parts: Sequence[Any]) -> None:
    """`parts` are the terms of the rows, piece by piece."""
    if progress.refusal:
        return
    probability, q, d = (
        None if each[-1] is None else np.concatenate(each) for each in zip(*parts, strict=True)
    )
    assert probability is not None
    progress.sums.add(rows.batch, w := probability / rows.batch.propensity, q, d)
    progress.sums.add_levels(rows.batch, rows.levels, w, q, d)


def _checked_terms(progress: Progress, rows: _Predicted) -> Terms | None:
    if progress.refusal:
        return None
    policy, batch = progress.policy, rows.batch
    try:
        probability, q, d = _terms(progress, rows)
    except Unanswerable as reason:
        progress.refusal = str(reason)
        return None
    if not (sound := (probability >= 0) & (probability <= 1 + 1e-6)).all():
        i = sound.argmin()
        raise InputError(
            f"Policy '{policy.name}', row {batch.row[i] + 1}: {probability[i]} is no probability."
        )
    if d is not None and not (finite := np.isfinite(d)).all():
        row = batch.row[finite.argmin()] + 1
        raise InputError(f"The reward model's prediction for row {row} is not a finite number.")
    return probability, q, d


def _terms(progress: Progress, rows: _Predicted) -> Terms:
    """The logged arm's probability, and the model's revenue for that arm and for the policy's."""
    policy, problem, batch = progress.policy, rows.problem, rows.batch
    if rows.model is None or progress.model_refusal:
        return policy.logged_probability(problem, batch), None, None

    if isinstance(policy, Deterministic):
        chosen = policy.choices(problem, batch)
        _note_shown(progress, batch, chosen[:, None], np.ones((1, 1)))
        # The model is asked about one arm per row. Where that is not the logged one, w is 0.
        revenue = rows.model.expected_revenue(batch.offering(chosen))[:, 0]
        return (chosen == batch.arm).astype(np.float64), revenue, revenue

    if isinstance(policy, Uniform) and progress.shown is None:
        chance, mean = rows.at_random
        return chance, rows.logged, mean

    if isinstance(policy, Exploring) and progress.shown is None:
        chooser, explore = policy.chooser, policy.explore
        known = (
            isinstance(chooser, HighestRevenue)
            and chooser.model is rows.model
            and not chooser.penalty.any()
        )
        best = highest(rows.revenue, batch) if known else chooser.best_slots(batch)
        chance, mean = rows.at_random
        return (
            (1 - explore) * (best == batch.slot) + explore * chance,
            rows.logged,
            (1 - explore) * rows.at(best) + explore * mean,
        )
    try:
        distribution = policy.distribution(problem, batch)
    except Unanswerable as reason:
        progress.model_refusal = str(reason)
        return _terms(progress, rows)
    _note_shown(progress, batch, batch.offered(len(problem.arms)), distribution)
    logged = np.arange(len(batch)), batch.slot
    revenue = rows.revenue
    return distribution[logged], revenue[logged], np.einsum("ij,ij->i", distribution, revenue)


def _note_shown(progress: Progress, batch: Batch, arms: Integers, probabilities: Floats) -> None:
    if progress.shown is not None:
        mass = probabilities * batch.weight[:, None]
        progress.shown += np.bincount(
            np.maximum(arms, 0).ravel(), mass.ravel(), len(progress.shown)
        )
