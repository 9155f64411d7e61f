"""Whether the simulator agrees with the model-free scores, where both exist."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from replay.checks import Check
from replay.errors import listing
from replay.inference.comparison import difference_of
from replay.inference.estimate import Estimate, Interval

ALPHA = 0.05  # the chance that a faithful simulator is doubted, over all policies together
_CLOSE = 0.25  # of a score: a comparison that would miss an error this large settles nothing
_NAME = "simulator fidelity"


def fidelity(
    simulated: Sequence[Estimate], replayed: Sequence[Estimate]
) -> tuple[pl.DataFrame | None, list[Check]]:
    """Simulated less replayed revenue for each policy, against its first unbiased score.

    Both come from one log, so their errors go together. Treating them as independent is cautious.
    """
    pairs = []
    for model in simulated:
        rivals = (each for each in replayed if each.policy == model.policy and each.basis == "log")
        rival = next((each for each in rivals if _common_horizon(model, each) is not None), None)
        if rival:
            pairs.append((model, rival))
    if not pairs:
        message = (
            "No model-free score could be set against the simulator, so its numbers rest on the "
            "model alone."
        )
        return None, [Check(_NAME, "warn", message, about="model")]

    rows = [_compared(model, rival, ALPHA / len(pairs)) for model, rival in pairs]
    table = pl.DataFrame(rows, schema_overrides={"horizon": pl.Int64, "agrees": pl.Boolean})
    if apart := [row for row in rows if row["agrees"] is False]:
        worst = max(apart, key=lambda row: abs(row["difference"]))
        message = (
            "The simulator is not to be trusted on this log: it disagrees with the model-free "
            f"score of {listing(row['policy'] for row in apart)}. For '{worst['policy']}' it gives "
            f"{worst['simulated']:.4g}, and the log {worst['replayed']:.4g}."
        )
        return table, [Check(_NAME, "fail", message, about="model", value=worst["difference"])]
    if not (close := [row for row in rows if row["agrees"]]):
        message = (
            "The log cannot tell whether the simulator is right: its own scores are too rough to "
            f"show an error of {_CLOSE:.0%}."
        )
        return table, [Check(_NAME, "warn", message, about="model")]
    widest = max(max(-row["low"], row["high"]) for row in close)
    message = (
        f"The simulator agrees with the model-free scores of the policies compared ({len(close)}), "
        f"to within {widest:.2g} a row."
    )
    if rough := [row["policy"] for row in rows if not row["agrees"]]:
        message += f" The log cannot tell for {listing(rough)}."
    return table, [Check(_NAME, "pass", message, about="model")]


def _common_horizon(model: Estimate, rival: Estimate) -> int | None:
    """The longest that both reach: 0 for a frozen policy, None if there is none."""
    if model.interval is None or rival.interval is None:
        return None
    if rival.horizon is None or model.horizon is None:
        return 0
    shorter, longer = sorted((model, rival), key=lambda each: each.horizon or 0)
    if shorter.horizon == longer.horizon:
        return shorter.horizon
    drawn = longer.curve is not None and longer.curve["round"][0] <= shorter.horizon
    return shorter.horizon if drawn else None


def _at(estimate: Estimate, horizon: int | None, alpha: float) -> Interval:
    assert estimate.value is not None and estimate.bounds is not None
    if horizon is None or horizon == estimate.horizon or estimate.curve is None:
        return Interval(estimate.value, *estimate.bounds(alpha))
    curve, widening = estimate.curve, ndtri(alpha / 2) / ndtri(0.025)
    value, low, high = (np.interp(horizon, curve["round"], curve[end]) for end in Interval._fields)
    return Interval(value, value + widening * (low - value), value + widening * (high - value))


def _compared(model: Estimate, rival: Estimate, alpha: float) -> dict[str, Any]:
    horizon = _common_horizon(model, rival) or None
    ours, theirs = _at(model, horizon, alpha), _at(rival, horizon, alpha)
    difference, low, high = map(float, difference_of(ours, theirs))
    apart = not low - 1e-12 <= 0 <= high + 1e-12
    close = (high - low) / 2 <= _CLOSE * abs(theirs.value) + 1e-12
    return {
        "policy": model.policy,
        "horizon": horizon,
        "simulated": float(ours.value),
        "replayed": float(theirs.value),
        "difference": difference,
        "low": low,
        "high": high,
        "agrees": False if apart else (bool(close) or None),
    }
