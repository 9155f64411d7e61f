"""The first screen: the action, the ranking, what limits trust, and the terms that they use."""

from dataclasses import dataclass, replace
from itertools import chain

from replay.checks import Check
from replay.formatting import counted, exact
from replay.report.action import Gain, action, gain, particulars, pick, rounds_of
from replay.report.charts import IntervalPlot
from replay.report.glossary import Glossary
from replay.report.sections.learning import about_rounds
from replay.report.shapes import keys
from replay.report.view import View, basis, phrase

Pairs = list[tuple[str, str]]
_MOST_LIMITS = 4
_MOST_REVENUES = 5  # in the line under the title
_TRAINED = "A policy that learns is trained on the log, and scored on rows that it has not seen."


@dataclass(frozen=True)
class Answer:
    intro: str
    heading: str
    tone: str
    gain: Gain | None
    particulars: Pairs
    text: str  # what the verdict says beyond those
    ranking: IntervalPlot
    reading: str
    limits: Pairs  # a status and a message
    more_limits: str
    findings: list[str]
    glossary: Glossary

    @property
    def sentences(self) -> list[str]:
        """For where there is no layout."""
        named = (f"{what}: {text}" for what, text in self.particulars)
        return list(filter(None, [str(self.gain or ""), *named, self.text, *self.findings]))

    @property
    def terms(self) -> list[Pairs]:
        """Those of the action, then the further ones of each limit."""
        return self.glossary.first_used_in(self._action, *self.limits)

    @property
    def ranking_terms(self) -> list[Pairs]:
        """The further ones of the ranking, then of each finding."""
        details = (phrase(mark.label, mark.badge, mark.detail) for mark in self.ranking.rows)
        legend = (key.text for key in keys(self.ranking))
        ranking = [self.ranking.title, self.reading, *details, *legend]
        findings = ([each] for each in self.findings)
        return self.glossary.first_used_in(self._action, ranking, *findings)[1:]

    @property
    def _action(self) -> list[str]:
        return [
            self.intro,
            self.heading,
            str(self.gain or ""),
            self.text,
            *chain(*self.particulars),
        ]


def answer_of(view: View) -> Answer:
    verdict, say = view.record.verdict, view.wording.say
    limits: Pairs = list(
        dict.fromkeys((_status(view, check), _limit(view, check)) for check in view.limits)
    )
    rest = len(limits) - _MOST_LIMITS
    return Answer(
        intro=_intro(view),
        heading=action(view),
        tone=tone(view),
        gain=gain(view),
        particulars=particulars(view),
        text=say(verdict.text.removeprefix(verdict.lead).strip()),
        ranking=ranking(view),
        reading=say(_reading(view)),
        limits=limits[:_MOST_LIMITS],
        more_limits=f"The report's checks list {rest:,} more." if rest > 0 else "",
        findings=[say(each) for each in (*verdict.findings, *_telling_apart(view))],
        glossary=Glossary(view.wording),
    )


def tone(view: View) -> str:
    if pick(view):
        return "pass"
    return "warn" if view.record.log and view.record.verdict.kind != "tie" else ""


def ranking(view: View) -> IntervalPlot:
    verdict = view.record.verdict
    gains = verdict.lift is not None and verdict.lift.low > 0
    tied = verdict.leaders if verdict.kind == "tie" and gains else []
    standings = dict.fromkeys(tied, "tied") | {verdict.baseline: "the baseline"}
    standings |= {pick(view) or "": "recommended"}
    failed = {check.policy for check in view.limits if check.status == "fail"}
    marks = []
    for score in view.ranked:
        policy = score["policy"]
        standing = phrase(standings.get(policy, ""), "failed a check" * (policy in failed))
        standing = phrase(standing, basis(score) if view.record.log else "")
        detail = phrase(view.plainly(policy), view.constants(policy))
        marks.append(replace(view.mark(score, policy, detail), badge=standing))
    return view.plot(marks, f"Policies by {view.wording.measure}, with 95% intervals")


def _intro(view: View) -> str:
    if (log := view.record.log) is None:
        return "Policies run online against a model. No log was replayed."
    intro = view.wording.say(f"A log of {counted(log.rows, 'row')} and {counted(log.arms, 'arm')}.")
    earning = [f"{each.label} = {exact(each.revenue)}" for each in log.outcomes if each.revenue]
    if 0 < len(earning) <= _MOST_REVENUES and not view.rate:
        revenue = "Mean revenue" if log.prices_vary else "Revenue"
        intro += f" {revenue} by outcome: {', '.join(earning)}."
    return intro + " Its propensities were estimated, not logged." * (log.propensity == "estimate")


def _telling_apart(view: View) -> list[str]:
    verdict = view.record.verdict
    found = []
    if view.ranked and (top := view.ranked[0]["policy"]) in verdict.as_good:
        found.append(
            f"'{top}' has the top score, but its lead may be luck. Such a tie goes to the surest "
            f"gain, or to the usual choice among trained policies: here '{verdict.recommended}'."
        )
    if verdict.recommended and verdict.rows_needed:
        found.append(
            f"It would take about {verdict.rows_needed:,} rows to tell '{verdict.recommended}' "
            "from its nearest rival, if the gap between them held."
        )
    return found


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


def _reading(view: View) -> str:
    if not (horizons := rounds_of(view)):
        trains = view.record.log and any(facts.learns for facts in view.record.policies)
        return _TRAINED if trains else ""
    rounds = " or ".join(counted(horizon, "round") for horizon in sorted(horizons))
    scored = f"A policy that learns is scored on its first {rounds}, exploring included."
    return f"{scored} {about_rounds(view)}".strip()
