"""Chooses each column's encoding from a sample of its values."""

from collections import Counter

import numpy as np
import polars as pl

from replay.arrays import Floats, Integers
from replay.errors import InputError
from replay.log import limits, times, values
from replay.log.encoding import ColumnCode, Feature

MOST_LEVELS = 16  # learners cost the square of the width
RARE_SHARE = 0.002  # of a level that is not worth a feature, once there are too many
REACH = 6.0  # in standard deviations: how far from its centre a number may lie
LARGEST_FEATURE = 1.5 * REACH  # once encoded

_QUANTITY = r"^[-+(\u2212]?\p{Sc}? ?-?\d[\d.,'\s]*(e[-+]?\d+)?\s?[%\p{Sc}]?\)?$"


def choose_codes(
    sample: list[pl.Series], rows: Integers, untyped: bool, levels: int = MOST_LEVELS
) -> list[ColumnCode]:
    codes = [_code(column, rows, untyped, levels) for column in sample]
    width = sum(len(code.features) for code in codes)
    if width > limits.MOST_FEATURES:
        raise InputError(
            f"The columns encode to {width:,} features, and the limit is {limits.MOST_FEATURES:,}. "
            "Use fewer columns, or shorter embeddings."
        )
    return codes


def candidate_feature(column: pl.Series) -> Feature | None:
    """From a sample of its lists. None for a constant."""
    code = ColumnCode(column=column.name, kind="number")
    return _number(code, 0, values.numbers(values.items_of(column)[0]))


def category_code(column: pl.Series, most: int = MOST_LEVELS) -> ColumnCode:
    name = column.name
    ids = values.arm_ids(column).alias("id").drop_nulls().value_counts()
    counted = (
        ids.with_columns(label=values.labels(ids["id"]))
        .sort("count", "id", descending=True)
        .group_by("label")
        .agg(pl.first("id"), pl.sum("count"))
        .sort("count", "label", descending=[True, False])
    )
    if pooled := counted.height > most:
        common = pl.col("count") >= max(5, RARE_SHARE * MOST_LEVELS / most * len(column))
        counted = counted.filter(common).head(most - 1)
    present = int(ids["count"].sum())

    def feature(text: str, kind: str, count: int, level: str | None = None) -> Feature:
        fields = {"name": text, "kind": kind, "centre": count / len(column), "level": level}
        return Feature.model_validate({"column": name, **fields})

    features = [feature(f"{name}={id_}", "level", count, id_) for _, id_, count in counted.rows()]
    features.append(feature(f"{name}=(other)", "other", present - int(counted["count"].sum())))
    features.append(feature(f"{name} is missing", "missing", len(column) - present))
    baseline = max(features, key=lambda each: each.centre)
    features = [each for each in features if each.centre and each is not baseline]
    levels = counted["id"].to_list()
    return ColumnCode(column=name, kind="category", levels=levels, pooled=pooled, features=features)


def _code(column: pl.Series, rows: Integers, untyped: bool, levels: int) -> ColumnCode:
    name, kind = column.name, column.dtype
    head = column.drop_nulls().head(200)
    if kind.is_numeric() or kind in (pl.Boolean, pl.Null):
        code = ColumnCode(column=name, kind="number", boolean=kind == pl.Boolean)
    elif kind.is_temporal():
        code = ColumnCode(column=name, kind="time")
    elif kind in (pl.List, pl.Array) or _all_match(head, r"^\[[-+\d.eE, ]*\]$"):
        code = ColumnCode(column=name, kind="list", length=_list_length(column))
    elif not times.is_text(column):
        raise values.wrong_type(column, "numbers, text, dates or lists of numbers")
    elif len(head) and any(
        np.isfinite(times.seconds(head, first)).all() for first in (True, False)
    ):
        code = ColumnCode(column=name, kind="time", day_first=times.day_comes_first([column]))
    elif untyped and _holds_numbers(column, rows):
        code = ColumnCode(column=name, kind="number")
    else:
        return category_code(column, levels)
    read = code.read(column, rows)
    numbers = (_number(code, element, read[element]) for element in range(code.length))
    code.features = [feature for feature in numbers if feature]
    if 0 < (share := float(np.isnan(read).any(axis=0).mean())) < 1:
        missing = Feature(name=f"{name} is missing", column=name, kind="missing", centre=share)
        code.features.append(missing)
    return code


def _all_match(column: pl.Series, pattern: str) -> bool:
    return column.dtype == pl.String and len(column) > 0 and column.str.contains(pattern).all()


def _list_length(column: pl.Series) -> int:
    items, sizes = values.items_of(column.drop_nulls().head(200))
    if column.dtype != pl.String and not (items.dtype.is_numeric() or items.dtype == pl.Boolean):
        raise values.wrong_type(column, "lists of numbers, all of one length")
    length = Counter(sizes[sizes > 0].tolist() or [1]).most_common(1)[0][0]
    if length > limits.MOST_FEATURES:
        raise values.wrong_type(column, f"at most {limits.MOST_FEATURES:,} numbers a row")
    return length


def _number(code: ColumnCode, element: int, read: Floats) -> Feature | None:
    """Centred and at unit variance, with far tails clipped. None for a constant."""
    ordered = np.sort(read[np.abs(read) < 1e100])
    if not len(ordered) or ordered[0] == ordered[-1]:
        return None
    low, high, tail = ordered[0], ordered[-1], len(ordered) // 200
    core = np.clip(ordered, ordered[tail], ordered[-1 - tail])
    if core[0] < core[-1]:
        mean, reach = core.mean(), REACH * core.std()
        low, high = min(core[0], mean - reach), max(core[-1], mean + reach)
    clipped = np.clip(ordered, low, high)
    centre = clipped.mean()
    # At unit variance a rare flag would dwarf every other feature in the rows that have it.
    scale = max(clipped.std(), max(clipped[-1] - centre, centre - clipped[0]) / LARGEST_FEATURE)
    return Feature(
        name=f"{code.column}[{element}]" if code.kind == "list" else code.column,
        column=code.column,
        kind="number",
        element=element,
        centre=centre,
        scale=scale,
        low=low,
        high=high,
    )


def _holds_numbers(column: pl.Series, rows: Integers) -> bool:
    """Whether a text file's column is one of quantities, which stayed text as some are unread.

    It must not pass for a category. If the sample shows no fault, encoding will reach that row.
    """
    quantities = column.filter(column.str.contains(_QUANTITY))
    if len(quantities) <= 0.8 * column.count() or quantities.str.contains(r"^(0\d|\d{16})").any():
        return False
    if quantities.n_unique() <= MOST_LEVELS and quantities.str.contains(r"^\d+$").all():
        return False
    wrong = np.isnan(values.numbers(column)) & column.is_not_null().to_numpy()
    if not wrong.any() and column.str.contains(r"^[+-]?(\d+|[1-9]\d{0,2}\.\d{3})$").all():
        wrong = column.str.contains(r"\.").fill_null(False).to_numpy()
    if not wrong.any():
        return True
    at = int(wrong.argmax())
    raise InputError(
        f"Column '{column.name}' looks numeric, but '{column[at]}' in row {rows[at] + 1:,} is not "
        "a plain number, or its decimal mark is ambiguous. Write numbers as 1234.5, with no units "
        "or separators, or cast the column to VARCHAR in a query to make it a category."
    )
