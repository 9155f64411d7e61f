"""A result in brief, for the terminal and for notebooks."""

from replay.formatting import estimate, is_finite
from replay.report.answer import answer_of
from replay.report.document import render
from replay.report.sections.scores import score_notes
from replay.report.tables import Cell, Table, table_of
from replay.report.view import Row, View, basis
from replay.results.result import Result


def brief_table(view: View) -> Table:
    """The ranking, on one line a policy."""
    rows: list[Row] = [
        {"policy": score["policy"], "method": score["method"], "rounds": score["horizon"]}
        | _score(view, score["value"], score["low"], score["high"])
        | {"regret": score["regret"], "truth": view.cell(score["truth"])}
        for score in view.ranked
    ]
    if level := view.logging:
        value = _score(view, level.value, level.low, level.high)
        rows.append({"policy": level.label} | value | {"truth": view.cell(level.truth)})
    return table_of(rows)


def brief_notes(view: View) -> list[str]:
    """What the table has no room for: constants, what a score rests on, why one is missing."""
    policies: dict[str, list[str]] = {}
    for score in view.ranked:
        rests_on = basis(score) if view.record.log and is_finite(score["value"]) else ""
        for label in filter(None, (view.constants(score["policy"]), rests_on)):
            policies.setdefault(label, []).append(score["policy"])
    missing = score_notes(view, [score for score in view.ranked if not is_finite(score["value"])])
    return [f"{label.capitalize()}: {', '.join(names)}" for label, names in policies.items()] + [
        f"No estimate for {names}: {note}" for names, note in missing
    ]


def brief_html(result: Result) -> str:
    view = View(result)
    return render(
        "notebook.html", answer=answer_of(view), table=brief_table(view), notes=brief_notes(view)
    )


def _score(view: View, value: float | None, low: float | None, high: float | None) -> Row:
    text, bounds = estimate(value, low, high, rate=view.rate)
    interval = Cell(bounds, low) if bounds else None
    return {view.wording.measure: Cell(text, value), "95% interval": interval}
