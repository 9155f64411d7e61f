"""The questions that a rule may ask of a row, in the user's own columns, levels and units."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product

import numpy as np
from pydantic import BaseModel

from replay.arrays import Flags, Floats, Integers
from replay.log.encoding import ColumnCode, Encoding, Feature
from replay.model.predictors import level_of, spans

BINS = 16
MOST_LEVELS_IN_ANY_SET = 6
_NUMBER_STEPS = (1, 2, 5)
_TIME_STEPS = (86_400, 3_600, 60, 1)


class Condition(BaseModel):
    """Holds if an encoded number is at least `least`, or a category is at one of `levels`."""

    start: int  # the columns of the context that it reads
    stop: int
    least: float | None = None
    levels: list[int] = []
    when_false: str
    when_true: str

    def is_implied(self, holds: bool, other: "Condition | None", other_holds: bool) -> bool:
        """Whether the other is a tighter bound on the same number, from the same side."""
        if other is None or self.least is None or other.least is None or other.start != self.start:
            return False
        return holds == other_holds and (other.least >= self.least) == holds

    def holds(self, context: Floats) -> Flags:
        if self.least is not None:
            return context[:, self.start] >= np.float32(self.least)
        chosen = np.zeros(self.stop - self.start + 1, bool)
        chosen[self.levels] = True
        return chosen[level_of(context[:, self.start : self.stop])]


@dataclass(frozen=True, eq=False)
class NumberCuts:
    code: ColumnCode
    feature: Feature
    column: int
    points: Floats  # in the user's units, ascending

    @property
    def encoded(self) -> Floats:
        """By the very arithmetic that encodes a row, so that a value at a cut falls as stated."""
        return ((self.points - self.feature.centre) * (1 / self.feature.scale)).astype(np.float32)

    @property
    def sides(self) -> Flags:
        """Cuts by bins: whether the condition holds."""
        return np.arange(len(self.points) + 1) > np.arange(len(self.points))[:, None]

    def bins(self, context: Floats) -> Integers:
        column, bins = context[:, self.column].copy(), np.zeros(len(context), np.uint8)
        for least in self.encoded:
            bins += column >= least
        return bins

    def condition(self, cut: int) -> Condition:
        name, point, least = self.feature.name, self.points[cut], float(self.encoded[cut])
        if self.code.kind == "time":
            when = f"{datetime.fromtimestamp(point, UTC):%Y-%m-%d %H:%M:%S}".removesuffix(
                " 00:00:00"
            )
            texts = [f"{name} is before {when}", f"{name} is {when} or later"]
        else:
            texts = [f"{name} is under {point + 0:,.15g}", f"{name} is at least {point + 0:,.15g}"]
        if any(feature.kind == "missing" for feature in self.code.features):
            texts[least <= 0] += " (or missing)"
        return Condition(
            start=self.column,
            stop=self.column + 1,
            least=least,
            when_false=texts[0],
            when_true=texts[1],
        )


@dataclass(frozen=True, eq=False)
class LevelCuts:
    name: str
    span: range
    names: list[str | None]  # of each bin; None for the pool of other levels
    sides: Flags  # cuts by bins: whether the condition holds

    def bins(self, context: Floats) -> Integers:
        return level_of(context[:, self.span.start : self.span.stop]).astype(np.uint8)

    def condition(self, cut: int) -> Condition:
        levels = np.flatnonzero(self.sides[cut]).tolist()
        *first, last = sorted(str(self.names[level]) for level in levels)
        listed = f"{', '.join(first)} or {last}" if first else last
        return Condition(
            start=self.span.start,
            stop=self.span.stop,
            levels=levels,
            when_false=f"{self.name} is not {listed}",
            when_true=f"{self.name} is {listed}",
        )


Cuts = NumberCuts | LevelCuts


def cuts_of(encoding: Encoding, context: Floats, gains: Floats) -> Iterator[Cuts]:
    """Each column's cuts, from a sample of rows and what a model expects of each arm on them."""
    for code, span in spans(encoding):
        if code.column == encoding.position or not span:
            continue
        if code.kind == "category":
            names = _level_names(code)
            level = level_of(context[:, span.start : span.stop])
            yield LevelCuts(code.column, span, names, _level_sets(names, level, gains))
            continue
        for column, feature in zip(span, code.features, strict=True):
            if feature.kind == "missing":
                flag = range(column, column + 1)
                yield LevelCuts(code.column, flag, [None, "missing"], np.array([[False, True]]))
            elif len(points := _round_points(code, feature, context[:, column])):
                yield NumberCuts(code, feature, column, points)


def _level_names(code: ColumnCode) -> list[str | None]:
    names = ["missing" if each.kind == "missing" else each.level for each in code.features]
    unnamed = [level for level in code.levels if level not in {f.level for f in code.features}]
    pooled = any(feature.kind == "other" for feature in code.features)
    # Without a pool, new levels fall in with the baseline, which then goes unnamed.
    return [(unnamed[0] if unnamed else "missing") if pooled else None, *names]


def _level_sets(names: list[str | None], level: Integers, gains: Floats) -> Flags:
    """Every set of a few levels. Of more: each alone, and those that favour the same arms."""
    count = len(names)
    if count <= MOST_LEVELS_IN_ANY_SET:
        sets = np.array(list(product([False, True], repeat=count)))
    else:
        member = level == np.arange(count)[:, None]
        means = member.astype(np.float32) @ gains / member.sum(axis=1).clip(1)[:, None]
        centred = means - means.mean(axis=0)
        axis = np.linalg.svd(centred - centred.mean(axis=1)[:, None], full_matrices=False)[0][:, 0]
        best = means.argmax(axis=1)
        sets = np.vstack([np.eye(count, dtype=bool), best == best[:, None], axis > axis[:, None]])
    sets = np.unique(sets ^ sets[:, [names.index(None)]], axis=0)
    sets = sets[sets.any(axis=1)]
    return sets[np.argsort(sets.sum(axis=1), kind="stable")]


def _round_points(code: ColumnCode, feature: Feature, encoded: Floats) -> Floats:
    """Near each quantile, the roundest number that parts the rows about as the quantile does."""
    ordered = np.sort(encoded)
    starts = np.flatnonzero(ordered[1:] > ordered[:-1]) + 1  # of each run of one value
    if not len(starts):
        return np.zeros(0)
    if len(starts) >= BINS:
        wanted = np.arange(1, BINS) * len(ordered) / BINS
        after = np.searchsorted(starts, wanted).clip(1, len(starts) - 1)
        starts, slack = (
            np.unique(starts[np.append(after[:1] - 1, after)]),
            len(ordered) // (2 * BINS),
        )
        starts = starts[starts >= slack // 4]
    else:
        slack = 0
    given = ordered.astype(np.float64) * feature.scale + feature.centre
    blur = np.abs(np.spacing(ordered)) * feature.scale  # of decoding
    points = set()
    for start in map(int, starts):
        low, high = max(start - 1 - slack, 0), min(start + slack, len(ordered) - 1)
        points.add(_roundest(given[low] + blur[low], given[high] + blur[high], code.kind == "time"))
    return np.array(sorted(point for point in points if feature.low < point <= feature.high))


def _roundest(above: float, most: float, is_time: bool) -> float:
    top = int(np.ceil(np.log10(max(abs(above), abs(most), 1e-300))))
    decimal = ((step, power) for power in range(top, top - 16, -1) for step in _NUMBER_STEPS[::-1])
    for step, power in ((each, 0) for each in _TIME_STEPS) if is_time else decimal:
        size = step * 10.0**power
        first, last = np.floor(above / size) + 1, np.floor(most / size)
        if first <= last:
            return float(f"{int(np.ceil((first + last) / 2)) * step}e{power}")
    return float(most)
