"""A self-contained HTML page of sections, each with its text, charts and tables.

regret = charts.curve_plot(frame, "Round", "Regret", y="regret", band=("low", "high"))
ranking = charts.interval_plot([charts.Mark("ucb1", 0.4, 0.3, 0.5)], "Revenue per row")
write_document(path, "Title", "Intro.", [Section("Regret", "Text.", frame, [regret, ranking])])
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from replay.formatting import is_finite
from replay.report import shapes
from replay.report.charts import Chart, IntervalPlot
from replay.report.tables import Table, as_table
from replay.results import storage
from replay.runtime.folder import GENERATOR


@dataclass(frozen=True, eq=False)
class Section:
    """All text is shown as typed. A blank line in `text` starts a paragraph."""

    title: str
    text: str
    table: pl.DataFrame | Table | Sequence[pl.DataFrame | Table] | None = None
    figure: Chart | Sequence[Chart] | None = None
    notes: Sequence[tuple[str, str]] = ()  # terms and what they mean, under the tables
    command: str | None = None

    @property
    def tables(self) -> list[Table]:
        return [table for table in map(as_table, _listed(self.table)) if table.rows]

    @property
    def charts(self) -> list[Chart]:
        return _listed(self.figure)


def write_document(
    path: storage.Location, title: str, intro: str, sections: Sequence[Section], finding: str = ""
) -> Path:
    """Write a page in the look of the report. It replaces only a page that mnl-replay wrote."""
    page = render("document.html", title=title, intro=intro, finding=finding, sections=sections)
    return storage.save_page(path, page)


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("replay.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"generator": GENERATOR, "shapes": shapes}
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters["place"] = lambda percent: f"{round(percent, 1):g}"
    templates.tests["finite"] = is_finite
    templates.tests["interval_plot"] = lambda chart: isinstance(chart, IntervalPlot)
    return templates


def _listed(given: Any) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Sequence) else [given]
