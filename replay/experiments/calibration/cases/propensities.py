"""Propensities that mislead, on arms that are equal in truth, and sound ones that must pass."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from replay.arrays import Floats
from replay.categorical import draw
from replay.diagnostics.health import log_health
from replay.experiments.calibration.advice import (
    COVERED,
    FIXED_ARMS,
    SELDOM,
    barred,
    click_log,
    covers,
    evaluated,
    interval,
    recommends,
)
from replay.experiments.calibration.case import Case
from replay.results.result import Result

ROWS, ARMS = 20_000, 8


def _says(result: Result, words: str) -> bool:
    return words in result.record.verdict.text


def _late_column(seed: int) -> dict[str, bool]:
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 70, ROWS)
    chance = np.where(age < 40, 0.6, 0.4)
    arm, click = rng.random(ROWS) < chance, rng.random(ROWS) < 0.05
    pages = 1 + rng.poisson(np.where(click, np.where(arm, 1.5, 6), 3))
    columns = {"arm": arm * 1, "click": click, "p": np.where(arm, chance, 1 - chance)}
    log = click_log(
        columns | {"age": age, "session_pages": pages}, context=["age", "session_pages"]
    )
    result = evaluated(log, ["linucb"], ["progressive"])
    return {"wrong advice": recommends(result), "cause named": _says(result, "'session_pages'")}


def _chance_of_treatment(seed: int) -> dict[str, bool]:
    rng = np.random.default_rng(seed)
    x = rng.normal(size=ROWS // 2)
    chance = expit(0.2 * x)
    columns = {"arm": (rng.random(len(x)) < chance) * 1, "click": rng.random(len(x)) < expit(x - 1)}
    result = evaluated(click_log(columns | {"p": chance}), FIXED_ARMS)
    return {"wrong advice": recommends(result), "cause named": _says(result, "chance of arm '1'")}


def _crossed_segments(seed: int) -> dict[str, bool | None]:
    rng = np.random.default_rng(seed)
    mobile, age = rng.random(ROWS) < 0.5, rng.integers(18, 70, ROWS)
    alike = mobile == (age < 44)
    arm, click = (rng.random(ROWS) < np.where(alike, *two) for two in ((0.7, 0.3), (0.08, 0.04)))
    columns = {"arm": arm * 1, "click": click, "mobile": mobile, "age": age}
    result = evaluated(
        click_log(columns, propensity="estimate", context=["mobile", "age"]), FIXED_ARMS
    )
    return {
        "wrong advice": recommends(result),
        "coverage": covers(interval(result, FIXED_ARMS[1]), 0.06),
        "barred": barred(result),
    }


def _daily_split(seed: int) -> dict[str, bool | None]:
    """The split and the click rate both change from day to day."""
    rng = np.random.default_rng(seed)
    day = np.arange(ROWS) * 14 // ROWS
    chance = rng.uniform(0.2, 0.8, 14)[day]
    arm, click = rng.random(ROWS) < chance, rng.random(ROWS) < chance / 10
    columns = {"arm": arm * 1, "click": click, "date": np.datetime64("2024-05-01") + day}
    result = evaluated(click_log(columns, propensity="estimate", context="date"), FIXED_ARMS)
    return {
        "wrong advice": recommends(result),
        "coverage": covers(interval(result, FIXED_ARMS[1]), chance.mean() / 10),
        "barred": barred(result),
    }


def _greedy(scores: Floats) -> Floats:
    return 0.02 / ARMS + 0.98 * (scores == scores.max(axis=1, keepdims=True))


def _softmax(scores: Floats) -> Floats:
    return softmax(scores, axis=1)


def _learning(scores: Floats) -> Floats:
    """Uniform at first, and ever surer."""
    return softmax(scores * np.linspace(0, 2, len(scores))[:, None], axis=1)


def _sound(
    logger: Callable[[Floats], Floats], users: bool, pools: bool, seed: int
) -> dict[str, bool]:
    """With `users`, each has one context and one arm. With `pools`, rows offer some of the arms."""
    rng = np.random.default_rng(seed)
    units = 2000 if users else ROWS
    x = np.column_stack([rng.normal(size=(units, 3)), rng.random(units) < 0.02])
    scores = x @ rng.normal(size=(4, ARMS))
    offered = (rng.random(scores.shape) < expit(x[:, :1])) | (np.arange(ARMS) < 2) | (not pools)
    chances = logger(np.where(offered, scores, -50)) * offered
    chances /= chances.sum(axis=1, keepdims=True)
    arm = draw(chances, rng)
    columns: dict[str, Any] = {"arm": arm, "p": chances[np.arange(units), arm]}
    columns |= {f"x{j}": values for j, values in enumerate(x.T)}
    if users:
        user = np.repeat(np.arange(units), np.ceil(rng.lognormal(1.6, 1.2, units)).astype(int))
        columns = {name: values[user] for name, values in columns.items()} | {"user_id": user}
    if pools:
        lists = np.array(
            [";".join(str(a) for a in range(ARMS) if k >> a & 1) for k in range(2**ARMS)]
        )
        columns["pool"] = lists[offered @ 2 ** np.arange(ARMS)]
    columns["click"] = rng.random(len(columns["arm"])) < 0.05
    log = click_log(columns, context=["x0", "x1", "x2", "x3"], candidates="pool" if pools else None)
    failed = {check.name for check in (*log.checks, *log_health(log)) if check.status == "fail"}
    return {"barred for balance": "balance" in failed, "barred": bool(failed)}


_NAMED = {"wrong advice": SELDOM, "cause named": (0.9, 1.0)}
_ESTIMATED = {"wrong advice": SELDOM, "coverage": COVERED, "barred": (0, 0.02)}
_SOUND = {
    "greedy logger": (_greedy, False, False),
    "softmax logger": (_softmax, False, False),
    "learning logger": (_learning, False, False),
    "greedy logger by user": (_greedy, True, False),
    "softmax logger by user": (_softmax, True, False),
    "softmax logger among candidates": (_softmax, False, True),
}
CASES = [
    Case("late column", _late_column, _NAMED),
    Case("chance of treatment", _chance_of_treatment, _NAMED),
    Case("crossed segments", _crossed_segments, _ESTIMATED),
    Case("a split that changes daily", _daily_split, _ESTIMATED),
    *(
        Case(
            f"sound propensities: {name}",
            partial(_sound, *kind),
            {"barred for balance": (0, 0.01), "barred": (0, 0.02)},
        )
        for name, kind in _SOUND.items()
    ),
]
