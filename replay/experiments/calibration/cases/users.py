"""Logs whose rows are not independent. In each, the arms are equal in truth."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from replay.experiments.calibration.advice import (
    COVERED,
    FIXED_ARMS,
    SELDOM,
    barred,
    click_log,
    covers,
    evaluated,
    interval,
    lift,
    recommends,
    width,
)
from replay.experiments.calibration.case import Case
from replay.log.log import Log
from replay.results.result import Result

RATE, SITE_MEAN = 0.05, 50.0
_LEARNER = "thompson"
Columns = dict[str, Any]


def _clicks(rng: np.random.Generator, sizes: Any, by_user: bool, arms: int, alike: bool) -> Columns:
    user = np.repeat(np.arange(len(sizes)), sizes)
    rate = RATE if alike else rng.beta(0.5, 9.5, len(sizes))[user]
    arm = rng.integers(arms, size=len(user))
    click = rng.random(len(user)) < rate
    return {"user_id": user, "arm": arm[user] if by_user else arm, "click": click, "p": 1 / arms}


def _skewed_sizes(rng: np.random.Generator) -> Any:
    return np.ceil(rng.lognormal(np.log(5), 1.2, 2000)).astype(int)


def repeat_users(rng: np.random.Generator, by_user: bool, arms: int = 2) -> Log:
    return click_log(_clicks(rng, _skewed_sizes(rng), by_user, arms, alike=False))


def dominant_user(rng: np.random.Generator) -> Log:
    """One id has 40% of the rows."""
    return click_log(_clicks(rng, np.append(4000, np.full(1200, 5)), False, 2, alike=False))


def repeated_rows(rng: np.random.Generator) -> Log:
    event = np.repeat(np.arange(10_000), 1 + rng.poisson(2, 10_000))
    arm, click = rng.integers(2, size=10_000), rng.random(10_000) < RATE
    return click_log({"impression_id": event, "arm": arm[event], "click": click[event], "p": 0.5})


def sites(rng: np.random.Generator, count: int, treated: int) -> Log:
    site = np.repeat(np.arange(count), 2000 // count)
    score = rng.normal(SITE_MEAN, 10, count)[site] + rng.normal(0, 10, len(site))
    columns = {"site": site, "arm": (site < treated) * 1, "score": score}
    columns["site"] = rng.choice(10**6, count, replace=False)[site]
    return click_log(columns, outcome=None, reward="score", propensity="by-arm", user="site")


def _scored(log: Log) -> dict[str, tuple[Result, str]]:
    """By the kind of score: a result, and the policy to judge in it."""
    return {
        "frozen": (evaluated(log, FIXED_ARMS), FIXED_ARMS[0]),
        "learner": (evaluated(log, [_LEARNER], shuffles=8), _LEARNER),
        "progressive": (evaluated(log, ["best-arm"], ["progressive"]), "best-arm"),
    }


def _dependent(make: Callable[..., Log], truth: float, seed: int) -> dict[str, Any]:
    scored = _scored(make(np.random.default_rng(seed)))
    figures: dict[str, Any] = {"propensities blamed": barred(scored["frozen"][0])}
    for kind, (result, policy) in scored.items():
        figures[f"{kind}: coverage"] = covers(interval(result, policy), truth)
        figures[f"{kind}: false recommendation"] = recommends(result)
    return figures | {"difference: coverage": covers(lift(scored["frozen"][0], *FIXED_ARMS), 0)}


def _few_sites(count: int, treated: int, seed: int) -> dict[str, Any]:
    """Too few for a learner, which needs half of them to learn from."""
    result = evaluated(sites(np.random.default_rng(seed), count, treated), FIXED_ARMS)
    return {
        "frozen: coverage": covers(interval(result, FIXED_ARMS[1]), SITE_MEAN),
        "frozen: false recommendation": recommends(result),
        "difference: coverage": covers(lift(result, *FIXED_ARMS), 0),
        "lift: coverage": covers(lift(result, FIXED_ARMS[0]), 0),
    }


def _independent(seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    columns = _clicks(rng, _skewed_sizes(rng), False, 2, alike=True)
    by_user, by_row = (_scored(click_log(columns, user=user)) for user in ("user_id", "none"))
    return {
        f"{kind}: width over that by row": width(interval(*by_user[kind])) / width(interval(*each))
        for kind, each in by_row.items()
    }


_KINDS = ("frozen", "learner", "progressive")
_TARGETS = {
    "propensities blamed": (0, 0.01),
    **{f"{kind}: coverage": COVERED for kind in (*_KINDS, "difference")},
    **{f"{kind}: false recommendation": SELDOM for kind in _KINDS},
}
_FEW_TARGETS = _TARGETS | {"lift: coverage": COVERED}
_LOGS: dict[str, tuple[Callable[..., Log], float]] = {
    "repeat users, arms by row": (partial(repeat_users, by_user=False), RATE),
    "repeat users, arms by user": (partial(repeat_users, by_user=True), RATE),
    "repeat users, 8 arms by user": (partial(repeat_users, by_user=True, arms=8), RATE),
    "repeat users, one dominant": (dominant_user, RATE),
    "repeated rows": (repeated_rows, RATE),
    "40 sites": (partial(sites, count=40, treated=20), SITE_MEAN),
}
CASES = [
    *(Case(name, partial(_dependent, *log), _TARGETS) for name, log in _LOGS.items()),
    *(
        Case(f"{count} sites, {treated} treated", partial(_few_sites, count, treated), _FEW_TARGETS)
        for count, treated in ((8, 4), (20, 3))
    ),
    Case(
        "repeat users who are all alike",
        _independent,
        {f"{kind}: width over that by row": (0, 1.05) for kind in _KINDS},
    ),
]
