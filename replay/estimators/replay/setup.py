"""The settings of a replay: which rows are kept, for how long, and how often."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from replay.errors import Unanswerable
from replay.estimators.replay.forecast import SHORTEST_DEFAULT_HORIZON, Forecast, forecast
from replay.log.log import Log
from replay.policies.learner import AT_ONCE, Learner, Schedule

Variant = Literal["replay", "dr-ns"]
_DR_NS_QUANTILE = 0.1
_DR_NS_SAMPLE = 100_000


@dataclass(frozen=True)
class ReplaySetup:
    log: Log
    learners: tuple[Learner, ...]
    method: Variant
    threshold: float
    horizon: int
    runs: int  # disjoint runs in each shuffle
    seed: int
    # In time order, the share of the rows that each run is given. It then lasts to the log's end,
    # and keeps `horizon` rows on average: stopping at that count would leave out the last rows.
    share_in_time_order: float | None = None
    schedule: Schedule = AT_ONCE
    reward_model: Any = None  # for dr-ns
    crossed: bool = False  # runs come in pairs, each scored on the users that the other learns from
    uncovered: float = 0.0  # see Forecast

    @property
    def most_rounds(self) -> int:
        """Where a run stops. In time order, that is more than it can keep."""
        if self.share_in_time_order is None:
            return self.horizon
        most = self.share_in_time_order * self.threshold * self.log.summary.total_weight
        most *= 2 if self.crossed else 1  # a half of the users may hold nearly all the rows
        return int(most + 6 * (most * self.log.arm_design_effect) ** 0.5 + 6)


def forecast_for(method: Variant, log: Log) -> Forecast:
    exact = forecast(log)
    if method == "replay" or exact.limiting_row is None:
        return exact
    sample = log.sample(_DR_NS_SAMPLE, np.random.default_rng(0))
    limits = sample.propensity / sample.weight
    threshold = max(float(np.quantile(limits, _DR_NS_QUANTILE, method="lower")), exact.threshold)
    choices = sample.offer_sizes(len(log.problem.arms))
    by_uniform_choice = len(log) * np.mean(np.minimum(threshold / limits, 1) / choices)
    # A learner that favours rarely logged arms keeps fewer rows than uniform choice does.
    kept = max(exact.kept_rows, float(by_uniform_choice) / 2)
    return replace(exact, threshold=threshold, kept_rows=kept, rarer_rows=0, uncovered=0.0)


def reachable_horizon(expected: Forecast, asked: int | None) -> int:
    """The horizon to run, or Unanswerable with the shortfall."""
    if asked is None and expected.horizon < SHORTEST_DEFAULT_HORIZON:
        raise Unanswerable(f"Too few rows can be kept to learn from. {expected.describe()}")
    if asked is not None and asked > expected.longest_horizon:
        raise Unanswerable(
            f"The log falls short of {asked:,} rounds: no run can pass "
            f"{expected.longest_horizon:,}. {expected.describe()}"
        )
    return expected.horizon if asked is None else asked
