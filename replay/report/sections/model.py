"""The model that simulation runs on: its fit, and whether simulation agrees with replay."""

import polars as pl

from replay.report.charts import Chart, curve_plot
from replay.report.document import Section
from replay.report.palette import Look
from replay.report.sections.health import check_table
from replay.report.tables import Cell, Table, table_of
from replay.report.view import View

_MOST_ROWS, _MOST_ARMS = 100, 30
_GROUPS = {"outcome": "rows with a like prediction", "arm": "one arm's rows"}
_AGREES = {
    True: Cell("yes", status="pass"),
    False: Cell("no", status="warn"),
    None: Cell("cannot tell", status="warn"),
}
_MEANINGS = {
    "held-out log loss": "On rows that the fit did not see. Lower is better.",
    "base-rate log loss": "The same for a model that ignores arm and context.",
    "shrinkage": "Pulls arms together, so that noise in the fit does not pass for a difference.",
    "S": "The norm of the weights, which the papers' policies take as norm_bound.",
    "kappa": "The inverse of the link's least slope, over all weights up to that norm.",
    "kappa on logged rows": "The same at the fitted weights, over a sample of the log.",
    "kappa*": "The inverse of the link's mean slope at the best arm.",
    "L": "The link's greatest slope.",
}


def fit(view: View) -> Section | None:
    calibration = view.table("calibration")
    figures = [
        {"Figure": name, "Value": value, "Meaning": _MEANINGS.get(name)}
        for name, value in view.record.model.items()
    ]
    tables = [
        check_table([check for check in view.record.checks if check.about == "model"]),
        table_of(figures, "The fit in figures", folded=True),
        _coefficients(view.table("coefficients")),
    ]
    charts = _calibration(view, calibration) if calibration is not None else []
    if not charts and not any(table.rows for table in tables):
        return None
    text = (
        "A multinomial logit model of how people react, fitted to the log. Simulation and regret "
        "rest on it; replay does not."
    )
    if charts:
        text += (
            " Each dot is a group of held-out rows. Where the model is right, the "
            "dot's 95% interval crosses the dashed line."
        )
    return Section("The model", text, tables, charts)


def fidelity(view: View) -> Section | None:
    if (table := view.table("fidelity")) is None:
        return None
    rows = [
        {
            "Policy": view.name_cell(row["policy"]),
            "Agrees": _AGREES[row["agrees"]],
            "Simulated": view.cell(row["simulated"]),
            "Replayed": view.cell(row["replayed"]),
            "Difference": view.cell(row["difference"], row["low"], row["high"], signed=True),
            "Rounds": row["horizon"],
        }
        for row in table.to_dicts()
    ]
    return Section(
        "Simulation against replay",
        "The same policy for the same number of rounds, on the model and on the log. Where they "
        "disagree, believe replay. Where the interval is wide, the log cannot tell.",
        table_of(rows),
    )


def _calibration(view: View, table: pl.DataFrame) -> list[Chart]:
    if table.filter(by="arm")["group"].n_unique() > _MOST_ARMS:
        table = table.filter(by="outcome")
    groups = {key: view.wording.say(words) for key, words in _GROUPS.items()}
    table = table.with_columns(pl.col("by").replace(groups))
    return [
        curve_plot(
            rows,
            "Predicted rate",
            "Observed rate",
            x="predicted",
            y="observed",
            by="by",
            title=outcome,
            looks={groups["outcome"]: Look("#0072b2"), groups["arm"]: Look("#9aa5b1")},
            scatter=True,
        )
        for (outcome,), rows in table.group_by("outcome", maintain_order=True)
    ]


def _coefficients(table: pl.DataFrame | None) -> Table:
    if table is None:
        return table_of([])
    caption = "Coefficients"
    if len(table) > _MOST_ROWS:
        strength = (pl.col("coefficient") / pl.col("stderr")).abs().fill_nan(None)
        table = table.sort(strength, descending=True, nulls_last=True, maintain_order=True)
        caption = (
            f"The {_MOST_ROWS} clearest of {len(table):,} coefficients "
            "(result-coefficients.parquet has them all)"
        )
    rows = [
        {
            "Arm": row["arm"],
            "Outcome": row["outcome"],
            "Feature": row["feature"],
            "Coefficient": row["coefficient"],
            "Standard error": row["stderr"],
        }
        for row in table.head(_MOST_ROWS).to_dicts()
    ]
    return table_of(rows, caption, folded=True)
