"""What a user would read from a result, for the cases to judge."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from replay.inference.estimate import LOGGING_POLICY, Interval
from replay.log.log import Log
from replay.log.reading import read_log
from replay.results.result import Result
from replay.study.evaluation import evaluate

FIXED_ARMS = ("fixed:arm=0", "fixed:arm=1")
COVERED, SELDOM = (0.93, 1.0), (0.0, 0.05)


def click_log(columns: dict[str, Any], **roles: Any) -> Log:
    usual: dict[str, Any] = {"action": "arm", "outcome": "click", "propensity": "p"}
    return read_log(pl.DataFrame(columns), **usual | roles)


def evaluated(
    log: Log, policies: Sequence[Any], methods: Sequence[str] = ("replay",), **settings: Any
) -> Result:
    return evaluate(log, list(policies), methods, workers=1, progress=False, **settings)


def recommends(result: Result) -> bool:
    return result.recommended is not None


def barred(result: Result) -> bool:
    return any(check.status == "fail" and check.about == "log" for check in result.record.checks)


def interval(result: Result, policy: str) -> Interval | None:
    """The policy's headline score, or None if it has none."""
    row = result.scores.filter(policy=policy, headline=True).select("value", "low", "high").row(0)
    return None if row[0] is None else Interval(*row)


def lift(result: Result, policy: str, other: str = LOGGING_POLICY) -> Interval | None:
    if (table := result.tables.get("differences")) is None:
        return None
    rows = table.filter(policy=policy, other=other).select("value", "low", "high").rows()
    return Interval(*rows[0]) if rows else None


def covers(found: Interval | None, truth: float) -> bool | None:
    return None if found is None else found.low <= truth <= found.high


def width(found: Interval | None) -> float:
    return float("nan") if found is None else found.high - found.low
