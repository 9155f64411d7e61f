"""Guardrails, segments and plans."""

from functools import partial
from typing import Any

import numpy as np

from replay.experiments.calibration.case import Case
from replay.experiments.calibration.known import Known, each_arm, greedy
from replay.runtime.tasks import generator
from replay.study.planning import plan


def guardrail(excess: float, seed: int) -> dict[str, Any]:
    """Arm 0 earns most, and its hides are `excess` times the limit. Arm 1 is next, well inside."""
    limit = 1.05 * 0.02 * excess  # the logger's rate is 0.02
    hides = [limit, 0.014, (0.066 - limit) / 2, (0.066 - limit) / 2]
    known = Known.drawn(generator(seed, "guardrail"), 40_000, [0.1, 0.085, 0.05, 0.05], hides=hides)
    result = known.evaluated(each_arm(4), ["replay"], guardrails={"hide": "+5%"})
    return {
        "recommends the one that breaks it": result.recommended == "fixed:arm=0",
        "recommends the next": result.recommended == "fixed:arm=1",
    }


def trained_guardrail(seed: int) -> dict[str, Any]:
    """The arm that is clicked most is hidden most, but only by the old."""
    rng, rows = generator(seed, "trained guardrail"), 40_000
    age = rng.integers(18, 70, rows)
    hides = np.column_stack([np.where(age > 45, 0.1, 0.01), *[np.full(rows, 0.015)] * 2])
    known = Known.drawn(rng, rows, [0.12, 0.08, 0.05], None, {"age": age}, hides, context="age")
    result = known.evaluated("boosted", ["progressive"], guardrails={"hide": "+5%"}, seed=seed)
    if result.policy is None:
        return {"recommends": False, "breaks it": False}
    rate = np.mean(np.sum(result.policy.probabilities(known.table).to_numpy() * hides, axis=1))
    return {
        "recommends": True,
        "breaks it": rate > 1.05 * hides.mean(),
        "earns": known.value(result.policy),
    }


def equal_segments(seed: int) -> dict[str, Any]:
    """The segments click at different rates, and arm 1 adds the same in each."""
    rng, rows = generator(seed, "equal segments"), 40_000
    segment = rng.choice(20, rows, p=np.arange(3, 23) / 250)
    clicks = np.linspace(0.02, 0.1, 20)[segment, None] + [0, 0.02]
    known = Known.drawn(rng, rows, clicks, None, {"segment": segment})
    result = known.evaluated("fixed:arm=1", ["replay"], segments="segment")
    table = result.tables["segments"]
    return {
        "claims a difference": any("differs by" in each for each in result.record.verdict.findings),
        "all 20 intervals hold": ((table["low"] <= 0.01) & (table["high"] >= 0.01)).sum() == 20,
    }


def planned(explore: float, seed: int) -> dict[str, Any]:
    """The logger shows arm 0, and arm 1 is a quarter better than the next log's logger."""
    rng, rates = generator(seed, "planned"), np.array([0.1, 0.0, 0.05, 0.05])
    rates[1] = 1.25 * (0.1 * (1 - explore) + explore * 0.05) / (1 - 1.25 * explore / 4)

    def logged(rows: int, share: float) -> Known:
        return Known.drawn(rng, rows, rates, greedy(np.zeros(1, int), 4, share))

    rows = plan(logged(20_000, 0.2).log, 0.25, explore)["rows"].item()
    result = logged(rows, explore).evaluated("fixed:arm=1", ["replay"])
    return {"shows the lift": result.recommended is not None}


_KEPT = {"recommends the one that breaks it": (0, 0.05), "recommends the next": (0.8, 1)}
CASES = (
    Case("guardrail, barely broken", partial(guardrail, 1.001), _KEPT),
    Case("guardrail, clearly broken", partial(guardrail, 1.5), _KEPT),
    Case(
        "guardrail, trained policy",
        trained_guardrail,
        {"breaks it": (0, 0.05), "recommends": (0.8, 1)},
    ),
    Case(
        "20 equal segments",
        equal_segments,
        {"claims a difference": (0, 0.05), "all 20 intervals hold": (0.93, 1)},
    ),
    *(
        Case(
            f"plan, exploring {share:.0%}", partial(planned, share), {"shows the lift": (0.7, 0.9)}
        )
        for share in (0.1, 0.4)
    ),
)
