"""Gives types to the text cells of a delimited file, without losing what an id says."""

from collections.abc import Sequence
from typing import Literal

import polars as pl

from replay.log.values import MISSING_WORDS

Kind = Literal["integer", "number", "flag", "text"]
KINDS: tuple[Kind, ...] = ("integer", "number", "flag", "text")
Mark = Literal[".", ","] | None  # the decimal mark; None when the file does not show it

_FLAGS = {"true": True, "yes": True, "false": False, "no": False}
_GROUPED = r"^[+-]?[1-9]\d{0,2}([%s' \u00a0\u202f]\d{3})+(\%s\d*)?$"


def decimal_mark(cells: pl.DataFrame, delimiter: str) -> Mark:
    """The mark under which some column reads as numbers that does not under the other."""
    shown = set()
    for column in cells:
        if "." in shown and delimiter != ";":
            break
        point, comma = (typed(column, "number", mark) is not None for mark in (".", ","))
        if point != comma:
            shown.add("." if point else ",")
    if "," in shown and ("." not in shown or delimiter == ";"):
        return ","
    return "." if shown or delimiter == "," else None


def narrowest_kind(cells: pl.Series, mark: Mark, arms: Sequence[str], least: Kind) -> Kind:
    if len(arms) and cells.is_in(arms).all() and not cells.str.contains(r"^(0|[1-9]\d*)$").all():
        return "text"
    return next(k for k in KINDS[KINDS.index(least) :] if typed(cells, k, mark) is not None)


def typed(cells: pl.Series, kind: Kind, mark: Mark) -> pl.Series | None:
    """The cells as this kind, or None if one of them is neither that nor a missing value."""
    if kind == "text":
        return cells
    if kind == "flag":
        values = cells.str.to_lowercase().replace_strict(
            _FLAGS, default=None, return_dtype=pl.Boolean
        )
    elif cells.str.contains(r"^0\d" if kind == "integer" else r"^(0\d|\d{19,}$)").any():
        return None  # an id, whose digits a number would lose
    else:
        values = _numbers(cells, pl.Int64 if kind == "integer" else pl.Float64, mark)
    if values.null_count() == cells.null_count():
        return values
    unread = cells.filter(values.is_null()).drop_nulls()
    return values if unread.str.to_lowercase().is_in(MISSING_WORDS).all() else None


def _numbers(cells: pl.Series, dtype: type[pl.DataType], mark: Mark) -> pl.Series:
    if mark == ".":
        values = cells.cast(dtype, strict=False)
        if values.null_count() == cells.null_count():
            return values
    cell = pl.first().str.replace("\u2212", "-", literal=True)
    if mark is None:
        doubtful = cell.str.contains(r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$")
        plain: pl.Expr = pl.when(~doubtful).then(cell.str.replace(",", ".", literal=True))
    else:
        other = "," if mark == "." else "."
        plain = (
            pl.when(cell.str.contains(_GROUPED % (other, mark)))
            .then(cell.str.replace_all(rf"[^\d{mark}-]", ""))
            .when(~cell.str.contains(other, literal=True))
            .then(cell)
            .str.replace(",", ".", literal=True)
        )
    return (
        cells.to_frame("cell").select(plain.cast(dtype, strict=False)).to_series().alias(cells.name)
    )
