"""From the sums of every shuffle to one learner's estimate."""

from dataclasses import replace
from math import sqrt

import numpy as np
import polars as pl

from replay.arrays import Arrays, Floats
from replay.checks import Check
from replay.estimators.replay.setup import ReplaySetup
from replay.estimators.replay.totals import (
    LAST_FIFTH,
    MASS,
    SCORE,
    WEIGHT,
    WHOLE_RUN,
    curve_ends,
)
from replay.estimators.replay.variance import VarianceParts, variance_parts
from replay.inference.allowance import Allowance
from replay.inference.estimate import Estimate, Interval
from replay.inference.intervals import MeanBounds, Reported
from replay.log.log import Log


def pooled(setup: ReplaySetup, name: str, sums: Arrays, uniform_errors: Floats) -> Estimate:
    """Each array of `sums` has one entry per shuffle."""
    exact = setup.method == "replay"
    blank = Estimate(
        policy=name,
        method=setup.method,
        basis="log" if exact else "approximate",
        horizon=setup.horizon,
    )
    values = sums["values"][:, WHOLE_RUN]
    finished = ~np.isnan(values)
    kept_share, check = _kept_against_forecast(setup, name, sums["rows"])
    if check.status == "fail":
        return replace(blank, note=check.message, checks=(check,))
    if finished.mean() < 0.5 or finished.any(axis=1).sum() < 2:
        note = (
            f"Only {finished.sum():,} of {finished.size:,} runs found enough rows for "
            f"{setup.horizon:,} rounds: it favours arms that the log seldom shows. "
            "Try a shorter horizon."
        )
        return replace(blank, note=note)

    passes = finished.sum() / values.shape[1]
    weight = sums["groups"][:, WHOLE_RUN, WEIGHT].sum()
    squares, positives = sums["moments"].sum(axis=0)
    row_variance = max(squares / weight - np.nanmean(values) ** 2, 0)
    whole = _bounds(setup, sums, WHOLE_RUN, uniform_errors, row_variance)
    last = _bounds(setup, sums, LAST_FIFTH, uniform_errors, row_variance)
    variance = float(whole.influence @ whole.influence + whole.extra_variance)
    short = finished.size - finished.sum()
    notes = [] if exact else [_bias_label(kept_share)]
    notes += [f"{short:,} of {finished.size:,} runs fell short and are left out."] if short else []
    if setup.uncovered:
        notes.append(
            f"Up to {100 * setup.uncovered:.2g}% of its choices were logged too rarely to replay. "
            "The interval lets those earn anything."
        )
    if setup.crossed:
        notes.append("Each run is scored on users that it did not learn from.")
    if setup.share_in_time_order:
        rounds = sums["rows"][:, 1].sum() / finished.sum()
        notes.append(f"Each run went through the log in time order, in about {rounds:,.0f} rounds.")
    rewards = lowest, highest = setup.log.problem.reward_range
    bounds, last_bounds = (Reported(b, b.value, setup.uncovered, rewards) for b in (whole, last))
    # What the uncovered choices could add or take away counts as two standard errors.
    unknown_part = setup.uncovered * max(highest - whole.value, whole.value - lowest) / 2
    return replace(
        blank,
        value=whole.value,
        bounds=bounds,
        variance=variance + unknown_part**2,
        influence=whole.influence,
        freedom=whole.freedom,
        note=" ".join(notes),
        last_fifth=Interval(last.value, *last_bounds(0.05)),
        runs=int(finished.sum()),
        rows_kept=float(values.shape[1] * setup.horizon),
        positives_kept=float(positives / passes),
        effective_rows=_effective_rows(sums["groups"][:, WHOLE_RUN, MASS], setup.log),
        outcome_shares=sums["outcomes"].sum(axis=0) / sums["outcomes"].sum(),
        arm_shares=sums["arms"].sum(axis=0) / sums["arms"].sum(),
        curve=_curve(setup, sums["spans"], bounds, variance, row_variance),
        checks=(check,) if exact else (),
    )


def variance_of(sums: Arrays, window: int, uniform_errors: Floats) -> VarianceParts:
    groups = sums["groups"][:, window]
    weight = groups[:, WEIGHT].sum() / len(groups)
    centre = groups[:, SCORE].sum() / groups[:, WEIGHT].sum()
    errors = (groups[:, SCORE] - centre * groups[:, WEIGHT]) / weight
    return variance_parts(sums["values"][:, window], errors, uniform_errors)


def _bounds(
    setup: ReplaySetup, sums: Arrays, window: int, uniform_errors: Floats, row_variance: float
) -> MeanBounds:
    values, groups = sums["values"][:, window], sums["groups"][:, window]
    value = float(np.nanmean(values))
    parts = variance_of(sums, window, uniform_errors)
    log, mass = setup.log, groups[:, MASS]
    rows = _effective_rows(mass, log)
    extra = parts.learning + parts.monte_carlo
    bounds = MeanBounds(value, parts.influence, 1 / rows, log.problem.reward_range, extra)
    shares = mass.sum(axis=0) / max(mass.sum(), 1e-300)
    return Allowance.of(log, shares, parts.influence, row_variance / rows, rows, rows).applied(
        bounds
    )


def _effective_rows(mass: Floats, log: Log) -> float:
    """Kish's count. The groups' scatter about an even share stands for that of the rows."""
    shares, rows = mass.sum(axis=0) / max(mass.sum(), 1e-300), len(log)
    if log.users:  # their groups are uneven
        filled = log.users.shares > 0
        scatter = ((shares - log.users.shares)[filled] ** 2 / log.users.shares[filled]).sum()
        alike = min(log.arm_design_effect, rows / log.units)  # rows that are kept or lost together
        return float(rows / (1 + scatter * max(rows / filled.sum() / alike, 1)))
    shares = shares if shares[rows:].any() else shares[:rows]
    return float(1 / (shares.var() * len(shares) + 1 / rows))


def _kept_against_forecast(setup: ReplaySetup, name: str, rows: Floats) -> tuple[float, Check]:
    """With true propensities and full support, every policy keeps rows at the same rate."""
    summary = setup.log.summary
    expected = setup.threshold * summary.total_weight
    read, kept = rows.sum(axis=0)
    share = float(kept / max(read, 1) / (expected / summary.rows))
    noise = sqrt(
        setup.log.arm_design_effect / expected + 1 / max(read * expected / summary.rows, 1)
    )
    message = f"Replay kept {share:.0%} of the rows forecast for '{name}'."
    # Counts are near Poisson, whose square root has a steady spread.
    if (
        setup.method == "replay"
        and abs(2 * (sqrt(share) - 1)) > max(4 * noise, 0.05) + setup.uncovered
    ):
        message += (
            " The propensities are wrong, or it chooses arms where the logging policy never did, "
            "so its score would be biased."
        )
        return share, Check("rows kept", "fail", message, "estimate", name, share)
    return share, Check("rows kept", "pass", message, "estimate", name, share)


def _bias_label(kept_share: float) -> str:
    return (
        f"Biased: about {max(1 - kept_share, 0):.0%} of the learner's choices were logged too "
        "rarely to be learned from, so its history leans towards the logging policy's arms."
    )


def _curve(
    setup: ReplaySetup, spans: Floats, final: Reported, variance: float, row_variance: float
) -> pl.DataFrame:
    """The band is the final interval, widened by the extra chance in shorter runs."""
    so_far = spans.cumsum(axis=2)
    drawn = so_far[:, WEIGHT].any(axis=0)  # in time order, the first spans may hold no row
    so_far = so_far[:, :, drawn]
    totals = so_far.sum(axis=0)
    value = totals[SCORE] / totals[WEIGHT]
    between = (((so_far[:, SCORE] - value * so_far[:, WEIGHT]) / totals[WEIGHT]) ** 2).sum(axis=0)
    chance = np.maximum(between, row_variance / totals[WEIGHT])
    widening = np.sqrt(1 + np.maximum(chance - chance[-1], 0) / variance) if variance else 1
    low, high = final(0.05)
    lowest, highest = setup.log.problem.reward_range
    return pl.DataFrame(
        {
            "round": curve_ends(setup.horizon)[drawn],
            "value": value,
            "low": np.minimum(np.maximum(value - widening * (final.value - low), lowest), value),
            "high": np.maximum(np.minimum(value + widening * (high - final.value), highest), value),
        }
    )
