"""A log's columns as trees take them: numbers as they are, and each category as one column."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl
from pydantic import BaseModel

from replay.arrays import Floats, Integers
from replay.errors import InputError
from replay.log import values
from replay.log.batch import Batch
from replay.log.encoding import ColumnCode, Encoding
from replay.log.problem import Problem

MOST_LEVELS = 1_000
LEAST_UNITS = 20  # of a level that is named: a rarer one tells little, and may identify someone
MOST_ARM_FEATURES = 32


def source_columns(encoding: Encoding | None) -> tuple[str, ...]:
    """The categories whose rarer levels the encoding pooled, which trees read from the source."""
    if encoding is None:
        return ()
    codes = (code for code in encoding.context if code.column != encoding.position)
    return tuple(code.column for code in codes if code.kind == "category" and _pools(code))


def _pools(code: ColumnCode) -> bool:
    kinds = [feature.kind for feature in code.features]
    # The commonest value has no feature. If every level has one, that may be the pool.
    return "other" in kinds or kinds.count("level") == len(code.levels)


def spans(encoding: Encoding) -> Iterator[tuple[ColumnCode, range]]:
    """Each of the user's columns, with its columns in an encoded context."""
    start = 0
    for code in encoding.context:
        yield code, range(start, start + len(code.features))
        start += len(code.features)


def level_of(flags: Floats) -> Integers:
    """From a category's encoded columns: 1 + the one that is set, or 0 at its baseline."""
    return ((flags > 0) @ np.arange(1, flags.shape[1] + 1, dtype=np.float32)).astype(np.intp)


class SourceCategory(BaseModel):
    """Level 0 is any value not named here, and level 1 is a missing one."""

    column: str
    labels: list[str]

    @staticmethod
    def of(rows: Batch, column: str) -> "SourceCategory":
        labels, place = values.factorised(_source(rows, column), values.labels)
        seen = pl.DataFrame({"place": place, "unit": rows.unit}).unique()["place"].to_numpy()
        common = _commonest(np.bincount(seen[seen >= 0], minlength=len(labels)))
        return SourceCategory(column=column, labels=sorted(labels[i] for i in common))

    @cached_property
    def _levels(self) -> dict[str, int]:
        return {label: level for level, label in enumerate(self.labels, 2)}

    def read(self, batch: Batch) -> Integers:
        labels, place = values.factorised(_source(batch, self.column), values.labels)
        return np.array([*(self._levels.get(label, 0) for label in labels), 1]).take(place)


def _source(batch: Batch, column: str) -> pl.Series:
    if batch.table is None or column not in batch.table.columns:
        raise InputError(f"The boosted model needs the column '{column}', which the rows lack.")
    return batch.table.get_column(column)


def _commonest(counts: Integers) -> Integers:
    order = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    return order[counts[order] >= LEAST_UNITS]


class Predictors(BaseModel):
    """The numbers, then the encoded categories, then those read from the source."""

    numbers: list[int]  # columns of the context
    categories: list[tuple[int, int]]  # where each starts and stops in the context
    sources: list[SourceCategory]

    @staticmethod
    def of(encoding: Encoding, rows: Batch, wanted: Integers) -> "Predictors":
        """For the `wanted` columns of the context. One column of a category brings in the rest."""
        numbers, categories, kept = [], [], set(wanted.tolist())
        for code, span in spans(encoding):
            if code.kind != "category" or len(span) < 2:
                numbers += [column for column in span if column in kept]
            elif kept.intersection(span):
                categories.append((span.start, span.stop))
        found = (SourceCategory.of(rows, column) for column in source_columns(encoding))
        sources = [category for category in found if category.labels]
        return Predictors(numbers=numbers, categories=categories, sources=sources)

    @property
    def levels(self) -> list[int]:
        """How many levels each predictor has; 0 for a number."""
        encoded = [stop - start + 1 for start, stop in self.categories]
        return [0] * len(self.numbers) + encoded + [len(each.labels) + 2 for each in self.sources]

    def read(self, batch: Batch) -> Floats:
        """Rows by predictors, as float32."""
        matrix = np.empty((len(batch), len(self.levels)), np.float32)
        matrix[:, : len(self.numbers)] = batch.context[:, self.numbers]
        categories = [level_of(batch.context[:, start:stop]) for start, stop in self.categories]
        categories += [source.read(batch) for source in self.sources]
        for column, level in enumerate(categories, len(self.numbers)):
            matrix[:, column] = level
        return matrix


def arm_predictors(problem: Problem, rows: Batch) -> Floats:
    """Arms by predictors: the arm as a category, in which rare arms are level 0; its features."""
    common = np.sort(_commonest(np.bincount(rows.arm, minlength=len(problem.arms))))
    level = np.zeros(len(problem.arms))
    level[common] = np.arange(1, len(common) + 1)
    table = problem.features.arm_features
    varying = np.flatnonzero(np.ptp(table, axis=0))[:MOST_ARM_FEATURES]
    return np.ascontiguousarray(np.column_stack([level, table[:, varying]]), np.float32)


def all_levels(of_arms: Floats, candidate_features: int, predictors: Predictors) -> list[int]:
    """How many levels each predictor of a forest has, in its order; 0 for a number."""
    numbers = [0] * (of_arms.shape[1] - 1 + candidate_features)
    return [int(of_arms[:, 0].max()) + 1, *numbers, *predictors.levels]
