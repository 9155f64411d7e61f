"""The levels within which policies are compared too: periods, and the user's segments."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl

from replay.arrays import Floats, Integers
from replay.errors import InputError
from replay.formatting import exact
from replay.inference.breakdown import EARLY, LATE, LATE_FROM, PERIOD, Breakdown
from replay.log import limits, values
from replay.log.batch import Batch
from replay.log.context import category_code, choose_codes
from replay.log.encoding import ColumnCode
from replay.log.log import Log
from replay.log.roles import ROLES
from replay.log.sources.table import plain_name
from replay.log.timeline import Timeline

MOST_LEVELS = 30  # of a category, past which the rarest are pooled
MOST_VALUES, BANDS = 20, 5  # a number with more values is cut into bands
MOST_IN_ALL = 200


def breakdowns_of(log: Log, segments: Sequence[str]) -> list[Breakdown]:
    found = [_segments(log, name) for name in dict.fromkeys(segments)]
    if (count := sum(len(each.levels) for each in found)) > MOST_IN_ALL:
        raise InputError(f"The segments have {count} levels, and the limit is {MOST_IN_ALL}.")
    if log.timed:
        found.append(Breakdown(PERIOD, (EARLY, LATE), partial(_is_late, log.timeline)))
    return found


def _is_late(timeline: Timeline, batch: Batch) -> Integers:
    return (timeline.elapsed(batch) >= LATE_FROM).astype(np.intp)


def _segments(log: Log, name: str) -> Breakdown:
    for role in (role.name for role in ROLES if role.after_choice):
        if plain_name(name) in map(plain_name, np.atleast_1d(log.settings.get(role) or [])):
            raise InputError(
                f"The segment '{name}' is the log's {role}, which follows from the choice. A "
                "segment must be known before it."
            )
    sample = log.sample(limits.SAMPLE_ROWS, np.random.default_rng(0), [name])
    assert sample.table is not None
    column = sample.table[name]
    (code,) = choose_codes([column], sample.row, False)
    if code.kind == "list":
        raise values.wrong_type(column, "one value per row")
    if code.kind == "category" or column.n_unique() <= MOST_VALUES:
        code = category_code(column, MOST_LEVELS)
        code.levels = values.in_canonical_order(code.levels)
        levels = "(missing)", "(other)", *code.levels
        return Breakdown(name, levels, partial(_level, code), (name,))
    numbers = code.read(column)[0]
    cuts = np.nanquantile(numbers, np.arange(1, BANDS) / BANDS, method="lower")
    rounded = np.array([float(f"{cut:.3g}") for cut in cuts])
    cuts = np.unique(
        rounded if len(set(rounded)) == len(set(cuts)) and code.kind != "time" else cuts
    )
    dates = (
        pl.from_epoch(pl.Series(cuts).cast(pl.Int64)).cast(pl.String)
        if code.kind == "time"
        else None
    )
    ends = [exact(cut) for cut in cuts] if dates is None else [each[:19] for each in dates]
    between = (f"over {low} to {high}" for low, high in pairwise(ends))
    bands = "(missing)", f"up to {ends[0]}", *between, f"over {ends[-1]}"
    return Breakdown(name, bands, partial(_band, code, cuts), (name,))


def _level(code: ColumnCode, batch: Batch) -> Integers:
    assert batch.table is not None
    return code.read(batch.table[code.column]) + 2


def _band(code: ColumnCode, cuts: Floats, batch: Batch) -> Integers:
    assert batch.table is not None
    numbers = code.read(batch.table[code.column], batch.row)[0]
    return np.where(np.isnan(numbers), 0, 1 + np.searchsorted(cuts, numbers))
