"""Who comes, and what is on offer, summarised so that a saved model needs no rows of its log.

Each column is cut into a few bins, and depends on the one other column that says most about it (a
Chow-Liu tree). Only weighted counts of pairs of bins are kept.
"""

from datetime import UTC
from operator import not_
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from replay.arrays import Floats, Integers
from replay.log.batch import Batch, offers
from replay.log.encoding import MISSING, OTHER, ColumnCode, Encoding, encode_columns
from replay.log.values import lists_of

BINS = 32
OTHER_LEVEL = "(other)"
_MOST_JOINT_BINS = 2 * BINS  # a variable with more is taken as independent of the rest
_NEIGHBOURS = 64  # bounds the pairs tried among thousands of columns
_MOST_CANDIDATES = 1 << 20


class Variable(BaseModel):
    """A category, a number, an element of a list, or the set of candidates."""

    values: list[str | None] | list[float | None] | list[list[int]]  # per bin; a number's mean
    reach: list[float] = []  # a number is uniform within this of its bin's mean
    parent: int | None = None
    counts: list[list[float]] = []  # the parent's bins by this one's


class Listed(BaseModel):
    """A price or a candidate feature: equally likely values, drawn apart from all else."""

    column: str
    usual: list[float]
    by_arm: dict[int, list[float]] = {}  # of the arms that are often on offer
    per_slot: bool = True

    @staticmethod
    def of(column: str, numbers: Floats, offered: Integers, per_slot: bool) -> "Listed":
        if not per_slot:
            return Listed(column=column, usual=_bin_means(numbers[:, 0]), per_slot=False)
        numbers, arm = numbers[offered >= 0], offered[offered >= 0]
        parts = np.split(numbers[np.argsort(arm)], np.bincount(arm).cumsum()[:-1])
        by_arm = {a: _bin_means(part) for a, part in enumerate(parts) if len(part) >= 5 * BINS}
        return Listed(column=column, usual=_bin_means(numbers), by_arm=by_arm)

    def draw(self, offered: Integers, arms: int, rng: np.random.Generator) -> pl.Series:
        if not self.per_slot:
            return pl.Series(self.column, rng.choice(self.usual, len(offered)))
        table = np.array([self.by_arm.get(arm, self.usual) for arm in range(arms)])
        places = np.where(offered >= 0, offered * BINS + rng.integers(BINS, size=offered.shape), -1)
        return lists_of(pl.Series(table.ravel()), places).alias(self.column)


def _bin_means(numbers: Floats) -> list[float]:
    ordered = np.sort(numbers).repeat(BINS if len(numbers) < BINS else 1)
    return [float(part.mean()) for part in np.array_split(ordered, BINS)]


def _listed(encoding: Encoding, sample: Batch) -> list[Listed]:
    offered = sample.offered(len(encoding.arms))
    prices = [
        Listed.of(p.column, sample.prices[:, :, j].astype(float) + p.centre, offered, p.listed)
        for j, p in enumerate(encoding.prices)
    ]
    return prices + [
        Listed.of(f.column, sample.candidate_features[:, :, j] * f.scale + f.centre, offered, True)
        for j, f in enumerate(encoding.candidate_features)
    ]


class Population(BaseModel):
    variables: list[Variable]  # in the order of the encoding's columns, then the candidates
    order: list[int]  # parents come first
    listed: list[Listed] = Field(default=[], exclude_if=not_)

    @staticmethod
    def of(encoding: Encoding, sample: Batch, table: pl.DataFrame) -> "Population":
        """`table` holds the sample's context and position columns."""
        binned = [each for code in _used(encoding) for each in _bins(code, table[code.column])]
        if sample.candidates.shape[1]:
            binned.append(_candidate_sets(sample.candidates))
        variables, bins = [each[0] for each in binned], [each[1] for each in binned]
        weight = sample.weight / sample.weight.mean()
        order = _grow_tree(variables, bins, weight)
        return Population(variables=variables, order=order, listed=_listed(encoding, sample))

    def draw(self, encoding: Encoding, rows: int, rng: np.random.Generator) -> Batch:
        """Generated rows, with the user's columns as their table."""
        bins: dict[int | None, Integers] = {None: np.zeros(rows, np.intp)}
        for i in self.order:
            counts, parent = np.array(self.variables[i].counts), bins[self.variables[i].parent]
            edges = counts.cumsum(axis=1)
            # Row r of the table fills the span from r to r + 1, so that one search serves all.
            edges = edges / edges[:, -1:] + np.arange(len(edges))[:, None]
            place = np.searchsorted(edges.ravel(), parent + rng.random(rows), side="right")
            bins[i] = (place - parent * counts.shape[1]).clip(max=counts.shape[1] - 1)
        drawn = iter((variable, bins[i]) for i, variable in enumerate(self.variables))
        table = pl.DataFrame(
            [
                _column(code, [next(drawn) for _ in range(code.length)], rng)
                for code in _used(encoding)
            ]
        )
        context = encode_columns(encoding.context, table) if table.width else np.zeros((rows, 0))
        candidates = next((np.array(sets.values)[place] for sets, place in drawn), context[:, :0])
        arms = len(encoding.arms)
        bare = offers(context, candidates=candidates)
        offered = bare.offered(arms)
        new = {each.column: each for each in self.listed if each.column not in table.columns}
        table = pl.DataFrame([*table, *(each.draw(offered, arms, rng) for each in new.values())])
        slots = encoding.by_slot(table, bare.row, bare.candidates)
        return offers(context, candidates=candidates, table=table if table.width else None, **slots)


def _used(encoding: Encoding) -> list[ColumnCode]:
    return [code for code in encoding.context if code.features]


def drawn_part(encoding: Encoding) -> Encoding:
    """Without the columns that give no feature, which are not drawn."""
    used = _used(encoding)
    position = encoding.position if any(code.column == encoding.position for code in used) else None
    return encoding.model_copy(update={"context": used, "position": position})


def _bins(code: ColumnCode, column: pl.Series) -> list[tuple[Variable, Integers]]:
    read = code.read(column)
    if code.kind == "category":
        seen, bins = np.unique(read, return_inverse=True)
        names = {**dict(enumerate(code.levels)), OTHER: OTHER_LEVEL, MISSING: None}
        return [(Variable(values=[names[place] for place in seen]), bins)]
    read = read.copy()
    for feature in code.features:
        if feature.kind == "number":  # far tails are clipped, as the model saw them
            read[feature.element] = code.value(feature, read)
    return [_number_bins(element) for element in read]


def _number_bins(numbers: Floats) -> tuple[Variable, Integers]:
    known = np.isfinite(numbers)
    edges = np.unique(numbers[known])
    if len(edges) > BINS:
        cuts = np.quantile(numbers[known], np.arange(BINS) / BINS, method="lower")
        cuts, repeats = np.unique(cuts, return_counts=True)
        # A value that fills a bin by itself, such as a spend of 0, is kept apart.
        edges = np.union1d(cuts, np.nextafter(cuts[repeats > 1], np.inf))
    place = np.where(known, np.searchsorted(edges, numbers, side="right"), 0)
    bins = np.unique(place, return_inverse=True)[1]
    groups = [numbers[bins == i] for i in range(bins.max() + 1)]
    values: list[float | None] = []
    reach = []
    for group in groups:
        spread = np.isfinite(group[0]) and np.ptp(group) > 0
        centre = float(group.mean() if spread else group[0])
        values.append(centre if np.isfinite(centre) else None)
        room = min(centre - group.min(), group.max() - centre) if spread else 0.0
        reach.append(min(float(np.sqrt(3) * group.std()), room) if spread else 0.0)
    return Variable(values=values, reach=reach), bins


def _candidate_sets(candidates: Integers) -> tuple[Variable, Integers]:
    kept = candidates[: _MOST_CANDIDATES // candidates.shape[1]]
    sets, bins = np.unique(np.sort(kept)[:, ::-1], axis=0, return_inverse=True)
    return Variable(values=sets.tolist()), bins.ravel()


def _grow_tree(variables: list[Variable], bins: list[Integers], weight: Floats) -> list[int]:
    """Prim's algorithm on the gain in log-likelihood, less Akaike's penalty. Returns its order."""

    def joint(parent: int | None, child: int) -> Floats:
        width, own = len(variables[child].values), bins[child]
        if parent is None:
            return np.bincount(own, weight[: len(own)], width)[None].astype(np.float64)
        cells = len(variables[parent].values) * width
        counts = np.bincount(bins[parent] * width + own, weight, cells)
        return counts.reshape(-1, width).astype(np.float64)

    def gain(counts: Floats) -> float:
        apart = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        seen = counts > 0
        freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
        return float(counts[seen] @ np.log(counts[seen] / apart[seen])) - freedom

    joinable = [
        len(variable.values) <= _MOST_JOINT_BINS and len(own) == len(weight)
        for variable, own in zip(variables, bins, strict=True)
    ]
    waiting, order = dict.fromkeys(range(len(variables)), 0.0), []
    while waiting:
        added = max(waiting, key=waiting.__getitem__)
        del waiting[added]
        order.append(added)
        variables[added].counts = joint(variables[added].parent, added).tolist()
        for other in waiting:
            if joinable[added] and joinable[other] and abs(other - added) <= _NEIGHBOURS:
                found = gain(joint(added, other))
                if found > waiting[other]:
                    waiting[other], variables[other].parent = found, added
    return order


def _column(
    code: ColumnCode, parts: list[tuple[Variable, Integers]], rng: np.random.Generator
) -> pl.Series:
    if code.kind == "category":
        return pl.Series(code.column, parts[0][0].values, pl.String).gather(parts[0][1])
    numbers: Any = [
        np.array(variable.values, float)[bins]
        + np.array(variable.reach)[bins] * rng.uniform(-1, 1, len(bins))
        for variable, bins in parts
    ]
    if code.kind == "list":
        return pl.Series(code.column, np.column_stack(numbers)).arr.to_list()
    column = pl.Series(code.column, numbers[0], nan_to_null=True)
    if code.kind == "time":
        return (column * 1e6).cast(pl.Int64).cast(pl.Datetime("us", UTC))
    return column.cast(pl.Boolean) if code.boolean else column
