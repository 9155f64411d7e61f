"""The first screen: the verdict, the lift, the ranking and what limits trust in them."""

import math
from dataclasses import dataclass

from replay.checks import Check
from replay.formatting import counted, estimate, percent
from replay.inference.estimate import LOGGING_POLICY
from replay.report.charts import IntervalPlot, interval_plot
from replay.report.view import REVENUE, View, basis, phrase
from replay.results.record import Verdict

_MOST_LIMITS = 4
_TRAINED = (
    "A policy that learns is trained on the log, and scored on rows that it has not seen, "
    "exploring included."
)
_TONES = {"winner": "pass", "tie": "", "cannot-tell": "warn", "model-only": "warn"}


@dataclass(frozen=True)
class Lift:
    subject: str
    value: str
    bounds: str
    detail: str
    clear: bool  # of zero
    key: float


@dataclass(frozen=True)
class Answer:
    heading: str
    tone: str
    text: str
    lift: Lift | None
    ranking: IntervalPlot
    reading: str
    limits: list[tuple[str, str]]  # a status and a message
    more_limits: str
    findings: list[str]


def answer_of(view: View) -> Answer:
    verdict = view.record.verdict
    limits: list[tuple[str, str]] = list(
        dict.fromkeys((_status(view, check), _limit(view, check)) for check in view.limits)
    )
    rest = len(limits) - _MOST_LIMITS
    return Answer(
        heading=heading(view),
        tone=_TONES[verdict.kind] if view.record.log else "",
        text=verdict.text,
        lift=lift(verdict),
        ranking=_ranking(view),
        reading=_reading(view),
        limits=limits[:_MOST_LIMITS],
        more_limits=f"The report's checks list {rest:,} more." if rest > 0 else "",
        findings=verdict.findings,
    )


def heading(view: View) -> str:
    if view.record.winner is not None:
        return f"Best policy: {view.record.winner}"
    if view.record.verdict.recommended is not None:
        return f"Safe to ship: {view.record.verdict.recommended}"
    return {
        "tie": "No improvement found" if _is_loss(view.record.verdict) else "No single winner",
        "model-only": "From a model only" if view.record.log else "Simulated result",
    }.get(view.record.verdict.kind, "This log cannot tell")


def lift(verdict: Verdict) -> Lift | None:
    if (gain := verdict.lift) is None or not verdict.leaders:
        return None
    article = "the " * (verdict.baseline == LOGGING_POLICY)
    subject = f"{verdict.leaders[0]} over {article}{verdict.baseline}"
    clear = gain.low > 0 or gain.high < 0
    value, bounds = estimate(gain.value, gain.low, gain.high, signed=True)
    if (relative := verdict.relative_lift) is None:
        return Lift(subject, value, f"({bounds})", "revenue per row", clear, gain.value)
    share, low, high = map(_change, (relative.value, relative.low, relative.high))
    detail = f"{value} revenue per row ({bounds})"
    return Lift(subject, share, f"({low} to {high})", detail, clear, relative.value)


def _change(share: float) -> str:
    """With the digits that the verdict's text has, unless they would hide a small change."""
    return f"{share:+.1%}" if 0.001 <= abs(share) < math.inf else percent(share, signed=True)


def _rests_on(view: View, check: Check) -> bool:
    return check.about != "model" or any(score["basis"] != "log" for score in view.ranked)


def _status(view: View, check: Check) -> str:
    """The simulator's failure is no failure of a ranking that does not rest on it."""
    return check.status if _rests_on(view, check) else "warn"


def _limit(view: View, check: Check) -> str:
    """A check's message, saying what it bears on."""
    if not _rests_on(view, check):
        return f"{check.message} The ranking does not rest on this model."
    if check.policy is None or check.policy in check.message:
        return check.message
    return f"{check.policy}: {check.message}"


def _ranking(view: View) -> IntervalPlot:
    verdict = view.record.verdict
    tied = verdict.leaders if verdict.kind == "tie" and not _is_loss(verdict) else []
    failed = {check.policy for check in view.limits if check.status == "fail"}
    marks = []
    for score in view.ranked:
        policy = score["policy"]
        standing = phrase("tied for best" * (policy in tied), "failed a check" * (policy in failed))
        detail = phrase(standing, view.constants(policy), basis(score) if view.record.log else "")
        marks.append(view.mark(score, policy, detail))
    title = "Policies by revenue per row, with 95% intervals"
    return interval_plot(marks, REVENUE, title=title, reference=view.logging)


def _is_loss(verdict: Verdict) -> bool:
    """Whether even the leader surely earns less than the logging policy."""
    return verdict.lift is not None and verdict.lift.high < 0


def _reading(view: View) -> str:
    learners = {facts.name for facts in view.record.policies if facts.learns}
    horizons = {score["horizon"] for score in view.ranked if score["policy"] in learners} - {None}
    if not horizons:
        trained = any(score["policy"] in learners for score in view.ranked) and view.record.log
        return _TRAINED if trained else ""
    rounds = " or ".join(counted(horizon, "round") for horizon in sorted(horizons))
    return f"A policy that learns is scored on its first {rounds}, exploring included."
