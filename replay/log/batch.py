"""Consecutive rows of a log, as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from replay.arrays import Flags, Floats, Integers
from replay.log.problem import Problem

FIRST_USER = 2**62  # users are numbered from here, clear of every row


@dataclass(frozen=True, eq=False)
class Batch:
    """Arms and outcomes are indices into the problem's. Nothing may write to these arrays.

    A row offers its arms in *slots*. Without candidates, slot i holds arm i.
    """

    row: Integers  # int64: the row's place in the source, from 0
    context: Floats  # float32, rows by encoded columns, without a constant
    candidates: Integers  # int32, rows by slots, padded with -1; no columns if all are eligible
    arm: Integers  # int32
    outcome: Integers  # int16
    reward: Floats  # float64
    propensity: Floats  # float64; NaN when the log has none
    weight: Floats  # float64: how many real rows this one stands for
    position: Integers  # int16: an index into the log's positions; 0 when it has none
    user: Integers  # int64, rows by 1: the hash of the user's id; no columns if the log has none
    # Both are float32, rows by slots by columns, and have no slots if the log has no such columns.
    prices: Floats  # less their means; one slot stands for all if no column lists a price for each
    candidate_features: Floats  # encoded
    table: pl.DataFrame | None = None  # source columns, when asked for

    def __len__(self) -> int:
        return len(self.row)

    @property
    def has_users(self) -> bool:
        return bool(self.user.shape[1])

    @property
    def unit(self) -> Integers:
        """What is independent. Rows of one unit stay together in every split and interval."""
        return self.user[:, 0] if self.has_users else self.row

    @cached_property
    def slot(self) -> Integers:
        """The slot of the logged arm."""
        if not self.candidates.shape[1]:
            return self.arm
        return (self.candidates == self.arm[:, None]).argmax(axis=1).astype(np.int32)

    def slots(self, arms: int) -> int:
        """The most arms that a row can offer."""
        return int(self.candidates.shape[1]) or arms

    def offered(self, arms: int) -> Integers:
        """The arm in each slot of each row, or -1."""
        if self.candidates.shape[1]:
            return self.candidates
        return np.broadcast_to(np.arange(arms, dtype=np.int32), (len(self), arms))

    def offer_sizes(self, arms: int) -> Integers:
        """How many arms each row offers."""
        if self.candidates.shape[1]:
            return (self.candidates >= 0).sum(axis=1)
        return np.full(len(self), arms)

    def offering(self, arm: Integers) -> "Batch":
        """The same rows with one arm on offer, so that a model does not work out all the others."""
        arm = np.ascontiguousarray(arm, np.int32)
        rows = self
        if self.prices.size or self.candidate_features.size:
            rows = self.in_slots(replace(self, arm=arm).slot[:, None])
        return replace(rows, candidates=arm.reshape(-1, 1), arm=arm)

    def narrowed(self, offered: Integers, kept: Flags) -> tuple["Batch", Integers]:
        """With only the kept slots on offer, or arm 0 if there is none; and where each slot was."""
        order = np.argsort(~kept, axis=1, kind="stable")  # padding must come last
        candidates = np.take_along_axis(np.where(kept, offered, -1), order, axis=1)
        candidates[:, 0] = candidates[:, 0].clip(0)
        return replace(self.in_slots(order), candidates=candidates), order

    def in_slots(self, order: Integers) -> "Batch":
        """With the prices and features of these slots of each row. The caller sets candidates."""
        moved: dict[str, Any] = {
            name: np.take_along_axis(array, order[:, :, None], axis=1)
            for name in BY_SLOT
            if (array := getattr(self, name)).shape[1] > 1
        }
        return replace(self, **moved)

    def take(self, rows: Integers | Flags | slice) -> "Batch":
        if isinstance(rows, slice):
            arrays = {name: getattr(self, name)[rows] for name in ARRAYS}
        else:
            rows = np.flatnonzero(rows) if rows.dtype == bool else np.asarray(rows, np.intp)
            arrays = {name: _rows(getattr(self, name), rows) for name in ARRAYS}
        return Batch(**arrays, table=None if self.table is None else self.table[rows])

    @staticmethod
    def concatenate(batches: Sequence["Batch"]) -> "Batch":
        arrays = {name: np.concatenate([getattr(b, name) for b in batches]) for name in ARRAYS}
        tables = [batch.table for batch in batches if batch.table is not None]
        return Batch(**arrays, table=pl.concat(tables) if tables else None)

    @staticmethod
    def of(arm: Any, outcome: Any, reward: Any, propensity: Any, **optional: Any) -> "Batch":
        """A batch from array-likes, with the other fields at their plainest unless given."""
        rows = len(arm)

        def column(value: Any, dtype: type) -> Any:
            return np.full(rows, value, dtype)

        return Batch(
            row=column(optional.get("row", np.arange(rows)), np.int64),
            context=np.ascontiguousarray(optional.get("context", np.zeros((rows, 0))), np.float32),
            candidates=np.ascontiguousarray(
                optional.get("candidates", np.zeros((rows, 0))), np.int32
            ),
            arm=column(arm, np.int32),
            outcome=column(outcome, np.int16),
            reward=column(reward, np.float64),
            propensity=column(propensity, np.float64),
            weight=column(optional.get("weight", 1), np.float64),
            position=column(optional.get("position", 0), np.int16),
            user=column(optional["user"], np.int64)[:, None] | FIRST_USER
            if "user" in optional
            else nobody(rows),
            table=optional.get("table"),
            **{
                name: np.ascontiguousarray(optional.get(name, no_slots(rows)), np.float32)
                for name in BY_SLOT
            },
        )


ARRAYS = tuple(field.name for field in fields(Batch) if field.name != "table")
BY_SLOT = ("prices", "candidate_features")


def _rows(array: Any, rows: Integers) -> Any:
    """NumPy would visit every row, even of an array with no columns."""
    if 0 in array.shape[1:]:
        return np.empty((len(rows), *array.shape[1:]), array.dtype)
    return array.take(rows, axis=0)


def no_slots(rows: int) -> Floats:
    """`Batch.prices` or `Batch.candidate_features` for rows that have none."""
    return np.zeros((rows, 0, 0), np.float32)


def nobody(rows: int) -> Integers:
    """`Batch.user` for rows that have no users."""
    return np.zeros((rows, 0), np.int64)


def pieces(problem: Problem, batch: Batch, width: int = 0, cells: int = 2**18) -> Iterator[Batch]:
    """The batch, cut so that an array of rows by slots (or by `width`) has about `cells`."""
    step = max(1, cells // (width or batch.slots(len(problem.arms))))
    for start in range(0, len(batch), step):
        yield batch.take(slice(start, start + step))


def offers(context: Floats, **optional: Any) -> Batch:
    """Rows on which no arm has been shown yet. `optional` is as in `Batch.of`."""
    return Batch.of(np.zeros(len(context)), 0, 0, np.nan, context=context, **optional)
