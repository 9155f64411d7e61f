"""Scores for frozen policies, from one pass over the whole log."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from replay.arrays import Arrays
from replay.diagnostics.forced import require_support
from replay.diagnostics.weights import unlogged_gap, weight_checks, weight_gap
from replay.errors import Unanswerable
from replay.estimators.gathering import Progress, absorb, gather, levels_of, packed, started
from replay.estimators.importance import snips
from replay.estimators.method import BLOCKS, REWARD_MODEL, Method, Reading, Scoring
from replay.inference.anytime import AnytimeBounds
from replay.inference.breakdown import Breakdown
from replay.inference.estimate import LOGGING_POLICY, Estimate
from replay.inference.intervals import Reported
from replay.inference.sums import WeightedSums
from replay.log.log import Log
from replay.log.row_store import Stretch
from replay.policies.contract import Frozen
from replay.policies.trainer import Trainer

TASK_ROWS, _MOST_TASKS = 250_000, 8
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
    log, breakdowns = scoring.log, scoring.breakdowns
    job = log, policies, methods, scoring.model_for(methods), breakdowns
    if (tasks := tasks_for(log)) == 1:
        progresses = gather(*job)
    else:
        progresses = [started(log, policy, methods, breakdowns) for policy in policies]
        results = scoring.runner_for_frozen.map("Scoring", _gather_stretch, (job, tasks), tasks)
        absorb(progresses, results)
    return [each for progress in progresses for each in estimates_from(scoring, progress, methods)]


def tasks_for(log: Log) -> int:
    """A power of two, by the log's length alone, so that no sum depends on the workers."""
    return min(2 ** max((len(log) // TASK_ROWS).bit_length() - 1, 0), _MOST_TASKS)


def _gather_stretch(shared: tuple[Any, int], number: int) -> Arrays:
    (log, policies, methods, model, breakdowns), tasks = shared
    return packed(gather(log, policies, methods, model, breakdowns, Stretch(number, tasks)))


def estimates_from(
    scoring: Scoring, progress: Progress, methods: Sequence[Method]
) -> list[Estimate]:
    try:
        trained = isinstance(progress.policy, Trainer)
        require_support(scoring.log, None if trained else progress.policy)
        return _estimates(scoring, progress, methods)
    except Unanswerable as reason:
        return [method.refusal(progress.policy.name, reason) for method in methods]


def logging_estimate(
    log: Log, anytime: bool = False, breakdowns: Sequence[Breakdown] = ()
) -> Estimate:
    """What the logging policy earned per row."""
    sums = WeightedSums(log.problem, {}, sum(len(each.levels) for each in breakdowns))
    for batch in log.batches([name for each in breakdowns for name in each.columns]):
        sums.add(batch, w := np.ones(len(batch)), None, None)
        sums.add_levels(batch, levels_of(batch, breakdowns), w, None, None)
    estimate = _estimate(log, sums, snips(sums), 0.0, sums.largest if anytime else None)
    return replace(estimate, note="", **_parts(log, LOGGING_POLICY, sums, snips, 0.0, breakdowns))


def _parts(
    log: Log,
    policy: str,
    sums: WeightedSums,
    read: Callable[[WeightedSums], Reading],
    uncovered: float,
    breakdowns: Sequence[Breakdown],
) -> dict[str, Any]:
    """An estimate's `levels` and `rates`."""

    whole = sums.allowance(log)

    def part(own: WeightedSums, read: Callable[[WeightedSums], Reading], extent: Any) -> Estimate:
        shares = None if whole.shares is None else own.weight / own.weight.sum()
        bounds = replace(whole, shares=shares, extent=extent).applied(read(own).unbiased)
        return Estimate(
            policy=policy,
            method="",
            value=bounds.value,
            bounds=Reported(bounds, bounds.value, uncovered, own.reward_range),
            variance=float(bounds.influence @ bounds.influence),
            freedom=bounds.freedom,
            influence=bounds.influence,
        )

    names = [(each.name, level) for each in breakdowns for level in each.levels]
    within = {name: sums.within(level) for level, name in enumerate(names)}
    return {
        "levels": {
            name: part(each, read, whole.extent)
            for name, each in within.items()
            if each.weight.any()
        },
        "rates": {
            name: part(sums.of_outcome(outcome), snips, (1.0, 1.0))
            for outcome, name in enumerate(log.problem.outcomes)
        },
    }


def _estimates(scoring: Scoring, progress: Progress, methods: Sequence[Method]) -> list[Estimate]:
    log, anytime = scoring.log, scoring.settings.anytime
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
        gap = progress.gap
        gap = weight_gap(sums, heaviest, log.arm_design_effect) if gap is None else gap
        facts["checks"] = weight_checks(name, sums, gap)
    else:
        gap = unlogged_gap(log, progress.shown)
        facts |= {"arm_shares": progress.shown / progress.shown.sum(), "outcome_shares": None}
    return [
        method.refusal(name, progress.model_refusal)
        if progress.model_refusal and {REWARD_MODEL, BLOCKS} & set(method.needs)
        else replace(
            _estimate(log, sums, reading := method.read(sums), gap, heaviest if anytime else None),
            method=method.name,
            basis="log" if reading.biased is None else method.basis,
            **facts,
            **_parts(log, name, sums, method.read, gap, scoring.breakdowns),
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
        notes.append(
            f"It is scored on {sums.count:,} rows, each unseen by the policy that it scores."
        )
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
