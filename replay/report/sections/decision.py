"""What a decision needs beyond revenue: what the policy does, to which outcomes, and to whom."""

from replay.formatting import change, percent
from replay.report.charts import Mark
from replay.report.document import Section
from replay.report.tables import Cell, table_of
from replay.report.view import Row, View


def descriptions(view: View) -> Section | None:
    notes = [
        (each.name, view.wording.describe(each.description))
        for each in view.record.policies
        if each.description
    ]
    if not notes:
        return None
    text = (
        "These are trained on the whole log. A score is for the same training on fewer rows, so "
        "the policy usually earns more than its score. That is measured on generated logs, not "
        "proved."
    )
    return Section("What the trained policies do", text, notes=notes)


def rates(view: View) -> Section | None:
    if (table := view.table("rates")) is None:
        return None
    reference = view.outcomes[0].label if view.outcomes else None
    rows: dict[str, Row] = {}
    for each in table.to_dicts():
        row = rows.setdefault(each["policy"], {"Policy": view.name_cell(each["policy"])})
        if each["outcome"] != reference:
            bounds = f"{percent(each['low'])} to {percent(each['high'])}"
            row[each["outcome"] + " "] = Cell(percent(each["value"]), each["value"], bounds)
            row[f"{each['outcome']}: change"] = _change(each)
    text = (
        "How often each outcome happens under each policy, and how far that is from its rate "
        f"under {view.baseline_in_words}, with 95% intervals."
    )
    if guardrails := view.record.study.get("guardrails"):
        limits = ", ".join(f"'{outcome}' {limit}" for outcome, limit in guardrails.items())
        text += (
            f" A policy is recommended only if it is shown to stay within the guardrails: {limits}."
        )
    return Section("Outcome rates", text + _about_truth(view), table_of(list(rows.values())))


def segments(view: View) -> Section | None:
    if (table := view.table("segments")) is None:
        return None
    leader = next(iter(view.record.verdict.leaders), table["policy"][0])
    marks = [
        Mark(
            each["level"],
            each["value"],
            each["low"],
            each["high"],
            view.look(leader),
            truth=each.get("truth"),
            group=each["column"],
        )
        for each in table.filter(policy=leader).to_dicts()
    ]
    rows = [
        {"Policy": view.name_cell(each["policy"]), "Column": each["column"], "Level": each["level"]}
        | {"Lift": view.cell(each["value"], each["low"], each["high"], signed=True)}
        for each in table.to_dicts()
    ]
    return Section(
        "Segments",
        f"The gain over {view.baseline_in_words} within each group. The intervals are widened so "
        "that all of one policy's hold together at 95%." + _about_truth(view),
        table_of(rows, "Every policy", folded=True),
        view.gain_plot(marks, leader) if marks else None,
    )


def _about_truth(view: View) -> str:
    return " The truth here is that of the saved policy." if view.record.truth else ""


def _change(rate: Row) -> Cell:
    if rate["change"] is None:
        return Cell()
    bounds = f"{change(rate['change_low'])} to {change(rate['change_high'])}"
    if (truth := rate.get("truth")) is not None:
        bounds += f"\ntruth {change(truth)}"
    return Cell(change(rate["change"]), rate["change"], bounds)
