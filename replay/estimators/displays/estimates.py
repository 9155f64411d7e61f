"""From one policy's sums to its estimates, with intervals that allow for what the log lacks."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from replay.arrays import Floats
from replay.diagnostics.weights import BEYOND_DOUBT, MOST_UNCOVERED, explained
from replay.errors import Unanswerable
from replay.estimators.displays.gathering import Tally
from replay.estimators.displays.terms import Models
from replay.estimators.frozen import estimates_from
from replay.estimators.method import Reading, Scoring
from replay.inference.assumptions import Assumption
from replay.inference.comparison import z_of
from replay.inference.estimate import Estimate
from replay.inference.sums import WeightedSums
from replay.model.position_effects import PositionEffects


def estimates_of(scoring: Scoring, tallies: Sequence[Tally], models: Models) -> list[Estimate]:
    """Where there is `pbm`, `iips` must come before it."""
    found: dict[str, Estimate] = {}
    for tally in tallies:
        method, progress = tally.method, tally.progress
        sums, unseen = progress.sums, 0.0
        try:
            if not progress.refusal:
                progress.gap = _gap(tally, scoring.log.arm_design_effect)
        except Unanswerable as reason:
            progress.refusal = str(reason)
        sums.outcome_weight += tally.extra["tilted"]
        sums.by_outcome += tally.extra["tilted"].sum(axis=1)
        if method.assumes == Assumption.POSITION_BASED and not progress.refusal:
            assert isinstance(models.effects, PositionEffects) and method.read
            unseen, margin = _beyond_rewards(tally, models.effects, found["iips"])
            method = replace(method, read=partial(_widened, method.read, unseen + margin))
        (estimate,) = estimates_from(scoring, progress, [method])
        if progress.gap and estimate.value is not None:
            note = f"The log does not stand in for {100 * progress.gap:.2g}% of its rows."
            estimate = replace(estimate, note=f"{note} {estimate.note}".strip())
        truth = tally.extra["truth"][0] / sums.rows.sum() if scoring.truth and sums.count else None
        found[method.name] = replace(
            estimate, variance=estimate.variance + unseen, truth=truth, assumes=method.assumes
        )
    return list(found.values())


def _gap(tally: Tally, design_effect: float) -> float:
    """The share of the policy's rows that the log does not stand in for.

    Weights grow down a display, so the top may be well covered and the bottom not at all.
    """
    by_position: Floats = tally.extra["by position"]
    rows, weight, squares = by_position[:, by_position[0] > 0]
    sums = tally.progress.sums
    spread = squares - weight**2 / rows * sums.products[0, 0] / sums.rows.sum()
    chance = z_of(BEYOND_DOUBT) * np.sqrt(design_effect * spread.clip(0)) + 1e-6 * rows
    off = (weight - rows) * (abs(weight - rows) > chance) / rows.sum()
    if off.clip(0).sum() > MOST_UNCOVERED:
        raise Unanswerable(explained(1 + off.clip(0).sum()))
    if abs(off).sum() > MOST_UNCOVERED and not sums.modelled.any():
        raise Unanswerable(
            f"The log has too few displays like its own to stand in for {abs(off).sum():.0%} of "
            "its rows, or the propensities are too large."
        )
    return float(abs(off).sum())


def _beyond_rewards(tally: Tally, effects: PositionEffects, plain: Estimate) -> tuple[float, float]:
    """The variance from error in the position effects, and from arms that suit some positions
    better than others by too little to reject the model. Then a margin of two standard errors for
    the second part, as the model is used only where that part came out low."""
    sums = tally.progress.sums
    rows, value = sums.rows.sum(), sums.earned.sum() / sums.rows.sum()
    errors = tally.extra["slopes"] @ effects.errors / rows
    own = (sums.earned - value * sums.rows) / rows
    saved = max(plain.variance - own @ own, 0)
    return float(errors @ errors + effects.misfit * saved), 2 * effects.misfit_error * saved


def _widened(
    read: Callable[[WeightedSums], Reading], variance: float, sums: WeightedSums
) -> Reading:
    return Reading(replace(read(sums).unbiased, extra_variance=variance))
