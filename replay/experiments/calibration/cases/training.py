"""Progressive scores, and the policies that are handed over."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from replay.experiments.calibration.case import Case
from replay.experiments.calibration.known import Known, greedy
from replay.runtime.tasks import generator
from replay.study.training import train

_SCORED = ("boosted", "rules", "best-arm", "mnl-bayes", "linucb", "thompson")
_TRAINED_TOO = ("boosted", "linucb")


def production(
    seed: int,
    rows: int,
    arms: int,
    rate: float,
    explore: float,
    effect: float = 1,
    drift: bool = False,
) -> Known:
    """Clicks are not linear in the context. The logger plays a stale linear model's best arm."""
    rng = generator(seed, "production log")
    x, device, time = rng.normal(size=(rows, 4)), rng.integers(4, size=rows), np.arange(rows) / rows
    slopes, by_device = rng.normal(0, 0.25, (4, arms)), rng.normal(0, 0.25, (4, arms))
    linear = rng.normal(0, 0.25, arms) + x @ slopes + by_device[device]
    bends = np.column_stack([x[:, 0] * x[:, 1], abs(x[:, 2]) - 0.8]) @ rng.normal(0, 0.3, (2, arms))
    moved = drift * (time[:, None] - 0.5) * rng.normal(-0.5, 1, arms)
    clicks = expit(logit(rate) + 0.3 * x[:, 3:] + effect * (linear + bends + moved))
    stale = 0.5 * linear + x @ rng.normal(0, 0.25, (4, arms))
    columns = {f"x{j}": x[:, j] for j in range(4)} | {"device": np.array(list("abcd"))[device]}
    roles: dict[str, Any] = {"context": list(columns), "time": "t" if drift else None}
    logger = greedy(stale.argmax(axis=1), arms, explore)
    return Known.drawn(rng, rows, clicks, logger, columns | {"t": time}, **roles)


def segments(seed: int, rows: int = 100_000) -> Known:
    """The logger shows the best single arm, and each segment has a better one of its own."""
    rng = generator(seed, "segments log")
    segment, arm = rng.integers(5, size=rows), np.arange(10)
    clicks = np.where(arm == 0, 0.06, np.where(arm == segment[:, None] + 1, 0.1, 0.03))
    columns = {"segment": np.array(list("abcde"))[segment]}
    return Known.drawn(rng, rows, clicks, greedy(0 * segment, 10), columns, context="segment")


def covering(make: Callable[[int], Known], seed: int) -> dict[str, Any]:
    known = make(seed)
    result = known.evaluated(_SCORED, ["progressive"], seed=seed)
    found: dict[str, Any] = {"recommends": result.recommended is not None}
    for policy, low, high, truth in result.scores["policy", "low", "high", "truth"].rows():
        found[f"covers {policy}"] = None if low is None else low <= truth <= high
        if policy in _TRAINED_TOO and low is not None:
            scored = slice(len(known.table) // 5, None)
            found[f"{policy} above its bound"] = (
                known.value(train(known.log, policy, seed=seed), scored) >= low
            )
    return found


def advising(make: Callable[[int], Known], seed: int) -> dict[str, Any]:
    """The default policies. The simulator and the count of shuffles have no say in the advice."""
    known = make(seed)
    result = known.evaluated(None, ["progressive", "replay"], shuffles=2, seed=seed)
    logged = float(np.mean(np.sum(known.clicks * known.logger, axis=1)[:20_000]))
    return {
        "recommends": result.policy is not None,
        "which beats the logger": result.policy and known.value(result.policy) > logged,
    }


_COVERS = {f"covers {policy}": (0.93, 1.0) for policy in _SCORED}
_COVERS |= {f"{policy} above its bound": (0.95, 1.0) for policy in _TRAINED_TOO}
_ADVISES = {"recommends": (0.9, 1.0), "which beats the logger": (0.95, 1.0)}
_log = partial(partial, production, rows=15_000, arms=5)
CASES = (
    Case("progressive, greedy logger", partial(covering, _log(rate=0.07, explore=0.1)), _COVERS),
    Case("progressive, rare clicks", partial(covering, _log(rate=0.005, explore=0.5)), _COVERS),
    Case(
        "progressive, equal arms",
        partial(covering, _log(rate=0.07, explore=0.3, effect=0)),
        _COVERS | {"recommends": (0, 0.05)},
    ),
    Case("progressive, drift", partial(covering, _log(rate=0.1, explore=0.5, drift=True)), _COVERS),
    Case("default study, segments", partial(advising, segments), _ADVISES, share=0.25),
    Case(
        "default study, production log",
        partial(advising, partial(production, rows=400_000, arms=16, rate=0.05, explore=0.1)),
        _ADVISES,
        share=0.05,
    ),
)
