"""The report of one result."""

from dataclasses import replace
from pkgutil import resolve_name

from replay.report.answer import answer_of
from replay.report.document import Section, render
from replay.report.view import View
from replay.results.result import Result

# Functions of report/sections/, in the order of the page.
_SECTIONS = (
    "decision.descriptions",
    "decision.rates",
    "decision.segments",
    "scores.scores",
    "learning.from_nothing",
    "learning.learning_curves",
    "learning.regret_curves",
    "behaviour.outcomes",
    "behaviour.arms",
    "margins.differences",
    "margins.sensitivity",
    "scores.methods",
    "scores.search",
    "health.checks",
    "health.log",
    "model.fit",
    "model.fidelity",
    "learning.costs",
    "settings.policies",
    "settings.study",
)


def report_page(result: Result) -> str:
    view = View(result)
    answer = answer_of(view)
    return render(
        "report.html",
        title=view.record.title,
        intro=answer.intro,
        answer=answer,
        sections=sections_of(view),
    )


def sections_of(view: View) -> list[Section]:
    builders = (resolve_name(f"replay.report.sections.{name}") for name in _SECTIONS)
    sections, say = (section for build in builders if (section := build(view))), view.wording.say
    return [replace(each, title=say(each.title), text=say(each.text)) for each in sections]
