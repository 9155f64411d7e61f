"""The settings of a replay: which rows are kept, for how long, and how often."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from replay.errors import Unanswerable
from replay.evaluators.forecast import SHORTEST_DEFAULT_HORIZON, Forecast, forecast
from replay.log.log import Log
from replay.policies.learner import AT_ONCE, Learner, Schedule

Method = Literal["replay", "dr-ns"]
_DR_NS_QUANTILE = 0.1
_DR_NS_SAMPLE = 100_000


@dataclass(frozen=True)
class Plan:
    log: Log
    learners: tuple[Learner, ...]
    method: Method
    threshold: float
    horizon: int
    runs: int  # disjoint runs in each shuffle
    seed: int
    in_time_order: bool = False
    schedule: Schedule = AT_ONCE
    reward_model: Any = None  # for dr-ns


def default_shuffles(rows: int) -> int:
    """24, and down to 6 on logs so large that each run is precise by itself."""
    return int(np.clip(120_000_000 // rows, 6, 24))


def forecast_for(method: Method, log: Log) -> Forecast:
    exact = forecast(log)
    if method == "replay" or exact.limiting_row is None:
        return exact
    sample = log.sample(_DR_NS_SAMPLE, np.random.default_rng(0))
    limits = sample.propensity / sample.weight
    threshold = float(np.quantile(limits, _DR_NS_QUANTILE, method="lower"))
    slots = sample.candidates.shape[1]
    choices = (sample.candidates >= 0).sum(axis=1) if slots else len(log.problem.arms)
    by_uniform_choice = len(log) * np.mean(np.minimum(threshold / limits, 1) / choices)
    # A learner that favours rarely logged arms keeps fewer rows than uniform choice does.
    kept = max(exact.kept_rows, float(by_uniform_choice) / 2)
    return Forecast(len(log), threshold, kept, exact.limiting_row)


def reachable_horizon(expected: Forecast, asked: int | None) -> int:
    """The horizon to run, or Unanswerable with the shortfall."""
    if expected.limiting_row is None:
        raise Unanswerable(expected.describe())
    if asked is None and expected.horizon < SHORTEST_DEFAULT_HORIZON:
        raise Unanswerable(f"Too few rows can be kept to learn from. {expected.describe()}")
    if asked is not None and asked > expected.horizon:
        raise Unanswerable(f"The log falls short of {asked:,} rounds. {expected.describe()}")
    return expected.horizon if asked is None else asked
