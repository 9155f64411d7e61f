"""Finds the column whose rows were shown together."""

import polars as pl

DISPLAY_WORDS = r"(display|slate|page|page_?view|request|impression|auction|query|search)(_?id)?$"


def groups_positions(ids: pl.Series, positions: pl.Series) -> bool:
    """Whether its values repeat, but never within one position."""
    if ids.dtype.is_nested() or positions.dtype.is_nested() or ids.has_nulls():
        return False
    return ids.n_unique() < len(ids) == pl.DataFrame([ids, positions]).n_unique()
