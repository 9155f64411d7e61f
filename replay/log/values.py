"""Raw columns as ids, labels, numbers and lists. A value that cannot be read becomes null."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl

from replay.arrays import Floats, Integers
from replay.errors import InputError

TRUE_WORDS = ("1", "true", "yes", "t", "y")
FALSE_WORDS = ("0", "false", "no", "f", "n")


def arm_ids(column: pl.Series) -> pl.Series:
    """A column as the text that names arms: 7, 7.0 and ' 7 ' are all '7', and '007' stays."""
    kind = column.dtype
    if kind.is_nested() or kind == pl.Object:
        raise wrong_type(column, "one id or label per row")
    if kind.is_integer():
        return column.cast(pl.String)
    if kind.is_float():
        column = column.fill_nan(None)
    if kind == pl.Binary:
        column = column.cast(pl.String, strict=False).fill_null(column.bin.encode("hex"))
    if kind == pl.Duration:
        column = column.dt.to_string()
    text = column.cast(pl.String)
    if kind.is_numeric():
        return text.str.replace(r"\.0+$", "")
    return text.str.strip_chars().str.normalize("NFC").replace("", None)


def labels(column: pl.Series) -> pl.Series:
    """Ids that ignore letter case, for outcomes and the levels of a category."""
    return arm_ids(column).str.to_lowercase().str.replace(r"^(-?\d+)[.,]0{1,2}$", "${1}")


def label(text: object) -> str:
    return labels(pl.Series([str(text)]))[0] or ""


def in_canonical_order(ids: Iterable[str]) -> list[str]:
    """Sorted with digits as numbers, so that ad2 comes before ad10."""

    def key(text: str) -> tuple[list[str | tuple[int, str]], str]:
        parts = re.split(r"([0-9]+)", text.casefold())
        return [(len(p), p) if i % 2 else p for i, p in enumerate(parts)], text

    return sorted(ids, key=key)


def indices(
    column: pl.Series,
    known: Sequence[str] | pl.Series,
    read: Callable[[pl.Series], pl.Series] = arm_ids,
    missing: int = -1,
) -> Integers:
    """Each value's place among the known ids, or -1."""
    if not _hashes_quickly(column):
        column = arm_ids(column)
    distinct = column.unique().drop_nulls()
    if distinct.is_empty():
        return np.full(len(column), missing, np.int32)
    ids = read(distinct)
    places = ids.replace_strict(
        pl.Series(known, dtype=pl.String),
        pl.Series(np.arange(len(known))),
        default=-1,
        return_dtype=pl.Int32,
    ).set(ids.is_null(), missing)
    found = column.replace_strict(distinct, places, default=missing, return_dtype=pl.Int32)
    return found.to_numpy(writable=True)


def distinct_ids(
    column: pl.Series, read: Callable[[pl.Series], pl.Series] = arm_ids
) -> list[str | None]:
    return read(column.unique() if _hashes_quickly(column) else column).unique().to_list()


def _hashes_quickly(column: pl.Series) -> bool:
    return column.dtype.is_integer() or column.dtype == pl.String


def flags(column: pl.Series) -> Integers:
    """1 for true, 0 for false, and -1 for anything else."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        values = numbers(column)
        return np.where((values == 0) | (values == 1), values, -1).astype(np.int32)
    place = indices(column, FALSE_WORDS + TRUE_WORDS, labels)
    return np.where(place < 0, -1, place >= len(FALSE_WORDS)).astype(np.int32)


def numbers(column: pl.Series) -> Floats:
    """Float64, with NaN where there is no number."""
    kind = column.dtype
    if kind.is_nested() or kind.is_temporal() or kind == pl.Object:
        raise wrong_type(column, "numbers")
    if not (kind.is_numeric() or kind in (pl.Boolean, pl.Null)):
        column = arm_ids(column)
    return column.cast(pl.Float64, strict=False).to_numpy()


def lists(column: pl.Series) -> pl.Series:
    """A column of lists, which a text file writes as [a, b], a|b or a;b."""
    if column.dtype == pl.String:
        items = column.str.strip_chars("[]{}() ").str.extract_all(r"[^,;|]+")
        return items.list.eval(pl.element().str.strip_chars(" \"'"))
    if isinstance(column.dtype, pl.Array):
        column = column.arr.to_list()
    if not isinstance(column.dtype, pl.List) or column.dtype.inner.is_nested():
        raise wrong_type(column, "a flat list per row")
    return column


def items_of(column: pl.Series) -> tuple[pl.Series, Integers]:
    """The items of every list end to end, and each list's length."""
    column = lists(column)
    sizes = column.list.len().fill_null(0).to_numpy().astype(np.int64)
    return column.filter(sizes > 0).explode(), sizes


def wrong_type(column: pl.Series, needed: str) -> InputError:
    return InputError(
        f"Column '{column.name}' has the type {column.dtype}, but its role needs {needed}. "
        "Choose another column, or derive one in a query."
    )
