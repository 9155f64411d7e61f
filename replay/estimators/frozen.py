"""Scores for frozen policies, from one pass over the whole log."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from replay.diagnostics.forced import require_support
from replay.diagnostics.weights import unlogged_gap, weight_checks, weight_gap
from replay.errors import Unanswerable
from replay.estimators import formulas as estimators
from replay.estimators.formulas import INTERVAL_OF, Reported
from replay.estimators.gathering import Progress, gather
from replay.inference.anytime import AnytimeBounds
from replay.inference.estimate import LOGGING_POLICY, Estimate
from replay.inference.sums import WeightedSums
from replay.log.log import Log
from replay.model.reward import cross_fitted
from replay.policies.contract import Frozen
from replay.policies.preparing import ready_and_refused

METHODS = ("ips", "snips", "dm", "dr", "sndr", "switch-dr", "dros", "replay", "dr-ns")
_MODEL_FREE = ("ips", "snips", "replay")

_NO_PROPENSITIES = (
    "The log has no propensities, so only a model ('dm' or 'simulation') can score this policy."
)
_PROPENSITY_NOTES = {
    "by-arm": "It takes each arm's share of the rows as its propensity.",
    "estimate": "The propensities are estimated: it is biased if the logging policy used anything "
    "beyond the context.",
    "none": "Without propensities, its interval does not allow for a wrong model.",
}


def estimate_frozen(
    log: Log,
    policies: Sequence[Frozen],
    methods: Sequence[str],
    *,
    seed: int,
    reward_model: Any = None,
    anytime: bool = False,
) -> list[Estimate]:
    """One estimate for each policy and method, in that order."""
    refusals = {m: _NO_PROPENSITIES for m in methods if log.propensity_kind == "none" and m != "dm"}
    modelled = [m for m in methods if m not in _MODEL_FREE and m not in refusals]
    ready, unready = ready_and_refused(policies, partial(_prepared, log, seed))
    model = None
    try:
        model = cross_fitted(log, reward_model) if modelled and ready else None
    except Unanswerable as reason:
        refusals |= dict.fromkeys(modelled, str(reason))
    possible = [method for method in methods if method not in refusals]
    found: dict[tuple[str, str], Estimate] = {}
    if possible and ready:
        progresses = gather(log, list(ready.values()), possible, model)
        for name, progress in zip(ready, progresses, strict=True):
            try:
                found |= {(name, e.method): e for e in _estimates(log, progress, possible, anytime)}
            except Unanswerable as reason:
                unready[name] = str(reason)
    return [
        found.get((policy.name, method))
        or no_estimate(policy.name, method, unready.get(policy.name) or refusals[method])
        for policy in policies
        for method in methods
    ]


def logging_estimate(log: Log, anytime: bool = False) -> Estimate:
    """What the logging policy earned per row."""
    sums = WeightedSums(log.problem, {})
    for batch in log.batches():
        sums.add(batch, np.ones(len(batch)), None, None)
    estimate = _estimate(log, sums, "snips", 0.0, sums.largest if anytime else None)
    return replace(estimate, policy=LOGGING_POLICY, method="log", note="")


def _prepared(log: Log, seed: int, policy: Frozen) -> Frozen:
    prepared = policy.prepared(log, seed)
    require_support(log, prepared)
    return prepared


def no_estimate(policy: str, method: str, reason: str) -> Estimate:
    basis: Any = "model" if method == "dm" else "log"
    return Estimate(policy=policy, method=method, basis=basis, note=reason)


def _estimates(
    log: Log, progress: Progress, methods: Sequence[str], anytime: bool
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
        gap = weight_gap(sums, heaviest)
        facts["checks"] = weight_checks(name, sums, gap)
    else:
        gap = unlogged_gap(log, progress.shown)
        facts |= {"arm_shares": progress.shown / progress.shown.sum(), "outcome_shares": None}
    return [
        no_estimate(name, method, progress.model_refusal)
        if progress.model_refusal and method not in _MODEL_FREE
        else replace(_estimate(log, sums, method, gap, heaviest if anytime else None), **facts)
        for method in methods
    ]


def _estimate(
    log: Log, sums: WeightedSums, method: str, uncovered: float, heaviest: float | None
) -> Estimate:
    """With `heaviest`, a bound on any row's weight, the interval is the anytime-valid one."""
    rewards = lowest, highest = log.problem.reward_range
    unbiased = INTERVAL_OF[method](sums, rewards)
    value, notes = unbiased.value, []
    basis: Any = "log"
    if method == "dm":
        value, basis = estimators.direct(sums), "model"
        notes.append("This rests on the reward model alone.")
    elif method in sums.shrinkages:
        shrunk, threshold = sums.shrinkages[method].best(sums.rows.sum(), sums.products[0, 0])
        if np.isfinite(threshold):
            value, basis = shrunk, "approximate"
            notes.append(f"Weights are tamed at {threshold:,.0f}, which adds some bias.")
    slack = 1e-9 * max(abs(lowest), abs(highest))
    if not lowest - slack <= value <= highest + slack:
        cause = "the model's prediction" if method == "dm" else "noise in the importance weights"
        notes.append(
            f"It lies outside the range of revenues, {lowest:g} to {highest:g}, through {cause}. "
            "Clipping it would bias it."
        )
    if sums.count < len(log):
        notes.append(f"It is scored on the {sums.count:,} rows that it did not learn from.")
    if log.propensity_kind in _PROPENSITY_NOTES:
        notes.append(_PROPENSITY_NOTES[log.propensity_kind])

    bounds: Any = unbiased if heaviest is None else AnytimeBounds.of(sums, heaviest, rewards)
    # What the uncovered choices could add or take away counts as two standard errors.
    unknown_part = uncovered * max(highest - value, value - lowest) / 2
    total = sums.weight.sum()
    return Estimate(
        policy="",
        method=method,
        basis=basis,
        value=value,
        note=" ".join(notes),
        bounds=Reported(bounds, value, uncovered, rewards),
        variance=float(unbiased.influence @ unbiased.influence + unknown_part**2),
        influence=unbiased.influence,
        rows_kept=sums.kept,
        positives_kept=sums.positives,
        effective_rows=sums.effective_rows,
        outcome_shares=sums.by_outcome / total,
        arm_shares=sums.by_arm / total,
    )
