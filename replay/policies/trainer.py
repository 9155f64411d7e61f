"""What a trained policy is: a `Trainer` makes a `Chooser` from rows, and `Exploring` plays it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from replay.arrays import Flags, Floats, Integers
from replay.errors import Unanswerable
from replay.log.batch import BY_SLOT, Batch
from replay.log.encoding import Encoding
from replay.log.log import Log
from replay.log.problem import Problem
from replay.model.boosting import BoostedModel, fit_boosted, source_columns
from replay.model.confounding import weights_matter
from replay.model.reward import logged_revenue
from replay.policies.contract import Frozen
from replay.policies.frozen.uniform import Uniform
from replay.policies.guardrails import Forecasts, Guardrail
from replay.policies.ranking.filling import Filling
from replay.runtime.tasks import generator

EXPLORE = 0.05
# A longer log is trained on a random sample of this many rows, or of this many encoded values.
MOST_ROWS, MOST_CELLS = 1_000_000, 2**26
_SAMPLE_CELLS = 100_000  # rows by slots


@dataclass(frozen=True)
class Aims:
    """What every trained policy is to be."""

    explore: float = EXPLORE
    guardrails: Sequence[Guardrail] = ()
    baseline: Frozen | None = None  # prepared; None for the logging policy
    scored_rows: int = 0  # on which it must be shown to stay within the guardrails
    ranks: bool = False  # whether it fills a display with distinct arms


@dataclass(frozen=True, eq=False)
class TrainingSet:
    problem: Problem
    encoding: Encoding | None
    rows: Batch  # in time order if that is known, and otherwise shuffled
    seed: int
    aims: Aims

    @staticmethod
    def of(log: Log, seed: int, aims: Aims | None = None) -> "TrainingSet":
        aims = aims or Aims()
        columns = [*source_columns(log.encoding), *(aims.baseline.columns if aims.baseline else ())]
        rows = log.sample_in_order(training_rows(log), generator(seed, "training rows"), columns)
        return TrainingSet(log.problem, log.encoding, rows, seed, aims)

    @cached_property
    def model(self) -> BoostedModel:
        """One reward model, which every trainer shares."""
        return fit_boosted(self.problem, self.encoding, self.rows, self.seed)

    @cached_property
    def predicted(self) -> Floats:
        """The model's revenue for each row's logged arm."""
        return logged_revenue(self.model, self.rows)

    @cached_property
    def confounded(self) -> bool:
        """Whether the logger knew something about rewards that the context does not hold."""
        return weights_matter(self.rows, self.predicted)

    @cached_property
    def sample(self) -> Batch:
        """Enough rows for means of the model, which have far less noise than those of rewards."""
        most = max(_SAMPLE_CELLS // self.rows.slots(len(self.problem.arms)), 200)
        return self.rows.take(generator(self.seed, "sample").permutation(len(self.rows))[:most])

    @cached_property
    def forecasts(self) -> Forecasts:
        sample, aims, rows = self.sample, self.aims, self.rows
        share, chances = sample.weight / sample.weight.sum(), self.model.probabilities(sample)

        def rates(policy: Frozen) -> Floats:
            return np.einsum(
                "r,rs,rsk->k", share, policy.distribution(self.problem, sample), chances
            )

        baseline = share @ chances[np.arange(len(sample)), sample.slot]
        with suppress(Unanswerable):  # it may know only the logged arm's probability
            baseline = rates(aims.baseline) if aims.baseline else baseline
        choices = rows.offer_sizes(len(self.problem.arms))
        matching = (aims.scored_rows or len(rows)) / np.mean(
            np.nan_to_num(rows.propensity, nan=1) ** -2.0 / choices
        )
        revenue = self.model.expected_revenue(sample)
        return Forecasts(
            aims.guardrails,
            revenue,
            chances,
            share,
            rates(Uniform()),
            baseline,
            aims.explore,
            matching,
        )

    @cached_property
    def penalty(self) -> Floats:
        """What each outcome is charged, on top of its revenue, to respect the guardrails."""
        if not self.aims.guardrails:
            return np.zeros(len(self.problem.outcomes))
        known = self.forecasts
        cells = known.chances.reshape(-1, len(self.problem.outcomes))  # one product, not one a row
        return known.penalty(
            lambda each: highest(
                known.revenue - (cells @ each).reshape(known.revenue.shape), self.sample
            )
        )


def penalised(problem: Problem, rows: Batch, penalty: Floats) -> tuple[Problem, Batch]:
    if not penalty.any():
        return problem, rows
    revenue, (lowest, highest) = problem.revenue - penalty, problem.reward_range
    ends = min(lowest, revenue.min()), max(highest, revenue.max())
    rows = replace(rows, reward=rows.reward - penalty[rows.outcome])
    return replace(problem, revenue=revenue, reward_range=ends), rows


def training_rows(log: Log) -> int:
    row = next(log.batches()).take(slice(1))
    width = 1 + sum(getattr(row, name).size for name in ("context", "candidates", *BY_SLOT))
    return min(len(log), MOST_ROWS, MOST_CELLS // width)


class Chooser(Protocol):
    @property
    def columns(self) -> tuple[str, ...]:
        """Of the source, which it reads from `Batch.table`."""

    def best_slots(self, batch: Batch) -> Integers:
        """Its choice in each row, which depends on that row alone."""

    def describe(self) -> list[str]: ...


def highest(scores: Floats, batch: Batch) -> Integers:
    """The eligible slot with the highest score. A tie goes to the first of the log's arms."""
    if not batch.candidates.shape[1]:
        return scores.argmax(axis=1)
    scores = np.where(batch.candidates >= 0, scores, -np.inf)
    tied = (scores == scores.max(axis=1, keepdims=True)) & (batch.candidates >= 0)
    return np.where(tied, batch.candidates, np.iinfo(np.int32).max).argmin(axis=1)


class Trainer(Frozen, ABC):
    """A policy that is made from a log. On that same log it is scored block by block."""

    @abstractmethod
    def train(self, training: TrainingSet) -> Chooser:
        """Raises Unanswerable if it cannot take these rows."""

    def trained(self, training: TrainingSet) -> Frozen:
        """As it is played, with its random choices."""
        chooser, aims, encoding = self.train(training), training.aims, training.encoding
        if (rows := training.rows).candidates.shape[1] and not (
            ranks_new_arms(chooser, training.problem) and not aims.ranks
        ):
            offers = np.bincount(
                rows.candidates[rows.candidates >= 0], None, len(training.problem.arms)
            )
            chooser = chooser if offers.all() else _KnownArms(chooser, offers > 0)
        if aims.ranks and encoding:
            return Filling(self.name, chooser, aims.explore, encoding, len(encoding.positions))
        return Exploring(self.name, chooser, aims.explore)

    def prepared(self, log: Log, seed: int) -> Frozen:
        return self.trained(TrainingSet.of(log, seed, Aims(ranks=log.ranks)))

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        raise Unanswerable("It needs a log to be trained on.")


def ranks_new_arms(chooser: Chooser, problem: Problem) -> bool:
    """Whether a request says all that the chooser needs to know of an arm that it has not met."""
    costs = problem.pricing and problem.pricing.by_arm.any()
    able = hasattr(type(chooser), "with_new_arm")
    return able and problem.slots_differ and not (problem.features.shared or costs)


@dataclass(frozen=True, eq=False)
class _KnownArms:
    """Passes over the arms that its training rows never offered, as it would once it is served."""

    chooser: Chooser
    known: Flags

    @property
    def columns(self) -> tuple[str, ...]:
        return self.chooser.columns

    def best_slots(self, batch: Batch) -> Integers:
        offered = batch.candidates
        asked, order = batch.narrowed(offered, (offered >= 0) & self.known[offered])
        return order[np.arange(len(batch)), self.chooser.best_slots(asked)]

    def describe(self) -> list[str]:
        return self.chooser.describe()


class Exploring(Frozen):
    """The chooser's arm or, with probability `explore`, any eligible one."""

    def __init__(self, name: str, chooser: Chooser, explore: float) -> None:
        self.name, self.chooser, self.explore = name, chooser, explore
        self.columns = chooser.columns

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        eligible = batch.offered(len(problem.arms)) >= 0
        return explored(self.chooser.best_slots(batch), eligible, self.explore)


def explored(best: Integers, eligible: np.ndarray, explore: float) -> Floats:
    chances = eligible * (explore / eligible.sum(axis=1, keepdims=True))
    chances[np.arange(len(best)), best] += 1 - explore
    return chances
