"""Finds a column, such as a site, whose rows were given their arm together."""

import polars as pl

_LEAST_LEVELS, _LEVELS_PER_ARM = 10, 3


def assigned_together(arm: pl.Series, columns: list[pl.Series]) -> str | None:
    """The coarsest column with many repeated levels, within each of which the arm never changes."""
    least, found = max(_LEAST_LEVELS, _LEVELS_PER_ARM * arm.n_unique()), {}
    for column in columns:
        pairs = pl.DataFrame([column, arm]).drop_nulls()
        levels = pairs[column.name].n_unique()
        if least <= levels <= pairs.height / 2 and pairs.n_unique() == levels:
            found[column.name] = levels + column.null_count()
    return min(found, key=lambda name: found[name], default=None) if arm.n_unique() > 1 else None
