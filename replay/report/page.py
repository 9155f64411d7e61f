"""The report of one result."""

from replay.report.answer import answer_of
from replay.report.document import Section, render
from replay.report.numbers import counted
from replay.report.sections import scores
from replay.report.view import View
from replay.result import Result

_SECTIONS = (scores.scores, scores.methods)


def report_page(result: Result) -> str:
    view = View(result)
    return render(
        "report.html",
        title=view.record.title,
        intro=_intro(view),
        answer=answer_of(view),
        sections=sections_of(view),
    )


def sections_of(view: View) -> list[Section]:
    return [section for build in _SECTIONS if (section := build(view))]


def _intro(view: View) -> str:
    if (log := view.record.log) is None:
        return "A simulation. No log was used."
    return f"{counted(log.rows, 'row')}, {counted(log.arms, 'arm')}"
