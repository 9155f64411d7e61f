"""New rows, as a trained policy needs them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from replay.arrays import Integers
from replay.errors import InputError
from replay.log import values
from replay.log.batch import Batch, offers
from replay.log.encoding import Encoding, encode_columns
from replay.log.sources.opening import open_table

_CELLS = 2**21  # rows by slots, at a time


class Requests(NamedTuple):
    batch: Batch
    table: pl.DataFrame
    arms: Sequence[str]  # the policy's, and then any that only these rows offer
    offered: Integers  # rows by slots: places in `arms`, or -1


def requests_in(source: Any, encoding: Encoding, keep: Sequence[str] = ()) -> Iterator[Requests]:
    """A batch at a time."""
    listed = [encoding.candidates] if encoding.candidates else []
    categories = [code.column for code in encoding.context if code.kind == "category"]
    table, start = open_table(source, verbatim=[*listed, *categories, *keep]), 0
    step = max(_CELLS // len(encoding.arms), 1)
    names = list(dict.fromkeys([*encoding.used_columns, *listed, *keep]))
    for whole in table.frames(names or table.columns[:1]):
        for frame in whole.iter_slices(step) if whole.height > step else [whole]:
            rows, arms, offered = (
                np.arange(start, start := start + frame.height),
                encoding.arms,
                None,
            )
            if listed:
                found, _ = values.factorised(values.items_of(frame[listed[0]])[0])
                arms = list(dict.fromkeys([*arms, *found]))
                offered = encoding.offered(frame[listed[0]], rows, arms)
            yield requests_of(encoding, frame, rows, arms, offered)
    if not start:
        raise InputError(f"There are no rows in {table.name}.")


def requests_of(
    encoding: Encoding,
    table: pl.DataFrame,
    rows: Integers,
    arms: Sequence[str],
    offered: Integers | None,
) -> Requests:
    context = (
        encode_columns(encoding.context, table, rows) if table.width else np.zeros((len(rows), 0))
    )
    candidates = np.zeros((len(rows), 0), np.int32) if offered is None else offered
    slots = {"candidates": candidates} | encoding.by_slot(table, rows, candidates)
    batch = offers(context, row=rows, table=table if table.width else None, **slots)
    return Requests(batch, table, arms, batch.offered(len(arms)))
