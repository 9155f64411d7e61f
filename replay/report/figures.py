"""The report's charts as matplotlib figures. Neither pyplot nor rcParams is touched."""

import io
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from replay.report import shapes
from replay.report.answer import ranking
from replay.report.axis import Axis
from replay.report.charts import Chart, CurvePlot, IntervalPlot
from replay.report.page import sections_of
from replay.report.palette import Look
from replay.report.view import View, phrase
from replay.results.result import Result

_INK = "#1b2229"
_LABEL_WIDTH = 32  # characters
_POINT = {"linestyle": "", "marker": "o"}
_FILLS = {"band": 0.12, "zone": 0.08}  # how opaque each is
_STYLES: dict[str, dict[str, Any]] = {
    "level": {"linewidth": 1, "linestyle": "--"},
    "marker": {"color": "grey", "linestyle": ":"},
    "span": {"linewidth": 2, "linestyle": "-"},
    "whisker": {"alpha": 0.6, "linestyle": "-"},
    "curve": {},
    "dot": _POINT,
    "dots": _POINT,
    "hollow": _POINT | {"mfc": "white"},
    "crossing": _POINT | {"mfc": "none", "markersize": 9},
    "truth": _POINT | {"marker": "^", "markersize": 5},
    "before": _POINT | {"marker": "<", "clip_on": False},
    "beyond": _POINT | {"marker": ">", "clip_on": False},
}


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain Figure only after pyplot has set it up."""
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


def figures(result: Result) -> dict[str, Figure]:
    view = View(result)
    drawn = {"Ranking": _figure(ranking(view))}
    for section in sections_of(view):
        for chart in section.charts:
            several = len(section.charts) > 1
            drawn[f"{section.title}: {chart.title}" if several else section.title] = _figure(chart)
    return drawn


def _figure(chart: Chart) -> Figure:
    figure = _Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    if isinstance(chart, IntervalPlot):
        _draw_intervals(axes, chart)
        lines = sum(label.get_text().count("\n") + 1 for label in axes.get_yticklabels())
        figure.set_figheight(1.4 + 0.3 * lines)
    else:
        _draw_curves(axes, chart)
    axes.set_title(textwrap.fill(chart.title, 2 * _LABEL_WIDTH), loc="left", fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    if keys := shapes.keys(chart):
        # Labels are set afterwards, as some versions drop those that start with an underscore.
        handles = [Line2D([], [], **_style(key.kind, key.look)) for key in keys]
        legend = figure.legend(handles, ["-"] * len(keys), loc="outside right upper", frameon=False)
        for text, key in zip(legend.get_texts(), keys, strict=True):
            text.set_text(textwrap.fill(key.text, _LABEL_WIDTH))
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False)
    return figure


def _draw_intervals(axes: Axes, plot: IntervalPlot) -> None:
    labels = []
    for place, mark in enumerate(plot.rows):
        for shape in shapes.row_shapes(plot, mark):
            _draw(axes, shape, plot.axis, Axis("", place + 0.5, place - 0.5))
        label = textwrap.fill(phrase(mark.group, mark.label), _LABEL_WIDTH)
        detail = textwrap.fill(phrase(mark.badge, mark.detail), 2 * _LABEL_WIDTH)
        labels.append(label + (f"\n({detail})" if detail else ""))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    _set_axis(axes, "x", plot.axis)


def _draw_curves(axes: Axes, plot: CurvePlot) -> None:
    for shape in shapes.curve_shapes(plot):
        _draw(axes, shape, plot.x, plot.y)
    for label in shapes.end_labels(plot):
        colour = label.line.look.colour
        axes.annotate(
            label.text,
            (1, label.end / 100),
            (1.04, label.height / 100),
            "axes fraction",
            arrowprops={"arrowstyle": "-", "color": colour, "relpos": (0, 0.5)},
            va="center",
        )
    _set_axis(axes, "x", plot.x)
    _set_axis(axes, "y", plot.y)


def _draw(axes: Axes, shape: shapes.Shape, x: Axis, y: Axis) -> None:
    across, up = np.array(shape.points).T
    if shape.kind == "zone":  # given by two corners
        across, up = across[[0, 1, 1, 0]], up[[0, 0, 1, 1]]
    xs, ys = [x.value_at(each) for each in across], [y.value_at(each) for each in up]
    if shape.kind in _FILLS:
        colour = shape.look.colour if shape.look else _INK
        axes.fill(xs, ys, color=colour, alpha=_FILLS[shape.kind], linewidth=0)
    else:
        axes.plot(xs, ys, **_style(shape.kind, shape.look))


def _style(kind: str, look: Look | None) -> dict[str, Any]:
    colour, dashes = look or Look(_INK)
    return {"color": colour, "linestyle": (0, dashes)} | _STYLES[kind]


def _set_axis(axes: Axes, side: str, axis: Axis) -> None:
    values, texts = zip(*axis.ticks, strict=True)
    axes.set(**{f"{side}scale": "log" if axis.log else "linear"})
    axes.set(**{f"{side}lim": (axis.low, axis.high), f"{side}label": axis.label})
    getattr(axes, f"{side}axis").set_ticks(values, texts)
    axes.minorticks_off()
