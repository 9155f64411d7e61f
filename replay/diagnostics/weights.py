"""Whether the log covers what a policy does, and the checks on its weights."""

import numpy as np

from replay.arrays import Floats
from replay.checks import Check
from replay.errors import Unanswerable, listing
from replay.formatting import counted
from replay.inference.allowance import degrees_of_freedom
from replay.inference.intervals import MeanBounds
from replay.inference.sums import WeightedSums
from replay.log.log import Log

BEYOND_DOUBT = 1e-4  # a two-sided error rate
MOST_UNCOVERED = 0.05
FEW_EFFECTIVE_ROWS = 100
FEW_POSITIVES = 10
DOMINANT_SHARE = 0.1


def weight_gap(sums: WeightedSums, heaviest_possible: float, design_effect: float = 1.0) -> float:
    """How far the mean weight lies from 1, if that is beyond doubt, and otherwise 0.

    Raises Unanswerable for a large gap, unless rare, heavy rows that happened not to be logged
    could explain it. The caller widens the interval for any gap that is returned.
    """
    mean, rows = sums.mean_weight, sums.rows.sum()
    errors, gap = (sums.weight - mean * sums.rows) / rows, abs(mean - 1)
    if gap <= 2 * np.linalg.norm(errors) + 1e-6:  # single precision rounds this much
        return 0.0

    unseen = min(design_effect / sums.count, 1.0)
    freedom = degrees_of_freedom(sums.rows / rows, design_effect) if sums.has_users else np.inf

    def chance_explains(heaviest: float) -> bool:
        most = 2 * max(heaviest * sums.count / rows, 1.0)  # the heaviest yet is not the limit
        low, high = MeanBounds(mean, errors, unseen, (0.0, most), freedom=freedom)(BEYOND_DOUBT)
        return low <= 1 <= high

    if chance_explains(sums.largest):
        return 0.0
    if gap > MOST_UNCOVERED and not (mean < 1 and chance_explains(heaviest_possible)):
        raise Unanswerable(explained(mean))
    return gap


def unlogged_gap(log: Log, shown: Floats) -> float:
    """`weight_gap` for a log without propensities, where only arms never shown can be found."""
    unlogged = shown * (log.summary.counts.sum(axis=1) == 0)
    share = float(unlogged.sum() / shown.sum())
    if share > MOST_UNCOVERED:
        arms = listing((log.problem.arms[arm] for arm in np.flatnonzero(unlogged)), 5)
        raise Unanswerable(f"{share:.0%} of its choices are arms that the log never shows: {arms}.")
    return share


def explained(mean: float) -> str:
    found = f"Its mean importance weight is {mean:.4g}, where 1 is expected"
    if mean > 1:
        return (
            f"{found}: the propensities are too small, rows were filtered by arm, or the policy "
            "reads something that gives the logged arm away."
        )
    return (
        f"{found}: about {100 * (1 - mean):.2g}% of its choices fall where the logging policy "
        "never or hardly ever goes, or the propensities are too large or rounded."
    )


def weight_checks(policy: str, sums: WeightedSums, gap: float) -> tuple[Check, ...]:
    def check(name: str, sound: bool, message: str, value: float) -> Check:
        return Check(name, "pass" if sound else "warn", message, "estimate", policy, value)

    mean, effective = sums.mean_weight, sums.effective_rows
    share = float(sums.largest / sums.weight.sum())
    return (
        check(
            "mean weight",
            not gap,
            f"{explained(mean)} Its interval is wider to allow for that."
            if gap
            else f"Its mean importance weight, {mean:.3g}, is compatible with 1.",
            mean,
        ),
        check(
            "effective sample size",
            effective >= FEW_EFFECTIVE_ROWS,
            f"Its {sums.kept:,} matching rows are worth {effective:,.0f} equally weighted ones.",
            effective,
        ),
        check(
            "largest weight",
            share <= DOMINANT_SHARE,
            f"Its heaviest row makes up {100 * share:.2g}% of the estimate.",
            share,
        ),
        check(
            "positives kept",
            sums.effective_positives >= FEW_POSITIVES,
            f"Its score rests on the equal of {counted(round(sums.effective_positives), 'row')} "
            "that earned or lost something.",
            sums.effective_positives,
        ),
    )
