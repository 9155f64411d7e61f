"""How users' columns become arrays. It is saved with a model, to encode new rows alike."""

import re
from collections.abc import Collection, Sequence
from operator import not_
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, Field

from replay.arrays import Floats, Integers
from replay.errors import InputError, unknown
from replay.log import limits, times, values
from replay.log.batch import BY_SLOT, Batch, no_slots
from replay.log.slots import require, require_finite, slot_numbers
from replay.log.sources.opening import open_table
from replay.log.sources.table import plain_name

OTHER, MISSING = -1, -2  # places of a category's values that are none of its levels


class Feature(BaseModel):
    """One encoded column: (value - centre) / scale.

    A `number` is first clipped to [low, high], and is at its centre where missing. The other kinds
    are 1 or 0: the column is at this `level`, at some `other` rare level, or `missing`.
    """

    name: str
    column: str
    kind: Literal["number", "level", "other", "missing"]
    centre: float
    scale: float = 1.0
    level: str | None = None
    element: int = 0  # of a list
    low: float = 0.0
    high: float = 1.0


class ColumnCode(BaseModel):
    """One of the user's columns. A category's commonest value is its baseline, with no feature."""

    column: str
    kind: Literal["number", "time", "list", "category"]  # a time is in seconds since 1970
    levels: list[str] = []
    # These two are stored only where true.
    pooled: bool = Field(default=False, exclude_if=not_)  # it has more levels than these
    boolean: bool = Field(default=False, exclude_if=not_)
    length: int = 1  # of a list
    day_first: bool = False
    features: list[Feature] = []

    def read(self, column: pl.Series, rows: Integers | None = None) -> Any:
        """A category's places among the levels; otherwise numbers, elements by rows."""
        if self.kind == "category":
            known = values.labels_of(tuple(self.levels))
            return values.indices(column, known, values.labels, MISSING)
        if self.kind == "list":
            items, sizes = values.items_of(column)
            wrong = (sizes != self.length) & (sizes > 0)
            require(column, ~wrong, f"a list of {self.length} numbers, as other rows do", rows)
            matrix = np.full((self.length, len(column)), np.nan)
            matrix[:, sizes > 0] = values.numbers(items).reshape(-1, self.length).T
            return matrix
        is_time = self.kind == "time"
        read = times.seconds(column, self.day_first) if is_time else values.numbers(column)
        if not column.dtype.is_numeric() and times.is_text(column):
            present = values.arm_ids(column).is_not_null().to_numpy()
            require(column, ~(np.isnan(read) & present), f"a {self.kind}", rows)
        return read[None]

    def value(self, feature: Feature, read: Any) -> Any:
        """A feature before it is centred and scaled."""
        if feature.kind == "number":
            return np.minimum(np.maximum(read[feature.element], feature.low), feature.high)
        if self.kind != "category":
            return np.isnan(read).any(axis=0)
        if feature.level is not None:
            return read == self.levels.index(feature.level)
        return read == (OTHER if feature.kind == "other" else MISSING)


def encode_columns(
    codes: Sequence[ColumnCode], frame: pl.DataFrame, rows: Integers | None = None
) -> Floats:
    """Rows by features, as float32. A column that the frame lacks is at its centre."""
    encoded = np.zeros((sum(len(code.features) for code in codes), frame.height), np.float32)
    start = 0
    for code in codes:
        if code.features and code.column in frame.columns:
            read = code.read(frame.get_column(code.column), rows)
            for out, feature in zip(encoded[start:], code.features, strict=False):
                centred = code.value(feature, read) - feature.centre
                np.multiply(centred, 1 / feature.scale, out=out, casting="same_kind")
        start += len(code.features)
    encoded[np.isnan(encoded)] = 0
    return np.ascontiguousarray(encoded.T)


class PriceColumn(BaseModel):
    column: str
    listed: bool  # a number for each candidate, not one for the row
    centre: float

    def read(self, frame: pl.DataFrame, offered: Integers, rows: Integers) -> Floats:
        """Rows by slots, or by 1, less the centre."""
        column = frame[self.column]
        if self.listed:
            return slot_numbers(column, offered, rows) - self.centre
        numbers = values.numbers(column)
        require_finite(column, np.abs(numbers) <= limits.LARGEST_AMOUNT, rows)
        return numbers[:, None] - self.centre


class Encoding(BaseModel):
    action: str
    arms: list[str]
    context: list[ColumnCode] = []  # the position's code comes last
    candidates: str | None = None
    position: str | None = None
    positions: list[str] = []
    arm_features: list[ColumnCode] = []
    prices: list[PriceColumn] = Field(default=[], exclude_if=not_)
    candidate_features: list[Feature] = Field(default=[], exclude_if=not_)

    @property
    def slot_columns(self) -> list[str]:
        return [each.column for each in self.prices] + [f.column for f in self.candidate_features]

    @property
    def features(self) -> list[Feature]:
        """One per column of an encoded context."""
        return [feature for code in self.context for feature in code.features]

    @property
    def context_columns(self) -> list[str]:
        return [code.column for code in self.context if code.column != self.position]

    @property
    def used_columns(self) -> tuple[str, ...]:
        """Those that a trained policy reads, candidates apart. Trees take any category as it is."""
        context = (code.column for code in self.context if code.features or code.levels)
        return tuple(dict.fromkeys([*context, *self.slot_columns]))

    @property
    def arm_feature_columns(self) -> list[Feature]:
        """One per column of the feature map's `arm_features`, after its leading constant."""
        return [feature for code in self.arm_features for feature in code.features]

    def without_level_names(self, text: str, shown: Collection[str] = ()) -> str:
        """Numbers the levels of columns that have many, which may be people's names.

        Those of the columns `shown` stay as they are.
        """
        for code in self.context:
            if code.pooled and code.levels and code.column not in shown:
                text = _with_levels_numbered(text, code)
        return text

    def encode(self, source: Any) -> Batch:
        """New rows, from a table or a path. They need only what precedes the choice.

        Without the action column each arm is -1, and without a position the context holds the
        average one. Outcomes, rewards and propensities are placeholders.
        """
        optional = [name for name in (self.action, self.candidates, self.position) if name]
        table = open_table(source, verbatim=optional)
        present = set(map(plain_name, table.columns))
        names = self.context_columns + [name for name in optional if plain_name(name) in present]
        names += self.slot_columns
        frames = list(table.frames(names or table.columns[:1]))
        if not frames:
            raise InputError(f"There are no rows in {table.name}.")
        frame = pl.concat(frames)
        arrays = self.arrays(frame, np.arange(frame.height))
        for name, role, known in (
            (self.action, "arm", self.arms),
            (self.position, "position", self.positions),
        ):
            if name in frame.columns and (arrays[role] < 0).any():
                row = int(arrays[role].argmin())
                value = str(frame[str(name)][row])
                raise InputError(f"Row {row + 1:,}: {unknown(role, value, known)}")
        return Batch.of(outcome=0, reward=0.0, propensity=np.nan, **arrays)

    def arrays(self, frame: pl.DataFrame, rows: Integers, slots: int = 0) -> dict[str, Any]:
        """The fields of a batch that say what was on offer, to whom, and what was shown."""
        arm: Integers = np.full(frame.height, -1, np.int32)
        position = np.zeros(frame.height, np.int16)
        candidates: Integers = np.zeros((frame.height, 0), np.int32)
        if self.action in frame.columns:
            arm = values.indices(frame[self.action], self.arms)
        if self.position in frame.columns:
            position = values.indices(frame[str(self.position)], self.positions).astype(np.int16)
        if self.candidates in frame.columns:
            candidates = self.offered(frame[str(self.candidates)], rows, self.arms, slots)
        context = encode_columns(self.context, frame, rows)
        shown = {"candidates": candidates, "arm": arm, "position": position}
        return {"row": rows, "context": context, **shown, **self.by_slot(frame, rows, candidates)}

    def by_slot(self, frame: pl.DataFrame, rows: Integers, candidates: Integers) -> dict[str, Any]:
        """A batch's prices and candidate features."""
        offered = (
            candidates if candidates.shape[1] else np.broadcast_to(0, (len(rows), len(self.arms)))
        )
        prices = [price.read(frame, offered, rows) for price in self.prices]
        features = [
            (slot_numbers(frame[f.column], offered, rows).clip(f.low, f.high) - f.centre) / f.scale
            for f in self.candidate_features
        ]
        return {
            name: np.stack(np.broadcast_arrays(*parts), axis=2, dtype=np.float32)
            if parts
            else no_slots(len(rows))
            for name, parts in zip(BY_SLOT, (prices, features), strict=True)
        }

    @staticmethod
    def offered(column: pl.Series, rows: Integers, arms: Sequence[str], slots: int = 0) -> Integers:
        items, sizes = values.items_of(column)
        offered = np.full((len(column), max(slots, sizes.max())), -1, np.int32)
        offered[np.arange(offered.shape[1]) < sizes[:, None]] = values.indices(items, arms)
        wrong = ((offered >= 0).sum(axis=1) < sizes) | (sizes == 0)
        require(column, ~wrong, "a list of the log's arms", rows)
        ordered = np.sort(offered, axis=1)
        repeats = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)
        require(column, ~repeats.any(axis=1), "each arm at most once", rows)
        return offered


def _with_levels_numbered(text: str, code: ColumnCode) -> str:
    """In a feature's name, `town=Oslo`, and in a rule, `town is not Oslo, Pisa or Riga`."""
    level = "|".join(map(re.escape, sorted(code.levels, key=len, reverse=True)))
    opening = f"{re.escape(code.column)}(?:=| is not | is )"
    listed = rf"({opening})((?:(?:{level})(?:, | or ))*(?:{level}))(?!\w)"

    def number(name: re.Match[str]) -> str:
        return f"(level {code.levels.index(name[1]) + 1}){name[2]}"

    one = re.compile(f"({level})(, | or |$)")
    return re.sub(listed, lambda found: found[1] + one.sub(number, found[2]), text)
