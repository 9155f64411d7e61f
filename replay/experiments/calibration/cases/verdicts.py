"""The verdict's logic, and how it heeds time."""

from functools import partial
from typing import Any

import numpy as np

from replay.experiments.calibration.case import Case
from replay.experiments.calibration.known import Known, each_arm
from replay.runtime.tasks import generator

_ARMS = np.arange(10)


def _verdict(known: Known, arms: int) -> Any:
    return known.evaluated(each_arm(arms), ["replay"]).record.verdict


def hidden_gain(seed: int) -> dict[str, Any]:
    logger = [0.6, 0.37, *[0.005] * 6]
    known = Known.drawn(generator(seed, "hidden"), 20_000, 0.05 + 0.02 * (_ARMS[:8] == 1), logger)
    return {"recommends the best": _verdict(known, 8).recommended == "fixed:arm=1"}


def leaders(count: int, seed: int) -> dict[str, Any]:
    known = Known.drawn(generator(seed, "leaders"), 40_000, 0.05 + 0.018 * (count > _ARMS))
    verdict = _verdict(known, 10)
    right = verdict.kind == "winner" and count == 1 and verdict.recommended == "fixed:arm=0"
    return {"names the best": right, "names another": verdict.kind == "winner" and not right}


def graded_arms(seed: int) -> dict[str, Any]:
    rates = np.linspace(0.058, 0.045, 10)
    verdict = _verdict(Known.drawn(generator(seed, "graded"), 40_000, rates), 10)
    if not verdict.recommended:
        return {}
    true = rates[int(verdict.recommended[-1])] - rates.mean()
    return {
        "stated lift": verdict.lift.value,
        "true lift": true,
        "stated less 1.3 true": verdict.lift.value - 1.3 * true,
    }


def noise_context(seed: int) -> dict[str, Any]:
    rng = generator(seed, "noise")
    columns = {"noise": rng.normal(size=10_000)}
    known = Known.drawn(rng, 10_000, [0.08, 0.06, 0.05, 0.03], None, columns, context="noise")
    findings = known.evaluated(
        ["linucb", "uniform"], ["progressive"], seed=seed
    ).record.verdict.findings
    return {"says that context pays": any(each.startswith("Context pays") for each in findings)}


def rows_needed(seed: int) -> dict[str, Any]:
    """One arm of three earns a tenth more than the logger."""
    rng, rates = generator(seed, "needed"), [0.11, 0.095, 0.095]
    if (
        not (rows := (first := _verdict(Known.drawn(rng, 4000, rates), 3)).rows_needed)
        or first.recommended
    ):
        return {}
    return {"shows it then": _verdict(Known.drawn(rng, rows, rates), 3).recommended is not None}


def over_time(shape: str, seed: int, rows: int = 60_000) -> dict[str, Any]:
    time = np.arange(rows) / rows
    shapes: dict[str, Any] = {
        "novelty": (0.05, 0.035 + 0.12 * np.exp(-4 * time)),
        "late conversions": (
            0.04 * -np.expm1((time - 1) * 14 / 0.1),
            0.046 * -np.expm1((time - 1) * 14 / 5),
        ),
        "conversions a day late": (0.04, 0.05 * -np.expm1((time - 1) * 14)),
        "steady": (0.05, 0.06),
        "common drift": np.outer([0.05, 0.06], 1.5 - time + 0.2 * np.sin(44 * time)),
    }
    first, second = shapes[shape]
    clicks = np.column_stack(np.broadcast_arrays(first, second, time)[:2])
    known = Known.drawn(generator(seed, shape), rows, clicks, None, {"t": time}, time="t")
    record = known.evaluated(each_arm(2), ["replay"]).record
    worse, better = each_arm(2)[:: -1 if shape == "novelty" else 1]
    stopped = "lead over" in record.verdict.text or any(c.status == "fail" for c in record.checks)
    return {
        "recommends the worse": record.verdict.recommended == worse,
        "recommends the better": record.verdict.recommended == better,
        "barred": stopped and not record.verdict.recommended,
        "called unfinished": any(each.name == "unfinished outcomes" for each in record.checks),
    }


_NOT_WRONG = {"recommends the worse": (0, 0.05)}
_NOT_BARRED = {"barred": (0, 0.01), "recommends the better": (0.9, 1)}
CASES = (
    Case("hidden gain", hidden_gain, {"recommends the best": (0.9, 1)}),
    Case(
        "one leader",
        partial(leaders, 1),
        {"names the best": (0.65, 1), "names another": (0, 0.05)},
        share=4,
    ),
    Case("two equal leaders", partial(leaders, 2), {"names another": (0, 0.05)}, share=4),
    Case("graded arms", graded_arms, {"stated less 1.3 true": (-1, 0)}, share=1.5),
    Case("noise context", noise_context, {"says that context pays": (0, 0.05)}),
    Case("rows needed", rows_needed, {"shows it then": (0.6, 0.95)}, share=1.5),
    *(
        Case(f"time, {shape}", partial(over_time, shape), _NOT_WRONG)
        for shape in ("novelty", "late conversions", "conversions a day late")
    ),
    *(
        Case(f"time, {shape}", partial(over_time, shape), _NOT_BARRED)
        for shape in ("steady", "common drift")
    ),
)
