"""A validated, encoded log, which hands out its rows in batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from replay.checks import Check
from replay.errors import InputError
from replay.log.batch import Batch
from replay.log.displays.layout import Layout
from replay.log.displays.repeats import must_repeat
from replay.log.encoding import Encoding
from replay.log.problem import Problem
from replay.log.row_store import WHOLE, HeldRows, Keep, RowStore, Stretch
from replay.log.summary import Summary, summarise
from replay.log.tails import Tail, reward_tails
from replay.log.timeline import Timeline
from replay.log.user_totals import UserTotals, user_totals


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Logged decisions, checked and encoded.

    Its methods may be called from several threads. One read from files pickles without rows.
    """

    problem: Problem
    stored: Batch | RowStore
    propensity_kind: Literal["column", "uniform", "by-arm", "estimate", "none"] = "column"
    positions: tuple[str, ...] = ()
    timed: bool = False  # whether `batches` follows a time column
    source: str = "a table in memory"  # safe to show: never holds credentials
    settings: dict[str, Any] = field(default_factory=dict)  # read_log's arguments, as JSON
    checks: tuple[Check, ...] = ()
    encoding: Encoding | None = None  # None for a log made of arrays
    user: str | None = None  # the column of users' ids, given or found
    layout: Layout | None = None  # None unless it names its displays

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.problem, self.batches())

    @cached_property
    def tails(self) -> tuple[Tail, Tail] | None:
        return reward_tails(self.problem, self.batches())

    @cached_property
    def users(self) -> UserTotals | None:
        """None if every row stands alone."""
        return user_totals(self.batches(), len(self.problem.arms))

    @cached_property
    def ranks(self) -> bool:
        """Whether it has positions, which a policy must fill with distinct arms."""
        if self.layout or len(self.positions) < 2:
            return self.layout is not None and not self.layout.repeats
        return not must_repeat(self.batches(), len(self.problem.arms), len(self.positions))

    @property
    def has_marginals(self) -> bool:
        """Whether `Batch.propensity` is the chance of the row's arm, whatever other rows show."""
        return not self.layout or self.layout.kind == "marginal"

    @property
    def units(self) -> int:
        """How many independent units the rows make."""
        return self.users.units if self.users else len(self)

    @property
    def arm_design_effect(self) -> float:
        """How many rows it takes to tell as much about the arms' chances as one independent row."""
        return self.users.arm_design_effect if self.users else 1.0

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.of(self)

    @cached_property
    def slots(self) -> int:
        """The most arms that a row offers."""
        arms = len(self.problem.arms)
        return next((batch.slots(arms) for batch in self.batches()), arms)

    @property
    def context_columns(self) -> tuple[str, ...]:
        """The source's columns that the context was encoded from, the position apart."""
        return tuple(self.encoding.context_columns) if self.encoding else ()

    def __len__(self) -> int:
        return self.summary.rows

    def __repr__(self) -> str:
        arms, outcomes = len(self.problem.arms), ", ".join(self.problem.outcomes)
        return f"<Log of {self.source}: {len(self):,} rows, {arms:,} arms, outcomes {outcomes}>"

    def batches(self, columns: Sequence[str] = (), stretch: Stretch = WHOLE) -> Iterator[Batch]:
        """Every row, in time order if known. `columns` of the source come as `Batch.table`."""
        return self._rows.batches(columns, stretch)

    def shuffled(self, rng: np.random.Generator, context: bool = True) -> Iterator[Batch]:
        """Every row once, in a random order. Leaving out the context does not change the order."""
        return self._rows.shuffled(rng, context)

    def sample(self, most: int, rng: np.random.Generator, columns: Sequence[str] = ()) -> Batch:
        """Up to `most` distinct rows, chosen at random."""
        return self._rows.take(rng.choice(len(self), min(most, len(self)), replace=False), columns)

    def sample_in_order(
        self, most: int, rng: np.random.Generator, columns: Sequence[str] = ()
    ) -> Batch:
        """The same, in time order if that is known."""
        places = rng.choice(len(self), min(most, len(self)), replace=False)
        return self._rows.take(np.sort(places) if self.timed else places, columns)

    def where(self, keep: Keep) -> "Log":
        """The log of some rows, encoded as this one is. `keep` sees a batch at a time."""
        if isinstance(self.stored, Batch):
            return replace(self, stored=self.stored.take(keep(self.stored)))
        return replace(self, stored=self.stored.where(keep))

    @cached_property
    def _rows(self) -> RowStore:
        return HeldRows(self.stored) if isinstance(self.stored, Batch) else self.stored


def require_log(given: Any) -> Log:
    if not isinstance(given, Log):
        kind = type(given).__name__
        raise InputError(
            f"The first argument must be what replay.read_log returns, not a {kind}. Any "
            "policies come second."
        )
    return given
