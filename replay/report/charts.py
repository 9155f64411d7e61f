"""What a chart shows, apart from how it is drawn.

`shapes` lays each out once. A page draws those shapes as HTML and SVG, so that names wrap and text
keeps its size on a phone, and `figures` draws them with matplotlib.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple, TypeVar

import polars as pl

from replay.formatting import estimate, is_finite, number
from replay.report.axis import Axis, covering
from replay.report.palette import NEUTRAL, Look, Palette, in_order

Item = TypeVar("Item")
_MOST_POINTS = 100  # on one line
MOST_LINES = 10  # in one panel
_MOST_ROWS = 14  # over one axis, so that they print on one page with it


class Reference(NamedTuple):
    """A level to compare with, drawn as a dashed line across the chart."""

    label: str
    value: float
    low: float | None = None
    high: float | None = None
    truth: float | None = None


@dataclass(frozen=True)
class Mark:
    """One row of an interval plot."""

    label: str
    value: float | None
    low: float | None = None
    high: float | None = None
    look: Look = NEUTRAL
    detail: str = ""  # small print under the label
    truth: float | None = None
    hollow: bool = False  # the value does not rest on the log alone
    badge: str = ""  # its standing, beside the label
    group: str = ""  # a heading over neighbouring rows


@dataclass(frozen=True)
class IntervalPlot:
    title: str
    marks: Sequence[Mark]
    axis: Axis
    reference: Reference | None = None
    signed: bool = False

    @property
    def rows(self) -> Sequence[Mark]:
        """The marks, and under them the reference if it is an estimate too."""
        if self.reference is None or self.reference.low is None:
            return self.marks
        return [*self.marks, Mark(*self.reference[:4], truth=self.reference.truth)]

    @property
    def blocks(self) -> list[list[Mark]]:
        """About even, and with each group whole if it fits in one."""
        size = len(_even_parts(self.rows, _MOST_ROWS)[0]) if self.rows else 0
        blocks: list[list[Mark]] = []
        for _, members in groupby(self.rows, lambda mark: mark.group or id(mark)):
            for part in _even_parts(list(members), _MOST_ROWS):
                if not blocks or len(blocks[-1]) >= min(size, _MOST_ROWS - len(part) + 1):
                    blocks.append([])
                blocks[-1] += part
        return blocks

    def texts(self, *bounded: float | None) -> tuple[str, str]:
        value, low, high = bounded
        return estimate(value, low, high, signed=self.signed, rate=self.axis.rate)


class Point(NamedTuple):
    x: float
    y: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Line:
    label: str
    look: Look
    points: Sequence[Point]

    @property
    def band(self) -> list[tuple[float, float, float]]:
        return [
            (x, low, high) for x, _, low, high in self.points if is_finite(low) and is_finite(high)
        ]


class Crossing(NamedTuple):
    """Where the highest line gives way to another."""

    x: float
    y: float
    text: str


@dataclass(frozen=True)
class CurvePlot:
    title: str
    lines: Sequence[Line]
    x: Axis
    y: Axis
    reference: Reference | None = None
    x_reference: Reference | None = None
    scatter: bool = False  # points with error bars, against the diagonal
    crossings: Sequence[Crossing] = ()

    @property
    def readings(self) -> list[list[str]]:
        """What pointing at each point of each line shows, as "x|y|bounds"."""
        return [
            ["|".join((number(x), *estimate(*y, rate=self.y.rate))) for x, *y in line.points]
            for line in self.lines
        ]

    @property
    def description(self) -> str:
        """What a reader who cannot see the chart is told."""
        ends = (
            f"{line.label} goes from {number(line.points[0].y)} at {number(line.points[0].x)} "
            f"to {number(line.points[-1].y)} at {number(line.points[-1].x)}"
            for line in self.lines
        )
        return f"{self.y.label} against {self.x.label}: {'; '.join(ends)}."


Chart = IntervalPlot | CurvePlot


def interval_plot(
    marks: Sequence[Mark],
    axis_label: str,
    *,
    title: str = "",
    reference: Reference | None = None,
    signed: bool = False,
    log: bool = False,
    rate: bool = False,
) -> IntervalPlot:
    """A dot and a bar for each mark, in the order given."""
    levels: list[Mark | Reference] = [*marks, reference] if reference else [*marks]
    values = [level.value for level in levels] + [mark.truth for mark in marks]
    bounds = [(level.low, level.high) for level in levels]
    axis = covering(axis_label, values, bounds, log=log, rate=rate)
    return IntervalPlot(title, marks, axis, reference, signed)


def curve_plot(
    table: pl.DataFrame,
    x_label: str,
    y_label: str,
    *,
    x: str = "round",
    y: str = "value",
    band: tuple[str, str] | None = ("low", "high"),
    by: str = "policy",
    title: str = "",
    looks: Palette | None = None,
    reference: Reference | None = None,
    x_reference: Reference | None = None,
    log_x: bool = False,
    log_y: bool = False,
    scatter: bool = False,
    rate: bool = False,
) -> CurvePlot:
    """A line for each value of the column `by`, with a band between the two columns of `band`."""
    low, high = map(pl.col, band) if band else (pl.lit(None), pl.lit(None))
    table = table.select(name=pl.col(by).cast(pl.String), x=x, y=y, low=low, high=high)
    table = table.fill_nan(None)
    table = table.filter(pl.col("x", "y").cast(pl.Float64).is_finite().pipe(pl.all_horizontal))
    looks = in_order(table["name"]) if looks is None else looks
    lines = []
    for (name,), rows in table.group_by("name", maintain_order=True):
        points = [Point(*row) for row in rows.drop("name").sort("x").iter_rows()]
        step = (len(points) - 1) // _MOST_POINTS + 1
        lines.append(Line(name, looks.get(name, NEUTRAL), [*points[:-1:step], points[-1]]))

    points = [point for line in lines for point in line.points]
    xs = [point.x for point in points] + ([x_reference.value] if x_reference else [])
    ys = [point.y for point in points] + ([reference.value] if reference else [])
    bounds = [(point.low, point.high) for point in points]
    x_axis = covering(x_label, xs, log=log_x, margin=0.05 if scatter else 0)
    y_axis = covering(y_label, ys + xs if scatter else ys, bounds, log=log_y, rate=rate)
    return CurvePlot(title, lines, x_axis, y_axis, reference, x_reference, scatter)


def panels(plot: CurvePlot) -> list[CurvePlot]:
    """The plot, or several on the same axes when it has too many lines to follow."""
    if len(parts := _even_parts(plot.lines, MOST_LINES)) < 2:
        return [plot]
    title = plot.title or plot.y.label
    return [
        replace(plot, title=f"{title} ({place} of {len(parts)})", lines=lines)
        for place, lines in enumerate(parts, 1)
    ]


def _even_parts(items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    size = math.ceil(len(items) / math.ceil(len(items) / most)) if items else 1
    return [items[start : start + size] for start in range(0, len(items), size)]
