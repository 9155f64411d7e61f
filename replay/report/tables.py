"""Sortable tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from replay.formatting import MISSING, count, estimate, is_finite, number
from replay.report.palette import Look


@dataclass(frozen=True)
class Cell:
    text: str = MISSING
    key: float | None = None  # sorts the column in place of the text
    detail: str = ""  # small print under the text
    look: Look | None = None  # a policy's swatch
    status: str = ""  # pass, warn or fail
    bar: float | None = None  # the share of the cell that a bar fills
    tick: float | None = None  # and where a level to compare it with lies


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    folded: bool = False  # shown after a click on the caption

    @property
    def numeric(self) -> list[bool]:
        columns = zip(*self.rows, strict=True)
        return [any(cell.key is not None for cell in column) for column in columns]


def table_of(rows: Sequence[Mapping[str, Any]], caption: str = "", folded: bool = False) -> Table:
    """Rows of cells or plain values, by heading. Columns with nothing in them are left out."""
    cells = [{heading: _cell(value) for heading, value in row.items()} for row in rows]
    headings = [
        heading
        for heading in dict.fromkeys(heading for row in cells for heading in row)
        if any(row.get(heading, Cell()) != Cell() for row in cells)
    ]
    filled = [[row.get(heading, Cell()) for heading in headings] for row in cells]
    return Table(headings, filled, caption, folded)


def as_table(table: Table | pl.DataFrame) -> Table:
    return table if isinstance(table, Table) else table_of(table.to_dicts())


def estimate_cell(
    value: float | None, low: float | None = None, high: float | None = None, **form: bool
) -> Cell:
    """`form` is as in `formatting.estimate`."""
    if not is_finite(value):
        return Cell()
    text, bounds = estimate(value, low, high, **form)
    return Cell(text, value, bounds)


def count_cell(value: float | None) -> Cell:
    return Cell(count(value), value) if is_finite(value) else Cell()


def _cell(value: Any) -> Cell:
    if isinstance(value, Cell):
        return value
    if isinstance(value, bool):
        return Cell("yes" if value else "no")
    if isinstance(value, int | float):
        return Cell(number(value), value if is_finite(value) else None)
    return Cell() if value is None or value == "" else Cell(str(value))
