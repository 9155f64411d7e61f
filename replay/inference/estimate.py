"""One policy's score by one method, with what is needed to compare it with others."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import polars as pl

from replay.arrays import Floats
from replay.checks import Check
from replay.inference.assumptions import Assumption

LOGGING_POLICY = "logging policy"
# What a number rests on: the log alone, the log with a known bias, or a model alone.
Basis = Literal["log", "approximate", "model"]


class Interval(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Estimate:
    policy: str
    method: str
    basis: Basis = "log"
    assumes: Assumption | None = None  # in a log that has displays
    horizon: int | None = None
    value: float | None = None  # mean revenue per row; None when the log cannot say
    note: str = ""  # why it cannot, or how to read the number
    bounds: Callable[[float], tuple[float, float]] | None = None  # from a two-sided error rate
    variance: float = 0.0
    # Each group of rows' share of the error (see `splitting.by_group`). It pairs estimates.
    influence: Floats | None = None
    freedom: float = float("inf")  # of the variance, which few users leave uncertain

    last_fifth: Interval | None = None  # a learner's final fifth
    regret: Interval | None = None  # summed over the horizon; simulation only
    runs: int | None = None
    rows_kept: float | None = None  # distinct rows behind the estimate
    positives_kept: float | None = None
    effective_rows: float | None = None
    outcome_shares: Floats | None = None  # in the problem's order
    arm_shares: Floats | None = None
    # round; value, low, high (mean revenue so far); optionally regret, regret_low, regret_high
    curve: pl.DataFrame | None = None
    seconds_per_round: float | None = None
    checks: tuple[Check, ...] = ()
    truth: float | None = None  # where the log was generated
    # The same within each level, by breakdown and level; and each outcome's rate.
    levels: dict[tuple[str, str], "Estimate"] = field(default_factory=dict)
    rates: dict[str, "Estimate"] = field(default_factory=dict)

    @cached_property
    def interval(self) -> Interval | None:
        """The value with its 95% bounds."""
        if self.value is None or self.bounds is None:
            return None
        return Interval(self.value, *self.bounds(0.05))
