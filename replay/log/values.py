"""Raw columns as ids, labels, numbers and lists. A value that cannot be read becomes null."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from replay.arrays import Floats, Integers
from replay.errors import InputError

TRUE_WORDS = ("1", "true", "yes", "t", "y")
FALSE_WORDS = ("0", "false", "no", "f", "n")
UNKNOWN_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "\\n")
MISSING_WORDS = (*UNKNOWN_WORDS, "none", "-")  # among numbers; these two may also be labels
_HASHABLE = (pl.String, pl.Binary, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt64, pl.UInt32)

Reader = Callable[[pl.Series], pl.Series]
_FEW_VALUES, _MOST_REMEMBERED = 256, 100_000
_READ: dict[tuple[Reader, object], str | None] = {}


def arm_ids(column: pl.Series) -> pl.Series:
    """A column as the text that names arms: 7, 7.0 and ' 7 ' are all '7', and '007' stays."""
    if column.dtype.is_integer():
        return column.cast(pl.String)
    return _evaluated(column, _id(column))


def labels(column: pl.Series) -> pl.Series:
    """Ids that ignore letter case and width and a full stop, for outcomes and levels."""
    folded = _id(column).str.normalize("NFKC").str.to_lowercase().str.replace(r"(\pL)\.$", "${1}")
    return _evaluated(column, folded.str.replace(r"^(-?[0-9]+)[.,]0{1,2}$", "${1}"))


def _id(column: pl.Series) -> pl.Expr:
    kind, value = column.dtype, pl.first()
    if kind.is_nested() or kind == pl.Object:
        raise wrong_type(column, "one id or label per row")
    if kind.is_numeric():
        value = value.fill_nan(None) if kind.is_float() else value
        return value.cast(pl.String).str.replace(r"\.0+$", "")
    if kind == pl.Binary:
        value = pl.lit(pl.Series([_decoded(each) for each in column], dtype=pl.String))
    elif kind == pl.Duration:
        value = value.dt.to_string()
    text = value.cast(pl.String).str.strip_chars("\0").str.strip_chars().str.normalize("NFC")
    text = text.str.replace_all(r"\p{Zs}", " ")  # a no-break space would make a second arm
    return pl.when(text != "").then(text)


def _decoded(value: bytes | None) -> str | None:
    """Text that was stored as bytes, or else the bytes in hexadecimal."""
    if value is None:
        return None
    text = value.decode(errors="replace")
    return text if text.isprintable() and "\ufffd" not in text else value.hex()


def _evaluated(column: pl.Series, expression: pl.Expr) -> pl.Series:
    return column.to_frame("value").select(expression).to_series().alias(column.name)


@lru_cache(maxsize=4096)
def labels_of(texts: tuple[str, ...]) -> list[str]:
    return labels(pl.Series(texts, dtype=pl.String)).to_list()


def label(text: object) -> str:
    return labels(pl.Series([str(text)]))[0] or ""


def in_canonical_order(ids: Iterable[str]) -> list[str]:
    """Sorted with digits as numbers, so that ad2 comes before ad10."""

    def key(text: str) -> tuple[list[str | tuple[int, str]], str]:
        parts = re.split(r"([0-9]+)", text.casefold())
        return [(len(p), p) if i % 2 else p for i, p in enumerate(parts)], text

    return sorted(ids, key=key)


def factorised(column: pl.Series, read: Reader = arm_ids) -> tuple[list[str], Integers]:
    """The distinct ids, and each value's place among them, or -1 where it is missing."""
    if column.dtype not in _HASHABLE:
        column = arm_ids(column)
    if len(column) <= _FEW_VALUES:
        ids, codes = _remembered(column, read), np.arange(len(column))
    else:
        coded = column.rechunk().to_arrow().dictionary_encode(null_encoding="encode")
        ids = read(pl.Series(column.name, coded.dictionary, column.dtype)).to_list()
        # Arrow's own to_numpy imports pandas where that is installed, which takes half a second.
        codes = pl.Series(coded.indices).to_numpy()
    place: dict[Any, int] = {id_: i for i, id_ in enumerate(dict.fromkeys(filter(None, ids)))}
    return list(place), np.array([place.get(each, -1) for each in ids], np.int32).take(codes)


def _remembered(column: pl.Series, read: Reader) -> list[str | None]:
    """Reading takes half a millisecond however few the values, which serving would feel."""
    keys = [(read, value) for value in column.to_list()]
    try:
        return [_READ[key] for key in keys]
    except KeyError:
        if len(_READ) > _MOST_REMEMBERED:
            _READ.clear()
        ids = read(column).to_list()
        _READ.update(zip(keys, ids, strict=True))
        return ids


def indices(
    column: pl.Series, known: Iterable[str], read: Reader = arm_ids, missing: int = -1
) -> Integers:
    """Each value's place among the known ids, or -1."""
    ids, places = factorised(column, read)
    place = {id_: index for index, id_ in enumerate(known)}
    return np.array([*(place.get(each, -1) for each in ids), missing], np.int32).take(places)


def flags(column: pl.Series) -> Integers:
    """1 for true, 0 for false, and -1 for anything else."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        values = numbers(column)
        return np.where((values == 0) | (values == 1), values, -1).astype(np.int32)
    place = indices(column, FALSE_WORDS + TRUE_WORDS, labels)
    return np.where(place < 0, -1, place >= len(FALSE_WORDS)).astype(np.int32)


def numbers(column: pl.Series) -> Floats:
    """Float64, with NaN where there is no number."""
    if (kind := column.dtype) == pl.Float64:
        return column.to_numpy()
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


def lists_of(ids: pl.Series, places: Integers) -> pl.Series:
    """A list of ids for each row of places, which are padded with -1."""
    ends = np.append(0, (places >= 0).sum(axis=1).cumsum())
    return pl.Series(
        pa.LargeListArray.from_arrays(ends, ids.gather(places[places >= 0]).to_arrow())
    )


def whole_if_plain(ids: pl.Series) -> pl.Series:
    """Text as whole numbers, if that loses nothing."""
    return ids.cast(pl.Int64) if ids.str.contains(r"^(0|-?[1-9]\d{0,17})$").all() else ids


def wrong_type(column: pl.Series, needed: str) -> InputError:
    return InputError(
        f"Column '{column.name}' has the type {column.dtype}, but its role needs {needed}. "
        "Choose another column, or derive one in a query."
    )
