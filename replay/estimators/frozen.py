"""Scores for frozen policies, from one pass over the whole log."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from replay.diagnostics.forced import require_support
from replay.diagnostics.weights import unlogged_gap, weight_checks, weight_gap
from replay.errors import Unanswerable
from replay.estimators.gathering import Progress, gather
from replay.estimators.importance import snips
from replay.estimators.method import REWARD_MODEL, Method, Reading, Scoring
from replay.inference.anytime import AnytimeBounds
from replay.inference.estimate import LOGGING_POLICY, Estimate
from replay.inference.intervals import Reported
from replay.inference.sums import WeightedSums
from replay.log.log import Log
from replay.policies.contract import Frozen

_PROPENSITY_NOTES = {
    "by-arm": "It takes each arm's share of the rows as its propensity.",
    "estimate": "The propensities are estimated: it is biased if the logging policy used anything "
    "beyond the context.",
    "none": "Without propensities, its interval does not allow for a wrong model.",
}


def estimate_frozen(
    scoring: Scoring, policies: Sequence[Frozen], methods: Sequence[Method]
) -> list[Estimate]:
    """An estimate for each policy, which must be prepared, and each method."""
    log, estimates = scoring.log, []
    model = scoring.reward_model if any(REWARD_MODEL in each.needs for each in methods) else None
    for progress in gather(log, policies, methods, model):
        try:
            require_support(log, progress.policy)
            estimates += _estimates(log, progress, methods, scoring.settings.anytime)
        except Unanswerable as reason:
            estimates += [method.refusal(progress.policy.name, reason) for method in methods]
    return estimates


def logging_estimate(log: Log, anytime: bool = False) -> Estimate:
    """What the logging policy earned per row."""
    sums = WeightedSums(log.problem, {})
    for batch in log.batches():
        sums.add(batch, np.ones(len(batch)), None, None)
    estimate = _estimate(log, sums, snips(sums), 0.0, sums.largest if anytime else None)
    return replace(estimate, note="")


def _estimates(
    log: Log, progress: Progress, methods: Sequence[Method], anytime: bool
) -> list[Estimate]:
    name, sums = progress.policy.name, progress.sums
    if progress.refusal:
        raise Unanswerable(progress.refusal)
    if progress.model_refusal and progress.shown is not None:
        raise Unanswerable(progress.model_refusal)
    if not sums.kept:
        raise Unanswerable("No logged row shows an arm that it would have picked there.")
    heaviest = max(1 / log.summary.least_propensity, sums.largest)
    facts: dict[str, Any] = {"policy": name}
    if progress.shown is None:
        gap = weight_gap(sums, heaviest, log.arm_design_effect)
        facts["checks"] = weight_checks(name, sums, gap)
    else:
        gap = unlogged_gap(log, progress.shown)
        facts |= {"arm_shares": progress.shown / progress.shown.sum(), "outcome_shares": None}
    return [
        method.refusal(name, progress.model_refusal)
        if progress.model_refusal and REWARD_MODEL in method.needs
        else replace(
            _estimate(log, sums, reading := method.read(sums), gap, heaviest if anytime else None),
            method=method.name,
            basis="log" if reading.biased is None else method.basis,
            **facts,
        )
        for method in methods
        if method.read
    ]


def _estimate(
    log: Log, sums: WeightedSums, reading: Reading, uncovered: float, heaviest: float | None
) -> Estimate:
    """With `heaviest`, a bound on any row's weight, the interval is the anytime-valid one."""
    rewards = lowest, highest = log.problem.reward_range
    allowance = sums.allowance(log)
    unbiased, notes = allowance.applied(reading.unbiased), [reading.note] * bool(reading.note)
    value = unbiased.value if reading.biased is None else reading.biased
    slack = 1e-9 * max(abs(lowest), abs(highest))
    if not lowest - slack <= value <= highest + slack:
        cause = "noise in the importance weights" if reading.biased is None else "the model"
        notes.append(
            f"It lies outside the range of revenues, {lowest:g} to {highest:g}, through {cause}. "
            "Clipping it would bias it."
        )
    if sums.count < len(log):
        notes.append(f"It is scored on the {sums.count:,} rows that it did not learn from.")
    if log.propensity_kind in _PROPENSITY_NOTES:
        notes.append(_PROPENSITY_NOTES[log.propensity_kind])

    bounds: Any = unbiased
    if heaviest is not None:
        bounds = AnytimeBounds.of(sums, heaviest, rewards, allowance.cautious_effect)
    # What the uncovered choices could add or take away counts as two standard errors.
    unknown_part = uncovered * max(highest - value, value - lowest) / 2
    total = sums.weight.sum()
    return Estimate(
        policy=LOGGING_POLICY,
        method="log",
        value=value,
        note=" ".join(notes),
        bounds=Reported(bounds, value, uncovered, rewards),
        variance=float(unbiased.influence @ unbiased.influence + unknown_part**2),
        influence=unbiased.influence,
        freedom=unbiased.freedom,
        rows_kept=sums.kept,
        positives_kept=sums.positives,
        effective_rows=sums.effective_rows / allowance.design_effect,
        outcome_shares=sums.by_outcome / total,
        arm_shares=sums.by_arm / total,
    )
