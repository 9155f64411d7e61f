"""Columns that list a number for each of a row's candidates, and faults in a column."""

from typing import Any

import numpy as np
import polars as pl

from replay.arrays import Flags, Floats, Integers
from replay.errors import InputError
from replay.log import limits, values


def holds_lists(column: pl.Series) -> bool:
    """A text file writes them as [1, 2], 1|2 or 1;2."""
    if column.dtype == pl.String:
        return bool(column.str.contains(r"^\s*[\[{]|[;|]").any())
    return column.dtype in (pl.List, pl.Array)


def slot_numbers(column: pl.Series, offered: Integers, rows: Integers) -> Floats:
    """Rows by slots, with 0 in an empty slot. `offered` is as `Batch.offered` gives it."""
    items, sizes = values.items_of(column)
    eligible = offered >= 0
    wanted = eligible.sum(axis=1)
    if (wrong := sizes != wanted).any():
        at = wrong.argmax()
        raise InputError(
            f"Column '{column.name}' must list a number for each candidate, but row "
            f"{rows[at] + 1:,} lists {sizes[at]:,} for {wanted[at]:,} candidates. Mend that row, "
            "or leave it out with a query."
        )
    numbers = np.zeros(offered.shape)
    numbers[eligible] = values.numbers(items)
    require_finite(column, np.abs(numbers).max(axis=1) <= limits.LARGEST_AMOUNT, rows)
    return numbers


def require_finite(column: pl.Series, finite: Flags, rows: Integers | None = None) -> None:
    require(column, finite, "finite numbers, with none missing", rows)


def require(column: pl.Series, sound: Any, needed: str, rows: Integers | None = None) -> None:
    """Names the first row that is not sound. `rows` are their places in the source."""
    if not sound.all():
        at = int(sound.argmin())
        row, value = (at if rows is None else rows[at]) + 1, column[at : at + 1].to_list()[0]
        found = "is empty" if value is None else f"has '{str(value)[:80]}'"
        raise InputError(
            f"Column '{column.name}' must hold {needed}, but row {row:,} {found}. "
            "Mend that row, or leave it out with a query."
        )
