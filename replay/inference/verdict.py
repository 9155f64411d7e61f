"""The answer in words: what to ship, what to expect of it, and what stopped the others."""

from collections.abc import Sequence
from math import ceil, floor, log10
from statistics import median_high
from typing import Literal

from pydantic import BaseModel

from replay.checks import Check
from replay.errors import listing
from replay.formatting import change, number
from replay.inference.comparison import ALPHA, Comparison, z_of
from replay.inference.estimate import LOGGING_POLICY, Estimate, Interval
from replay.inference.selection import Selection, Terms
from replay.log.log import Log

_WORTHWHILE_LIFT = 0.1  # of the baseline's revenue: what a log should be able to show
_MOST_NAMES = 4
Z_POWER = 0.84  # an 80% chance
_MOST_GROWTH = 1000  # past this many times the log, a count of rows means nothing


class Bounded(BaseModel):
    value: float
    low: float
    high: float


class Verdict(BaseModel):
    kind: Literal["winner", "tie", "cannot-tell", "model-only"]
    text: str  # the answer, in a few plain sentences
    lead: str = ""  # how `text` begins: what the other fields say too. The rest qualifies it
    recommended: str | None = None  # safe to ship, also when it ties with others
    leaders: list[str] = []  # that one or else the top scorer, then those that it does not beat
    as_good: list[str] = []  # those of the others that are safe to ship too
    context_pays: bool | None = None  # None where it was not tested
    baseline: str = LOGGING_POLICY
    # The first leader's revenue per row less the baseline's, allowing for its having been picked.
    lift: Bounded | None = None
    relative_lift: Bounded | None = None  # the same over the baseline's, when that is > 0
    rows_needed: int | None = None
    findings: list[str] = []  # further sentences, such as what context is worth


def is_decisive(estimate: Estimate) -> bool:
    """Whether the estimate may take part in naming a winner."""
    failed = any(check.status == "fail" for check in estimate.checks)
    return estimate.value is not None and estimate.basis == "log" and not failed


def decide(
    headlines: Sequence[Estimate],
    baseline: Estimate,
    checks: Sequence[Check],
    log: Log,
    terms: Terms | None = None,
) -> tuple[Verdict, Selection | None]:
    """A winner must beat every other policy, and the baseline, on the log's own evidence."""
    terms = terms or Terms()
    barred = [each.policy for each in headlines if each.policy in terms.repeating]
    if not barred:
        return _decide(headlines, baseline, checks, log, terms)
    verdict, selection = Verdict(kind="cannot-tell", text="No policy can be recommended."), None
    if showable := [each for each in headlines if each.policy not in barred]:
        verdict, selection = _decide(showable, baseline, checks, log, terms)
    ruled = "is ruled out, as it" if len(barred) == 1 else "are ruled out, as each"
    verdict.text += f" {_names(barred)} {ruled} could show one arm twice in a display."
    return verdict, selection


def _decide(
    headlines: Sequence[Estimate],
    baseline: Estimate,
    checks: Sequence[Check],
    log: Log,
    terms: Terms,
) -> tuple[Verdict, Selection | None]:
    scored = sorted(filter(is_decisive, headlines), key=_value, reverse=True)
    failed = [c for c in checks if c.status == "fail" and c.about != "model" and not c.policy]
    if failed:
        text = f"No policy can be recommended until this is put right. {failed[0].message}"
        return Verdict(kind="cannot-tell", text=text), None
    if not scored:
        return _without_evidence(headlines), None
    if not is_decisive(baseline):
        text = f"The log cannot score the baseline, '{baseline.policy}'. {baseline.note}"
        return Verdict(kind="cannot-tell", text=text.strip()), None

    selection = Selection(scored, baseline, terms, Comparison(terms.anytime))
    leader = selection.recommended or scored[0]
    lift = selection.expected_lift(leader)
    relative = selection.comparison.relative_lift(leader, baseline, selection.alpha(leader))
    relative = relative and relative._replace(value=lift.value / _value(baseline))
    earnings = (
        f"{_question(selection, leader)}'{leader.policy}' earns {number(leader.value)} per row"
    )
    gain = _gap(lift, relative, name_of(baseline))
    if lift.low > 0 and len(scored) > 1:
        earnings += f". Allowing for its being picked from {len(scored)}, expect {gain}."
    else:
        earnings += f", {gain}."
    unscored = [each.policy for each in headlines if each not in scored]
    if selection.recommended:
        verdict = _for(selection, leader, earnings, bool(unscored), len(log))
    else:
        verdict = _against(selection, earnings, len(log))
    verdict.text = " ".join([verdict.text, *_stopped(selection)])
    if unscored:
        verdict.text += f" The log cannot give an unbiased score for {_names(unscored)}."
    if log.propensity_kind == "estimate":
        verdict.text += (
            " This rests on estimated propensities, so it holds only if the logging policy used "
            "nothing beyond the context."
        )
    verdict.leaders = [each.policy for each in (leader, *selection.level_with(leader))]
    verdict.baseline, verdict.lift = baseline.policy, _bounded(lift)
    verdict.relative_lift = _bounded(relative)
    if terms.best_arm and selection.personalised:
        verdict.context_pays = selection.personalising_pays is not None
    verdict.findings = [*_worth_of_context(selection), *_late_risers(scored)]
    return verdict, selection


def _for(selection: Selection, pick: Estimate, earnings: str, unscored: bool, rows: int) -> Verdict:
    name, level = f"'{pick.policy}'", selection.level_with(pick)
    rivals = [each for each in level if each not in selection.breaches]
    rivals = [each for each in rivals if all(each is not r.policy for r in selection.reversals)]
    verdict = Verdict(kind="tie" if level else "winner", text="", recommended=pick.policy)
    verdict.as_good = [each.policy for each in rivals if each in selection.safe]
    caveat = ""
    if pick.horizon is None and (cold := _cold_start(selection)):
        verdict.lead = f"{name} beats {name_of(selection.baseline)}. {earnings}"
        caveat = (
            f" The learners here start from nothing and have {cold:,} rounds, so this does not say "
            "what they would earn once trained. The method 'progressive' does."
        )
    elif rivals:
        others = _names([each.policy for each in rivals])
        verdict.lead = (
            f"{name} is safe to ship, though the log cannot tell it from {others}. {earnings}"
        )
    else:
        verdict.lead = f"Ship {name}. {earnings}"
    if rivals:
        first, second = sorted((pick, rivals[0]), key=_value, reverse=True)
        gap = selection.comparison.difference(first, second)
        if needed := _rows_to_show(gap.value, gap, ALPHA, rows):
            verdict.lead += (
                f" If the gap between '{first.policy}' and '{second.policy}' held, about "
                f"{needed:,} rows would show it."
            )
        verdict.rows_needed = needed
    verdict.text = verdict.lead + caveat
    if unscored and not level:
        verdict.kind = "cannot-tell"
        verdict.text += f" Among those with a score, {name} is best."
    return verdict


def _against(selection: Selection, earnings: str, rows: int) -> Verdict:
    scored, baseline, other = selection.scored, selection.baseline, name_of(selection.baseline)
    if selection.breaches or selection.reversals:
        lead = f"No policy can be recommended. {earnings}"
        return Verdict(kind="cannot-tell", text=lead, lead=lead)
    if all(selection.comparison.beats(baseline, each) for each in scored):
        text = lead = f"Keep {other}: it beats every policy scored here. {earnings}"
        if cold := _cold_start(selection):
            lead = (
                f"Over {cold:,} rounds from nothing, no policy here earns as much as {other}. "
                + earnings
            )
            text = f"{lead} That does not say what a learner would earn once trained."
        return Verdict(kind="tie", text=text, lead=lead)
    text = lead = f"None of these policies is shown to beat {other}. {earnings}"
    # The leader may be all but the baseline itself, whose lift of nothing is known closely.
    margins = {(lift := selection.lift(each)).value - lift.low: each for each in scored}
    typical, best = margins[median_high(margins)], scored[0]
    worthwhile, lift = _WORTHWHILE_LIFT * abs(_value(baseline)), selection.lift(best)
    if needed := _rows_to_show(worthwhile, selection.lift(typical), selection.alpha(typical), rows):
        text += f" About {needed:,} rows would show a lift of {_WORTHWHILE_LIFT:.0%}."
    elif needed := _rows_to_show(lift.value, lift, selection.alpha(best), rows):
        text += f" If that lift held, about {needed:,} rows would show it."
    return Verdict(kind="cannot-tell", text=text, lead=lead, rows_needed=needed)


def _stopped(selection: Selection) -> list[str]:
    """Why the highest earner that beat the baseline is not the one recommended."""
    least, sentences = _value(selection.recommended or selection.baseline), []
    for policy, breach in list(selection.breaches.items())[:1]:
        rate, usual = (
            each.rates.get(breach.guardrail.name) for each in (policy, selection.baseline)
        )
        moved = (
            rate
            and usual
            and selection.comparison.relative_lift(rate, usual, selection.alpha(policy))
        )
        moves = moved and ": that rate moves by {} ({} to {})".format(*map(change, moved))
        fault = "breaks" if breach.sure else "is not shown to stay within"
        if _value(policy) > least:
            sentences.append(
                f"'{policy.policy}' earns more, but {fault} the guardrail "
                f"{breach.guardrail}{moves or ''}."
            )
    for each in (each for each in selection.reversals[:1] if _value(each.policy) > least):
        early, late = (_signed(margin) for margin in (each.early, each.late))
        sentences.append(
            f"'{each.policy.policy}' earns more on average, but its lead over "
            f"{name_of(each.rival)} has {'reversed' if each.late.value < 0 else 'faded'}: {early} "
            f"per row early in the log, and {late} in its last third."
        )
    return sentences


def name_of(policy: Estimate) -> str:
    return "the logging policy" if policy.policy == LOGGING_POLICY else f"'{policy.policy}'"


def _cold_start(selection: Selection) -> int | None:
    return next((each.horizon for each in selection.scored if each.horizon), None)


def _question(selection: Selection, policy: Estimate) -> str:
    if policy.horizon:
        return f"Over its first {policy.horizon:,} rounds from nothing, "
    return "Trained on this log, " if policy.policy in selection.terms.trained else ""


def _signed(margin: Interval) -> str:
    value, low, high = (number(each, signed=True) for each in margin)
    return f"{value} ({low} to {high})"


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


def _gap(gap: Interval, relative: Interval | None, other: str) -> str:
    shown = relative or gap
    size = f"{abs(shown.value):.1%}" if relative else number(abs(gap.value))
    low, high = (change(end) if relative else number(end, signed=True) for end in shown[1:])
    return (
        f"{size} {'less' if gap.value < 0 else 'more'} than {other} (95% interval {low} to {high})"
    )


def _rows_to_show(gap: float, interval: Interval, alpha: float, rows: int) -> int | None:
    """Rows, to two digits, at which this gap would likely stand clear of zero."""
    if gap <= 0:
        return None
    # The lower margin is the one that must be cleared. The upper allows for unseen windfalls.
    growth = ((1 + Z_POWER / z_of(alpha)) * (interval.value - interval.low) / gap) ** 2
    return rounded_up(rows * growth) if 1 < growth <= _MOST_GROWTH else None


def rounded_up(rows: float) -> int:
    unit = 10 ** max(floor(log10(rows)) - 1, 0)
    return ceil(rows / unit) * unit


def _worth_of_context(selection: Selection) -> list[str]:
    best_arm, paying = selection.terms.best_arm, selection.personalising_pays
    if not best_arm or not selection.personalised:
        return []
    using = paying or selection.personalised[0]
    pair = using, best_arm, selection.alpha(using)
    gap = selection.comparison.difference(*pair)
    lead = "Context pays" if paying else "The log does not show that context pays"
    gain = _gap(gap, selection.comparison.relative_lift(*pair), "the best single arm")
    return [f"{lead}. {_question(selection, using)}'{using.policy}' earns {gain}."]


def from_nothing(estimates: Sequence[Estimate]) -> list[str]:
    """The second question, where the ranking answers the first."""
    cold = [each for each in estimates if each.horizon and is_decisive(each)]
    if not cold or (interval := (best := max(cold, key=_value)).interval) is None:
        return []
    value, low, high = map(number, interval)
    return [
        f"Starting from nothing, the learner that earns most over its first {best.horizon:,} "
        f"rounds is '{best.policy}': {value} per row (95% interval {low} to {high}). The ranking "
        "does not rest on that."
    ]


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
