"""Several results side by side."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from replay.formatting import counted, exact, is_finite
from replay.report.answer import answer_of, ranking
from replay.report.charts import interval_plot
from replay.report.document import Section, render
from replay.report.sections.health import check_table
from replay.report.sections.settings import flat
from replay.report.tables import Cell, Table
from replay.report.view import View, phrase, span
from replay.report.wording import joined
from replay.results.result import Result

Views = Mapping[str, View]


def views_of(results: Mapping[str, Result]) -> dict[str, View]:
    return {name: View(result) for name, result in results.items()}


def comparison_page(views: Views) -> str:
    return render(
        "comparison.html",
        title=f"{counted(len(views), 'result')} side by side",
        finding=summary(views),
        intro="Each verdict is as it was saved. Nothing here tests one result against another.",
        cautions=cautions(views),
        answers={name: answer_of(view) for name, view in views.items()},
        sections=[*_differences(views), _scores(views), *_limits(views)],
    )


def summary(views: Views) -> str:
    """Which policy leads where, and what the studies differ in."""
    where: dict[str, list[str]] = {}
    for name, view in views.items():
        scored = [score["policy"] for score in view.ranked if is_finite(score["value"])]
        leader = next(iter(view.record.verdict.leaders or scored), None)
        where.setdefault(f"'{leader}'" if leader else "no policy", []).append(name)
    leads = "; ".join(f"{leader} leads in {joined(names)}" for leader, names in where.items())
    differing = list(_differing(views))
    how = f"They differ in {joined(differing, 6)}." if differing else "Their settings are the same."
    return f"{leads[0].upper()}{leads[1:]}. {how}"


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
    owners: dict[str, Cell] = {}
    cells: dict[tuple[str, str], Cell] = {}
    for name, view in views.items():
        for score in view.ranked:
            owners[score["policy"]] = view.name_cell(score["policy"])
            cells[score["policy"], name] = view.cell(score["value"], score["low"], score["high"])
    for name, view in views.items():
        if level := view.logging:
            owners[level.label] = view.name_cell(level.label)
            cells[level.label, name] = view.cell(level.value, level.low, level.high)
    rows = [
        [owner, *(cells.get((policy, name), Cell()) for name in views)]
        for policy, owner in owners.items()
    ]
    return Table(["Policy", *views], rows)


def _differing(views: Views) -> dict[str, list[str]]:
    """Each setting that is not the same throughout, and its value in each result."""
    settings = [
        ({"rows": f"{log.rows:,}"} if (log := view.record.log) else {})
        | {"policies": ", ".join(sorted(view.policies))}
        | {key: text for key, text in flat(view.record.study) if key not in ("title", "policies")}
        for view in views.values()
    ]
    values = {key: [each.get(key, "") for each in settings] for own in settings for key in own}
    return {key: texts for key, texts in values.items() if len(set(texts)) > 1}


def _differences(views: Views) -> list[Section]:
    rows = [
        [Cell(key), *(Cell(text) if text else Cell() for text in texts)]
        for key, texts in _differing(views).items()
    ]
    text = "The settings that are not the same in every result."
    return [Section("How they differ", text, Table(["Setting", *views], rows))] if rows else []


def _scores(views: Views) -> Section:
    plots = {name: ranking(view) for name, view in views.items()}
    charts = []
    for name, view in views.items():
        alike = [plot for plot in plots.values() if plot.axis.label == view.measure]
        marks = [mark for plot in alike for mark in plot.rows]
        axis = interval_plot(marks, view.measure, rate=view.rate).axis
        own = [
            replace(mark, detail=phrase(score["method"], span(score)))
            for mark, score in zip(plots[name].marks, view.ranked, strict=True)
        ]
        charts.append(replace(plots[name], title=name, axis=axis, marks=own))
    return Section(
        "Scores",
        "Each result's ranking, with 95% intervals. The dashed line is its baseline. Results that "
        "measure the same thing share an axis.",
        replace(score_matrix(views), caption="As a table"),
        charts,
    )


def _limits(views: Views) -> list[Section]:
    tables = [check_table(view.limits, name) for name, view in views.items() if view.limits]
    text = "The checks that each result did not pass."
    return [Section("What limits trust", text, tables)] if tables else []
