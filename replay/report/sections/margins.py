"""How firm the ranking is: the gaps between policies, and how they move with the revenues."""

from dataclasses import replace

import polars as pl

from replay.formatting import exact, number
from replay.report.charts import MOST_LINES, Crossing, CurvePlot, Mark, Reference, curve_plot
from replay.report.document import Section
from replay.report.tables import table_of
from replay.report.view import Row, View


def differences(view: View) -> Section | None:
    if (table := view.table("differences")) is None:
        return None
    pairs = table.to_dicts()
    leader = next(iter(view.record.verdict.leaders), pairs[0]["policy"])
    marks = [
        Mark(pair["other"], pair["value"], pair["low"], pair["high"], view.look(pair["other"]))
        for pair in pairs
        if pair["policy"] == leader
    ]
    # A pair that is stored both ways round is listed once, under the policy ranked higher.
    distinct = {frozenset((pair["policy"], pair["other"])): pair for pair in reversed(pairs)}
    rows = [
        {
            "Policy": view.name_cell(pair["policy"]),
            "Less": view.name_cell(pair["other"]),
            "Difference": view.cell(pair["value"], pair["low"], pair["high"], signed=True),
            "Clear of zero": _is_clear(pair),
        }
        for pair in pairs
        if distinct[frozenset((pair["policy"], pair["other"]))] is pair
    ]
    return Section(
        "Differences",
        "The log shows a difference when its interval stays clear of zero. Each is a 95% "
        "interval for one pair. The verdict asks more of a lift, as it tries several policies.",
        table_of(rows, "Every pair", folded=True) if len(rows) > len(marks) else None,
        view.gain_plot(marks, f"How much more {leader} earns than") if marks else None,
    )


def sensitivity(view: View) -> Section | None:
    if (table := view.table("sensitivity")) is None:
        return None
    now = {
        each.label: Reference(f"revenue used: {exact(each.revenue)}", each.revenue)
        for each in view.outcomes
    }
    text = (
        "Each chart changes the revenue of one outcome. A ring marks a change of leader. "
        "The policies are held as they ran: one that learned from the new revenue would choose "
        "differently, so rerun the study to confirm a change."
    )
    drawn = [policy for policy in view.policies if policy in table["policy"]]
    if len(drawn) > MOST_LINES:
        leads = (pl.col("value") == pl.max("value").over("outcome", "revenue")).any().over("policy")
        table = table.filter(leads | ~pl.col("policy").is_in(drawn[MOST_LINES:]))
        text += (
            " The top policies are drawn, with any that takes the lead; "
            "result-sensitivity.parquet has them all."
        )
    charts = [
        curve_plot(
            rows,
            f"Revenue of {outcome}",
            f"Revenue per {view.wording.nouns.row}",
            x="revenue",
            band=None,
            title=outcome,
            looks=view.looks,
            x_reference=now.get(outcome),
        )
        for (outcome,), rows in table.group_by("outcome", maintain_order=True)
    ]
    return Section(
        "If an outcome were worth more or less", text, figure=list(map(_with_crossings, charts))
    )


def _with_crossings(plot: CurvePlot) -> CurvePlot:
    """Follows the highest of the lines, which are straight, from left to right."""
    lines = {
        line.label: (slope := (last.y - first.y) / (last.x - first.x), first.y - slope * first.x)
        for line in plot.lines
        for first, last in [(line.points[0], line.points[-1])]
        if last.x > first.x
    }
    crossings: list[Crossing] = []
    top = max(lines, key=lambda name: lines[name][0] * plot.x.low + lines[name][1], default="")
    while ahead := [
        ((lines[top][1] - level) / (slope - lines[top][0]), -slope, name)
        for name, (slope, level) in lines.items()
        if slope > lines[top][0] + 1e-12
    ]:
        x, _, name = min(ahead)
        if plot.x.low < x < plot.x.high:
            text = f"above {number(x)}, {name} overtakes {top}"
            crossings.append(Crossing(x, lines[top][0] * x + lines[top][1], text))
        top = name
    return replace(plot, crossings=crossings)


def _is_clear(pair: Row) -> bool | None:
    if pair["low"] is None or pair["high"] is None:
        return None
    return bool(pair["low"] > 0 or pair["high"] < 0)
