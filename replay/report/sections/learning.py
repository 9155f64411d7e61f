"""How revenue and regret build up over a run, and what a round costs."""

from dataclasses import replace
from functools import partial

import polars as pl

from replay.formatting import counted, is_finite
from replay.report.charts import Mark, curve_plot, interval_plot, panels
from replay.report.document import Section
from replay.report.view import Row, View, span


def about_rounds(view: View) -> str:
    """Why a long log gives a short run."""
    replayed = [each["horizon"] for each in _from_nothing(view) if each["method"] == "replay"]
    if not replayed or (log := view.record.log) is None or view.record.study.get("horizon"):
        return ""
    return (
        "Replay can use a row only where the policy picks the arm that was logged, and the rarer "
        f"an arm is, the fewer it keeps. So {log.rows:,} rows with {counted(log.arms, 'arm')} are "
        f"enough for just two separate runs of {counted(replayed[0], 'round')}."
    )


def from_nothing(view: View) -> Section | None:
    """The second question, where the ranking answers the first."""
    scores = [each for each in _from_nothing(view) if each["basis"] == "log"]
    if not scores or any(each in view.ranked for each in scores):
        return None
    scores.sort(key=lambda each: -each["value"])
    marks = [view.mark(each, each["policy"], span(each)) for each in scores]
    text = (
        "What each learner would earn if it were launched untrained, over its first rounds and "
        "with the cost of exploring. The advice above does not rest on this."
    )
    return Section(
        "Starting from nothing", f"{text}\n\n{about_rounds(view)}", figure=view.plot(marks)
    )


def _from_nothing(view: View) -> list[Row]:
    learners = {facts.name for facts in view.record.policies if facts.learns}
    runs = (each for each in view.scores if each["horizon"] and each["policy"] in learners)
    return [each for each in runs if is_finite(each["value"])]


def learning_curves(view: View) -> Section | None:
    if (curves := _curves(view, "value")) is None:
        return None
    draw = partial(
        curve_plot,
        x_label="Round",
        y_label=f"{view.measure} so far",
        looks=view.looks,
        reference=view.baseline,
        rate=view.rate,
    )
    shared_axis = draw(curves).y
    curves = curves.sort(pl.col("method") == "simulation", maintain_order=True)
    charts = [
        panel
        for (method,), rows in curves.group_by("method", maintain_order=True)
        for panel in panels(replace(draw(rows), title=f"By {method}", y=shared_axis))
    ]
    return Section(
        "Learning curves",
        "Each line is a policy's mean from its first round up to that one, starting from nothing, "
        "with its 95% band. A line that is still rising at the end would score higher over a "
        "longer run.",
        figure=charts,
    )


def regret_curves(view: View) -> Section | None:
    if (curves := _curves(view, "regret")) is None:
        return None
    plot = curve_plot(
        curves,
        "Round",
        "Regret so far",
        y="regret",
        band=("regret_low", "regret_high"),
        looks=view.looks,
    )
    return Section(
        "Regret",
        "The revenue lost so far against always showing the best arm, with its 95% band. Lower is "
        "better, and a line flattens once its policy has learned. Only a model knows the best "
        "arm, so these curves come from simulation.",
        figure=panels(plot),
    )


def costs(view: View) -> Section | None:
    if (table := view.table("costs")) is None:
        return None
    marks = [
        Mark(policy, cost, look=view.look(policy))
        for policy, cost in table.select("policy", "microseconds_per_round").iter_rows()
        if cost
    ]
    return Section(
        "Cost per round",
        "The time that each policy took to choose and learn, on the machine that made this "
        "result. It shows which are cheap to serve, and varies from one run to the next.",
        figure=interval_plot(marks, "Microseconds per round (log scale)", log=True),
    )


def _curves(view: View, column: str) -> pl.DataFrame | None:
    if (curves := view.table("curves")) is None:
        return None
    curves = curves.filter(pl.col(column).is_finite())
    return None if curves.is_empty() else curves
