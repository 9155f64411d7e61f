"""The answer: a winner with its lift, the policies that cannot be told apart, or neither."""

from collections.abc import Collection, Sequence
from math import ceil, floor, log10
from typing import Literal

from pydantic import BaseModel

from replay.checks import Check
from replay.errors import listing
from replay.formatting import number
from replay.inference.comparison import Comparison
from replay.inference.estimate import Estimate, Interval
from replay.log.log import Log

_WORTHWHILE_LIFT = 0.1  # of the logging policy's revenue: what a log should be able to show
_MOST_NAMES = 4
_Z_POWER = 0.84  # an 80% chance
_MOST_GROWTH = 1000  # past this many times the log, a count of rows means nothing


class Bounded(BaseModel):
    value: float
    low: float
    high: float


class Verdict(BaseModel):
    kind: Literal["winner", "tie", "cannot-tell", "model-only"]
    text: str  # the answer, in a few plain sentences
    leaders: list[str] = []  # the winner, or those that cannot be told from the best
    lift: Bounded | None = None  # the first leader's revenue per row less the logging policy's
    relative_lift: Bounded | None = None  # the same over the logging policy's, when that is > 0
    rows_needed: int | None = None
    findings: list[str] = []  # further sentences, such as what context is worth


def is_decisive(estimate: Estimate) -> bool:
    """Whether the estimate may take part in naming a winner."""
    failed = any(check.status == "fail" for check in estimate.checks)
    return estimate.value is not None and estimate.basis == "log" and not failed


def decide(
    headlines: Sequence[Estimate],
    logging: Estimate,
    checks: Sequence[Check],
    log: Log,
    contextual: Collection[str] = (),
    anytime: bool = False,
) -> tuple[Verdict, Comparison | None]:
    """A winner must beat every other policy, and the logging policy, on the log's own evidence."""
    scored = sorted(filter(is_decisive, headlines), key=_value, reverse=True)
    failed = [c for c in checks if c.status == "fail" and c.about != "model" and not c.policy]
    if failed:
        text = f"No policy can be recommended until this is put right. {failed[0].message}"
        return Verdict(kind="cannot-tell", text=text), None
    if not scored:
        return _without_evidence(headlines), None

    comparison = Comparison([*scored, logging], anytime)
    best = scored[0]
    verdict = _ranked(comparison, scored, logging, len(log))
    if unscored := [each.policy for each in headlines if each not in scored]:
        missing = f"The log cannot give an unbiased score for {_names(unscored)}"
        if verdict.kind == "winner":
            verdict.kind = "cannot-tell"
            verdict.text = (
                f"No winner can be named. {missing}. Among the rest, '{best.policy}' is best. "
                + _earnings(comparison, best, logging)
            )
        else:
            verdict.text += f" {missing}."
    if log.propensity_kind == "estimate":
        verdict.text += (
            " This rests on estimated propensities, so it holds only if the logging policy used "
            "nothing beyond the context."
        )
    verdict.lift = _bounded(comparison.difference(best, logging))
    verdict.relative_lift = _bounded(comparison.relative_lift(best, logging))
    verdict.findings = [*_worth_of_context(comparison, scored, contextual), *_late_risers(scored)]
    return verdict, comparison


def _ranked(
    comparison: Comparison, scored: Sequence[Estimate], logging: Estimate, rows: int
) -> Verdict:
    best = scored[0]
    level = [each for each in scored[1:] if not comparison.beats(best, each)]
    leaders = [each.policy for each in (best, *level)]
    earnings = _earnings(comparison, best, logging)
    if all(comparison.beats(logging, each) for each in scored):
        text = f"Keep the logging policy: it beats every policy scored here. {earnings}"
        return Verdict(kind="tie", text=text, leaders=leaders)

    if comparison.beats(best, logging):
        if not level:
            text = f"Ship '{best.policy}'. {earnings}"
            return Verdict(kind="winner", text=text, leaders=leaders)
        gap = comparison.difference(best, level[0])
        rivals = _names(leaders[1:])
        needed = _rows_to_show(gap.value, gap, comparison.z, rows)
        text = f"'{best.policy}' is safe to ship, though the log cannot tell it from {rivals}. "
        text += earnings
        if needed:
            text += f" If the gap between the top two held, about {needed:,} rows would show it."
        return Verdict(kind="tie", text=text, leaders=leaders, rows_needed=needed)

    lift = comparison.difference(best, logging)
    worthwhile = _WORTHWHILE_LIFT * abs(_value(logging))
    text = f"None of these policies is shown to beat the logging policy. {earnings}"
    # The leader may be all but the logging policy itself, whose lift of nothing is known closely.
    lifts = (comparison.difference(each, logging) for each in scored)
    vaguest = max(lifts, key=lambda each: each.high - each.low)
    if needed := _rows_to_show(worthwhile, vaguest, comparison.z, rows):
        text += f" About {needed:,} rows would show a lift of {_WORTHWHILE_LIFT:.0%}."
    elif needed := _rows_to_show(lift.value, lift, comparison.z, rows):
        text += f" If that lift held, about {needed:,} rows would show it."
    return Verdict(kind="cannot-tell", text=text, leaders=leaders, rows_needed=needed)


def _without_evidence(headlines: Sequence[Estimate]) -> Verdict:
    guessed = [each for each in headlines if each.value is not None]
    if not guessed:
        text = f"No policy could be scored. {headlines[0].note}"
        return Verdict(kind="cannot-tell", text=text.strip())
    best = max(guessed, key=_value)
    text = (
        "No winner can be named, as every score here rests on a model or is biased. "
        f"On those scores '{best.policy}' leads, with {number(best.value)} per row."
    )
    return Verdict(kind="model-only", text=text, leaders=[best.policy])


def _names(names: Sequence[str]) -> str:
    if 1 < len(names) <= _MOST_NAMES:
        return f"{listing(names[:-1])} and '{names[-1]}'"
    return listing(names, _MOST_NAMES)


def _earnings(comparison: Comparison, policy: Estimate, logging: Estimate) -> str:
    when = f"Over its first {policy.horizon:,} rounds " if policy.horizon else ""
    return (
        f"{when}'{policy.policy}' earns {number(policy.value)} per row, "
        f"{_gap(comparison, policy, logging, 'the logging policy')}."
    )


def _gap(comparison: Comparison, first: Estimate, second: Estimate, other: str) -> str:
    lift = comparison.relative_lift(first, second)
    gap = lift or comparison.difference(first, second)
    size = f"{abs(gap.value):.1%}" if lift else number(abs(gap.value))
    low, high = (f"{end:+.1%}" if lift else number(end, signed=True) for end in (gap.low, gap.high))
    direction = "less" if gap.value < 0 else "more"
    return f"{size} {direction} than {other} (95% interval {low} to {high})"


def _rows_to_show(gap: float, interval: Interval, z: float, rows: int) -> int | None:
    """Rows, to two digits, at which this gap would likely stand clear of zero."""
    if gap <= 0:
        return None
    growth = ((z + _Z_POWER) * (interval.high - interval.low) / (2 * z) / gap) ** 2
    if not 1 < growth <= _MOST_GROWTH:
        return None
    unit = 10 ** max(floor(log10(rows * growth)) - 1, 0)
    return ceil(rows * growth / unit) * unit


def _worth_of_context(
    comparison: Comparison, scored: Sequence[Estimate], contextual: Collection[str]
) -> list[str]:
    using = next((each for each in scored if each.policy in contextual), None)
    ignoring = next((each for each in scored if each.policy not in contextual), None)
    if not using or not ignoring:
        return []
    if comparison.beats(using, ignoring):
        lead = "Context pays"
    elif comparison.beats(ignoring, using):
        lead = "Context does not pay here"
    else:
        lead = "The log does not show that context pays"
    gap = _gap(comparison, using, ignoring, f"the best that ignores it, '{ignoring.policy}'")
    return [f"{lead}: the best policy that uses it, '{using.policy}', earns {gap}."]


def _late_risers(scored: Sequence[Estimate]) -> list[str]:
    best = scored[0]
    pace = best.last_fifth or best.interval
    rising = [e.policy for e in scored if pace and e.last_fifth and e.last_fifth.low > pace.high]
    if not rising:
        return []
    return [
        f"In the last fifth of the run, {_names(rising)} earned more than '{best.policy}'. "
        "Over a longer horizon the ranking may change."
    ]


def _value(estimate: Estimate) -> float:
    return float("-inf") if estimate.value is None else estimate.value


def _bounded(interval: Interval | None) -> Bounded | None:
    return Bounded(**interval._asdict()) if interval else None
