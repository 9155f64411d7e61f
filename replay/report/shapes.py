"""The shapes and labels that make up each chart. The page and matplotlib both draw these."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from replay.formatting import is_finite
from replay.report.charts import Chart, CurvePlot, IntervalPlot, Line, Mark
from replay.report.palette import Look

_LONGEST_LABEL = 20  # characters, at a line's end
_LABEL_HEIGHT = 7.0  # in percent of a chart's


class Shape(NamedTuple):
    kind: str  # a class of charts.css, and a style of figures.py
    points: Sequence[tuple[float, float]]  # in percent of each axis, or of a row's height
    look: Look | None = None
    line: str = ""  # the name of the line that it is part of


class Key(NamedTuple):
    """An entry of a legend."""

    kind: str
    text: str
    look: Look | None = None


class EndLabel(NamedTuple):
    text: str
    line: Line
    end: float  # the height of the line's end
    height: float  # and of the label, which makes way for its neighbours


def row_shapes(plot: IntervalPlot, mark: Mark) -> Iterator[Shape]:
    axis = plot.axis
    if level := plot.reference:
        if is_finite(level.low) and is_finite(level.high):
            yield Shape("zone", [(axis.within(level.low), 0), (axis.within(level.high), 100)])
        yield Shape("level", [(axis.at(level.value), 0), (axis.at(level.value), 100)])
    if is_finite(mark.value):
        if mark.low is not None and mark.high is not None:
            ends = [(axis.within(mark.low), 50.0), (axis.within(mark.high), 50.0)]
            yield Shape("span", ends, mark.look)
            if mark.low < axis.low:
                yield Shape("before", ends[:1], mark.look)
            if mark.high > axis.high:
                yield Shape("beyond", ends[1:], mark.look)
        yield Shape("hollow" if mark.hollow else "dot", [(axis.at(mark.value), 50)], mark.look)
    if is_finite(mark.truth):
        yield Shape("truth", [(axis.at(mark.truth), 25)])


def curve_shapes(plot: CurvePlot) -> Iterator[Shape]:
    """From the back to the front."""
    x, y = plot.x.at, plot.y.at
    for line in plot.lines:
        lows = [(x(at), y(low)) for at, low, _ in line.band]
        highs = [(x(at), y(high)) for at, _, high in line.band]
        if plot.scatter or len(line.points) == 1:
            for ends in zip(lows, highs, strict=True):
                yield Shape("whisker", ends, line.look, line.label)
        elif lows:
            yield Shape("band", lows + highs[::-1], line.look, line.label)
    if level := plot.reference:
        yield Shape("level", [(0, y(level.value)), (100, y(level.value))])
    if level := plot.x_reference:
        yield Shape("marker", [(x(level.value), 0), (x(level.value), 100)])
    if plot.scatter:
        yield Shape("level", [(0, y(plot.x.low)), (100, y(plot.x.high))])
    for line in reversed(plot.lines):
        points = [(x(point.x), y(point.y)) for point in line.points]
        kind = "dots" if plot.scatter or len(points) == 1 else "curve"
        yield Shape(kind, points, line.look, line.label)
    for crossing in plot.crossings:
        yield Shape("crossing", [(x(crossing.x), y(crossing.y))])


def keys(chart: Chart) -> list[Key]:
    """What the labels on the chart itself leave unsaid."""
    found = []
    if isinstance(chart, CurvePlot):
        if chart.scatter:
            found += [Key("dots", line.label, line.look) for line in chart.lines]
        for line, text in zip(chart.lines, _short_names(chart), strict=False):
            if text != line.label:
                found.append(Key("curve", f"{text.partition(' ')[0]} {line.label}", line.look))
        found += [Key("marker", chart.x_reference.label)] if chart.x_reference else []
        found += [Key("crossing", each.text) for each in chart.crossings]
    else:
        if any(mark.hollow for mark in chart.marks):
            found.append(Key("hollow", "from a model, or approximate"))
        if any(is_finite(mark.truth) for mark in chart.marks):
            found.append(Key("truth", "truth"))
    if chart.reference and chart.reference.label:
        found.append(Key("level", chart.reference.label))
    return found


def end_labels(plot: CurvePlot) -> list[EndLabel]:
    """Each line's name beside its end, moved no further than it takes to keep them apart."""
    named = zip(_short_names(plot), plot.lines, strict=False)
    ends = [(plot.y.within(line.points[-1].y), text, line) for text, line in named]
    ends.reverse()  # of lines that end together, the first is named at the top
    ends.sort(key=lambda each: each[0])
    step = min(_LABEL_HEIGHT, 100 / max(len(ends), 1))
    # Less the room for those below, heights must not fall: pool the neighbours that do.
    pools: list[list[float]] = []
    for place, (end, _, _) in enumerate(ends):
        pools.append([end - place * step])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    top = 100 - step * (len(ends) - 1)
    floors = [min(max(fmean(pool), 0), top) for pool in pools for _ in pool]
    return [
        EndLabel(text, line, end, floor + place * step)
        for place, ((end, text, line), floor) in enumerate(zip(ends, floors, strict=True))
    ][::-1]


def _short_names(plot: CurvePlot) -> list[str]:
    """A long name is cut to its end, and numbered so that the legend can give it whole."""
    if plot.scatter:
        return []
    return [
        line.label
        if len(line.label) <= _LONGEST_LABEL
        else f"({place}) \N{HORIZONTAL ELLIPSIS}{line.label[5 - _LONGEST_LABEL :]}"
        for place, line in enumerate(plot.lines, 1)
    ]
