"""How firm the ranking is: the gaps between policies, and how they move with the revenues."""

import polars as pl

from replay.formatting import exact
from replay.report.charts import MOST_LINES, Mark, Reference, curve_plot, interval_plot
from replay.report.document import Section
from replay.report.tables import estimate_cell, table_of
from replay.report.view import REVENUE, Row, View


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
    chart = interval_plot(
        marks,
        "Difference in revenue per row",
        title=f"How much more {leader} earns than",
        reference=Reference("no difference", 0),
        signed=True,
    )
    # A pair that is stored both ways round is listed once, under the policy ranked higher.
    distinct = {frozenset((pair["policy"], pair["other"])): pair for pair in reversed(pairs)}
    rows = [
        {
            "Policy": view.name_cell(pair["policy"]),
            "Less": view.name_cell(pair["other"]),
            "Difference": estimate_cell(pair["value"], pair["low"], pair["high"], signed=True),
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
        chart if marks else None,
    )


def sensitivity(view: View) -> Section | None:
    if (table := view.table("sensitivity")) is None:
        return None
    now = {
        each.label: Reference(f"revenue used: {exact(each.revenue)}", each.revenue)
        for each in view.outcomes
    }
    text = (
        "Each chart changes the revenue of one outcome. Where lines cross, the ranking changes. "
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
            REVENUE,
            x="revenue",
            band=None,
            title=outcome,
            looks=view.looks,
            x_reference=now.get(outcome),
        )
        for (outcome,), rows in table.group_by("outcome", maintain_order=True)
    ]
    return Section("If an outcome were worth more or less", text, figure=charts)


def _is_clear(pair: Row) -> bool | None:
    if pair["low"] is None or pair["high"] is None:
        return None
    return bool(pair["low"] > 0 or pair["high"] < 0)
