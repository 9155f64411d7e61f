"""Checks on a whole log: whether its propensities fit what was shown, and how much it holds."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammainccinv, gammaincinv

from replay.arrays import Floats
from replay.checks import Check
from replay.diagnostics.users import scatter_by_user, user_checks
from replay.errors import listing
from replay.log.log import Log

FALSE_ALARMS = 1e-3  # the chance that a sound log fails, over all its arms
# A log fails when arms with this share of the offers are off by this much, or all are on average.
LEAST_SHARE, ARM_TOLERANCE, OVERALL_TOLERANCE = 0.01, 0.1, 0.05
FEW_EFFECTIVE_ROWS = 100
FEW_POSITIVES = 100


@dataclass(frozen=True, eq=False)
class ArmTotals:
    """Sums by arm, with u a row's own weight and p its propensity."""

    offered: Floats  # u, over the rows where the arm is eligible
    shown: Floats  # u, over the rows where it was shown
    weight: Floats  # u / p, likewise
    squares: Floats  # (u / p)^2, likewise
    positives: int

    @property
    def shares(self) -> Floats:
        return self.shown / np.where(self.offered > 0, self.offered, 1)


def arm_totals(log: Log) -> ArmTotals:
    arms = len(log.problem.arms)
    offered, shown, weight, squares = np.zeros((4, arms))
    positives = 0
    for batch in log.batches():
        if slots := batch.candidates.shape[1]:
            each = np.repeat(batch.weight, slots)
            offered += np.bincount(batch.candidates.ravel() + 1, each, arms + 1)[1:]
        else:
            offered += batch.weight.sum()
        inverse = batch.weight / batch.propensity
        shown += np.bincount(batch.arm, batch.weight, arms)
        weight += np.bincount(batch.arm, inverse, arms)
        squares += np.bincount(batch.arm, inverse**2, arms)
        positives += int(np.count_nonzero(batch.reward))
    return ArmTotals(offered, shown, weight, squares, positives)


def log_health(log: Log) -> list[Check]:
    totals = arm_totals(log)
    positives = Check(
        "positive outcomes",
        "pass" if totals.positives >= FEW_POSITIVES else "warn",
        f"{totals.positives:,} of {len(log):,} rows earned or lost something. That count, more "
        "than the rows, sets how small a difference can be seen.",
        value=totals.positives,
    )
    if log.propensity_kind == "none":
        message = "The log has no propensities, so every score rests on a model alone."
        return [Check("support", "warn", message), positives, *user_checks(log)]

    if not log.has_marginals:
        return [positives, *user_checks(log)]

    effective = float(totals.weight.sum() ** 2 / totals.squares.sum())
    heaviest = 1 / log.summary.least_propensity
    share = float(heaviest / totals.weight.sum())
    return [
        _support(log, totals),
        Check(
            "effective sample size",
            "pass" if effective >= max(FEW_EFFECTIVE_ROWS, len(log) / 20) else "warn",
            f"Across all arms, {len(log):,} rows are worth {effective:,.0f} equally weighted ones.",
            value=effective,
        ),
        Check(
            "largest weight",
            "pass" if share <= 0.01 else "warn",
            f"Row {log.summary.limiting_row + 1} has the largest weight, "
            f"{round(heaviest, 1):,.9g}, which is {100 * share:.2g}% of the whole log's.",
            value=heaviest,
        ),
        positives,
        *user_checks(log),
    ]


def _support(log: Log, totals: ArmTotals) -> Check:
    """Over the rows that offer an arm, 1[shown] / p has mean 1 if p is right and never 0."""
    arms, effect, by_arm = np.flatnonzero(totals.offered), log.arm_design_effect, totals.squares
    if log.users:
        by_arm = np.maximum(effect * by_arm, scatter_by_user(log, log.users, totals.offered))
    # The last entry is all arms together, which finds what is too thinly spread to show in one.
    offered, weight, squares = (
        np.append(each[arms], each.sum()) for each in (totals.offered, totals.weight, by_arm)
    )
    alpha = np.append(np.full(len(arms), 1 / len(arms)), 1) * FALSE_ALARMS / 4
    low, high = _total_bounds(weight, squares, effect / log.summary.least_propensity, alpha)
    ratio = weight / offered
    off = (low > offered) | (high < offered)
    overall = float(ratio[-1])
    if not off.any():
        message = "How often each arm was shown is compatible with the propensities."
        return Check("support", "pass", message, value=overall)

    gap = np.abs(ratio - 1) * off
    far_share = offered[:-1][gap[:-1] > ARM_TOLERANCE].sum() / offered[-1]
    matters = far_share >= LEAST_SHARE or gap[-1] > OVERALL_TOLERANCE
    found = f"arms were shown {overall:.3g} times as often as they were offered"
    if off[:-1].any():
        order = np.argsort(-gap[:-1], kind="stable")[: off[:-1].sum()]
        worst, *others = (log.problem.arms[arm] for arm in arms[order])
        found = f"arm '{worst}' was shown {ratio[order[0]]:.3g} times as often as it was offered"
        found += f" (also off: {listing(others, 5)})" if others else ""
    message = (
        f"Weighted by 1 / propensity, {found}, where 1 is expected. Either the propensities are "
        "wrong, rows were filtered by arm, or some arms had next to no chance on some rows. If "
        "they were not eligible there, name each row's eligible arms with `candidates`."
    )
    return Check("support", "fail" if matters else "warn", message, value=overall)


def _total_bounds(
    total: Floats, squares: Floats, heaviest: float, alpha: Floats
) -> tuple[Floats, Floats]:
    """One-sided bounds on the mean of a sum of weighted Poisson counts, by a gamma approximation.

    The upper one adds as many of the heaviest rows as could all have gone unseen.
    """
    seen = total > 0
    scale = squares / np.where(seen, total, 1)
    shape = np.where(seen, total, 1) / np.where(seen, scale, 1)
    unseen = -np.log(alpha) * heaviest
    return scale * gammaincinv(shape, alpha), scale * gammainccinv(shape, alpha) + unseen
