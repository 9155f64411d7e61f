"""Several results side by side."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from replay.formatting import counted, exact
from replay.report.answer import heading, lift
from replay.report.charts import Mark, interval_plot
from replay.report.document import Section, render
from replay.report.palette import palette
from replay.report.sections.health import check_table
from replay.report.tables import Cell, Table, estimate_cell, table_of
from replay.report.view import REVENUE, Row, View, basis, phrase, span
from replay.results.result import Result

Views = Mapping[str, View]


def views_of(results: Mapping[str, Result]) -> dict[str, View]:
    """A view of each result by its name, with one colour per policy across them all."""
    looks = palette(policy for result in results.values() for policy in View(result).policies)
    return {name: View(result, looks) for name, result in results.items()}


def comparison_page(views: Views) -> str:
    return render(
        "comparison.html",
        title=f"{counted(len(views), 'result')} side by side",
        intro="Each verdict is as it was saved. Nothing here tests one result against another.",
        cautions=cautions(views),
        sections=[_verdicts(views), _scores(views), *_limits(views)],
    )


def cautions(views: Views) -> list[str]:
    """The ways in which the results are not alike."""

    def log(view: View) -> str:
        facts = view.record.log
        return f"log {facts.fingerprint}" if facts else "no log"

    def revenues(view: View) -> str:
        return ", ".join(sorted(f"{each.label}={exact(each.revenue)}" for each in view.outcomes))

    def horizons(view: View) -> str:
        rounds = sorted({score["horizon"] for score in view.ranked} - {None})
        return " and ".join(counted(each, "round") for each in rounds)

    ways: dict[str, Callable[[View], str]] = {
        "Different logs, or one log read in different ways, so the scores may not compare": log,
        "Different revenues, so the scores are in different units": revenues,
        "Different horizons, and a learner scores higher over a longer run": horizons,
    }
    found = []
    for warning, describe in ways.items():
        described = {name: text for name, view in views.items() if (text := describe(view))}
        if len(set(described.values())) > 1:
            found.append(f"{warning}: {'; '.join(map(' has '.join, described.items()))}.")
    return found


def score_matrix(views: Views) -> Table:
    """A row for each policy and a column for each result."""
    rows = []
    for policy, marks in _marks(views).items():
        cells = {
            name: estimate_cell(mark.value, mark.low, mark.high) for name, mark in marks.items()
        }
        owner = Cell(policy, look=next(iter(marks.values())).look)
        rows.append([owner, *(cells.get(name, Cell()) for name in views)])
    return Table(["Policy", *views], rows)


def _verdicts(views: Views) -> Section:
    rows: list[Row] = []
    for name, view in views.items():
        verdict, log = view.record.verdict, view.record.log
        gain = lift(verdict)
        rows.append(
            {
                "Result": Cell(name, detail=view.record.title),
                "Verdict": Cell(heading(view), detail=verdict.text),
                "Leader's lift": Cell(gain.value, gain.key, gain.bounds) if gain else None,
                "Rows": log.rows if log else None,
            }
        )
    text = "What each result concluded, and its leader's lift over its own logging policy."
    return Section("Verdicts", text, table_of(rows))


def _scores(views: Views) -> Section:
    marks = [mark for by_result in _marks(views).values() for mark in by_result.values()]
    return Section(
        "Scores",
        "Each policy's revenue per row in each result, with its 95% interval.",
        replace(score_matrix(views), caption="As a table"),
        interval_plot(marks, REVENUE),
    )


def _limits(views: Views) -> list[Section]:
    tables = [check_table(view.limits, name) for name, view in views.items() if view.limits]
    text = "The checks that each result did not pass."
    return [Section("What limits trust", text, tables)] if tables else []


def _marks(views: Views) -> dict[str, dict[str, Mark]]:
    """By policy, then by result."""
    marks: dict[str, dict[str, Mark]] = {}
    for name, view in views.items():
        for score in view.ranked:
            policy = score["policy"]
            detail = phrase(score["method"], span(score), view.constants(policy), basis(score))
            marks.setdefault(policy, {})[name] = view.mark(score, name, detail, group=policy)
    for name, view in views.items():
        if level := view.logging:
            mark = Mark(name, level.value, level.low, level.high, group=level.label)
            marks.setdefault(level.label, {})[name] = mark
    return marks
