"""The report's charts as matplotlib figures. Neither pyplot nor rcParams is touched."""

import io
import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from replay.formatting import is_finite
from replay.report.answer import answer_of
from replay.report.axis import Axis
from replay.report.charts import Chart, CurvePlot, IntervalPlot
from replay.report.page import sections_of
from replay.report.view import View, phrase
from replay.results.result import Result

Keys = list[tuple[Line2D, str]]  # a legend's entries
_LEVEL: dict[str, Any] = {"color": "#1b2229", "linewidth": 1.0, "linestyle": "--"}
_LABEL_WIDTH = 32  # characters


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain Figure only after pyplot has set it up."""
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


def figures(result: Result) -> dict[str, Figure]:
    view = View(result)
    drawn = {"Ranking": _figure(answer_of(view).ranking)}
    for section in sections_of(view):
        for chart in section.charts:
            several = len(section.charts) > 1
            drawn[f"{section.title}: {chart.title}" if several else section.title] = _figure(chart)
    return drawn


def _figure(chart: Chart) -> Figure:
    figure = _Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    if isinstance(chart, IntervalPlot):
        keys = _draw_intervals(axes, chart)
        lines = sum(label.get_text().count("\n") + 1 for label in axes.get_yticklabels())
        figure.set_figheight(1.4 + 0.3 * lines)
    else:
        keys = _draw_curves(axes, chart)
    axes.set_title(textwrap.fill(chart.title, 2 * _LABEL_WIDTH), loc="left", fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    if keys:
        # Labels are set afterwards, as some versions drop those that start with an underscore.
        handles = [line for line, _ in keys]
        legend = figure.legend(handles, ["-"] * len(keys), loc="outside right upper", frameon=False)
        for text, (_, label) in zip(legend.get_texts(), keys, strict=True):
            text.set_text(textwrap.fill(label, _LABEL_WIDTH))
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False)
    return figure


def _draw_intervals(axes: Axes, plot: IntervalPlot) -> Keys:
    keys = {}
    for place, mark in enumerate(plot.marks):
        colour = mark.look.colour
        if mark.low is not None and mark.high is not None:
            ends = max(mark.low, plot.axis.low), min(mark.high, plot.axis.high)
            axes.plot(ends, [place, place], color=colour, linewidth=2)
            for end, bound, arrow in zip(ends, (mark.low, mark.high), "<>", strict=True):
                if end != bound:
                    axes.plot(end, place, arrow, color=colour, clip_on=False)
        if is_finite(mark.value):
            axes.plot(mark.value, place, "o", color=colour, mfc="white" if mark.hollow else colour)
        if is_finite(mark.truth):
            (keys["truth"],) = axes.plot(mark.truth, place + 0.25, "k^", markersize=5)
    if level := plot.reference:
        keys[level.label] = axes.axvline(level.value, **_LEVEL)
        if is_finite(level.low) and is_finite(level.high):
            axes.axvspan(level.low, level.high, color="black", alpha=0.08, linewidth=0)
    labels = [
        textwrap.fill(phrase(mark.group, mark.label), _LABEL_WIDTH)
        + (f"\n({mark.detail})" if mark.detail else "")
        for mark in plot.marks
    ]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    _set_axis(axes, "x", plot.axis)
    return [(line, label) for label, line in keys.items()]


def _draw_curves(axes: Axes, plot: CurvePlot) -> Keys:
    keys = []
    for line in plot.lines:
        colour = line.look.colour
        xs, ys = [point.x for point in line.points], [point.y for point in line.points]
        band = list(zip(*line.band, strict=True))
        if plot.scatter or len(xs) == 1:
            (drawn,) = axes.plot(xs, ys, "o", color=colour)
            if band:
                axes.vlines(band[0], band[1], band[2], color=colour)
        else:
            (drawn,) = axes.plot(xs, ys, color=colour, linestyle=(0, line.look.dashes))
            if band:
                axes.fill_between(band[0], band[1], band[2], color=colour, alpha=0.12, linewidth=0)
        keys.append((drawn, line.label))
    if plot.scatter:
        axes.axline((0, 0), slope=1, **_LEVEL)
    if level := plot.reference:
        keys.append((axes.axhline(level.value, **_LEVEL), level.label))
    if level := plot.x_reference:
        keys.append((axes.axvline(level.value, color="grey", linestyle=":"), level.label))
    _set_axis(axes, "x", plot.x)
    _set_axis(axes, "y", plot.y)
    return keys


def _set_axis(axes: Axes, side: str, axis: Axis) -> None:
    values, texts = zip(*axis.ticks, strict=True)
    axes.set(**{f"{side}scale": "log" if axis.log else "linear"})
    axes.set(**{f"{side}lim": (axis.low, axis.high), f"{side}label": axis.label})
    getattr(axes, f"{side}axis").set_ticks(values, texts)
    axes.minorticks_off()
