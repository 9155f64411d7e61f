"""The report of one result."""

from pkgutil import resolve_name

from replay.formatting import counted, exact
from replay.report.answer import answer_of
from replay.report.document import Section, render
from replay.report.view import View
from replay.results.result import Result

# Functions of report/sections/, in the order of the page.
_SECTIONS = (
    "decision.descriptions",
    "scores.scores",
    "decision.rates",
    "decision.segments",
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
_MOST_REVENUES = 5  # in the line under the title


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
    builders = (resolve_name(f"replay.report.sections.{name}") for name in _SECTIONS)
    return [section for build in builders if (section := build(view))]


def _intro(view: View) -> str:
    if (log := view.record.log) is None:
        return "Policies run online against a model. No log was replayed."
    intro = f"A log of {counted(log.rows, 'row')}, each showing one of {counted(log.arms, 'arm')}."
    earning = [f"{each.label} = {exact(each.revenue)}" for each in log.outcomes if each.revenue]
    if 0 < len(earning) <= _MOST_REVENUES:
        intro += (
            f" {'Mean revenue' if log.prices_vary else 'Revenue'} by outcome: {', '.join(earning)}."
        )
    if log.propensity == "estimate":
        intro += " Its propensities were estimated, not logged."
    return intro + " The logging policy is what made the log."
