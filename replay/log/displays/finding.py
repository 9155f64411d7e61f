"""Finds a column whose rows were shown together, in a log that names none."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl
from scipy.special import pdtr

from replay.checks import Check
from replay.log.batch import Batch
from replay.log.row_store import RowStore
from replay.log.sources.table import Table, plain_name

DISPLAY_WORDS = r"(display|slate|page|page_?view|request|impression|auction|query|search)(_?id)?$"
_BATCHES = 4
_FALSE_ALARMS, _MATERIAL = 1e-4, 0.8  # of the pairs of reactions expected


def groups_positions(ids: pl.Series, positions: pl.Series) -> bool:
    """Whether its values repeat, but never within one position."""
    if ids.dtype.is_nested() or ids.dtype == pl.Object or ids.has_nulls():
        return False
    return (
        ids.n_unique() < len(ids) == ids.to_frame("id").hstack([positions.alias("at")]).n_unique()
    )


def unnamed_display_checks(table: Table, rows: RowStore) -> Iterator[Check]:
    """Scores take positions for independent, which such a column may show to be false."""
    for name in (n for n in table.readable if re.search(f"(^|_){DISPLAY_WORDS}", plain_name(n))):
        batch = Batch.concatenate(list(islice(rows.batches([name]), _BATCHES)))
        assert batch.table is not None
        if groups_positions(batch.table[name], pl.Series(batch.position)):
            seen, expected = _pairs_of_reactions(batch, batch.table[name])
            if seen < _MATERIAL * expected and pdtr(seen, expected) < _FALSE_ALARMS:
                message = (
                    f"Rows that share '{name}' hold {seen:,.0f} pairs of reactions, where "
                    f"independent positions would give {expected:,.0f}, so scores by position are "
                    "biased. Name that column as `display`."
                )
                yield Check("unnamed display", "fail", message, value=seen / expected)
            return


def _pairs_of_reactions(batch: Batch, ids: pl.Series) -> tuple[float, float]:
    display = ids.to_physical().rank("dense").to_numpy()
    cell = np.unique(batch.arm.astype(np.int64) << 16 | batch.position, return_inverse=True)[1]
    reacted = 1.0 * (batch.outcome != 0)
    usual = (np.bincount(cell, reacted) / np.bincount(cell))[cell]
    seen, expected = (
        float((np.bincount(display, each) ** 2).sum() - each @ each) / 2
        for each in (reacted, usual)
    )
    return seen, expected
