"""A table of displays, with a row per position and each display's rows together, from the top."""

import re
from collections.abc import Iterable, Iterator, Sequence
from threading import Lock

import numpy as np
import polars as pl

from replay.arrays import Flags, Integers
from replay.errors import InputError, listing
from replay.log import limits, values
from replay.log.settings import LogSettings
from replay.log.sources.table import Table, find_column, plain_name
from replay.log.users import units_of

_PLACE = "replay: place"
_MOST_SORTED_IN_MEMORY = 2_000_000  # rows


def has_lists(table: Table, settings: LogSettings) -> bool:
    """Whether the source has a row per display."""
    if not settings.position or plain_name(settings.position) not in map(plain_name, table.columns):
        return True
    return any(frame.dtypes[0].is_nested() for frame in _first(table, [settings.action]))


def made_up_position(table: Table) -> str:
    """A name for the positions that lists imply."""
    name = "position"
    while name in map(plain_name, table.columns):
        name += "_"
    return name


def _first(table: Table, columns: Sequence[str]) -> list[pl.DataFrame]:
    return [frame for frame, _ in zip(table.frames(columns), [0], strict=False)]


class ListedTable(Table):
    """The source has a row per display, with lists of what each position showed and earned."""

    def __init__(self, table: Table, settings: LogSettings) -> None:
        self.name, self.faults, self.untyped = table.name, table.faults, table.untyped
        self._table, self._position = table, str(settings.position)
        self._implied = plain_name(self._position) not in map(plain_name, table.columns)
        self.columns = [*table.columns, *[self._position] * self._implied]

        def found(*names: str | None) -> list[str]:
            return [find_column(name, self.columns, self.name) for name in names if name]

        self._action, self._display = found(settings.action, settings.display)
        either = found(settings.reward, settings.propensity_column)
        first = _first(table, [self._action, *either])
        if first and not _holds_lists(first[0][self._action]):
            raise InputError(
                f"{self.name}: a log of displays needs `position`, the column of each row's place "
                f"in its display. With a row per display, '{self._action}' must hold lists."
            )
        single = [name for name in either if first and not _holds_lists(first[0][name])]
        lists = found(*settings.outcome_columns, settings.marginal_propensity, settings.position)
        self._lists = {self._action, *lists, *either} - set(single)
        self.shared_reward = next((name for name in found(settings.reward) if name in single), None)

    def pieces(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        stored = [name for name in columns if not (self._implied and name == self._position)]
        names = list(dict.fromkeys([self._action, self._display, *stored]))
        self._table.arms = self.arms
        for frame in self._table.frames(names):
            _, sizes = values.items_of(frame[self._action])
            self._require(frame, sizes == 0, f"shows nothing in '{self._action}'")
            owner = np.repeat(np.arange(frame.height), sizes)
            yield pl.DataFrame([self._column(name, frame, sizes, owner) for name in columns])

    def _column(
        self, name: str, frame: pl.DataFrame, sizes: Integers, owner: Integers
    ) -> pl.Series:
        if self._implied and name == self._position:
            return pl.Series(name, np.arange(len(owner)) - (sizes.cumsum() - sizes)[owner] + 1)
        if name == self.shared_reward:
            return pl.Series(name, (values.numbers(frame[name]) / sizes)[owner])
        if name not in self._lists:
            return frame[name].gather(owner)
        column = frame[name] if frame[name].dtype.is_nested() else frame[name].cast(pl.String)
        items, own = values.items_of(column)
        self._require(
            frame,
            own != sizes,
            f"needs a list in '{name}' with an entry for each arm in '{self._action}'. What a "
            "display earned as a whole can be named as `reward`",
        )
        return items

    def _require(self, frame: pl.DataFrame, wrong: Flags, fault: str) -> None:
        if wrong.any():
            raise InputError(f"Display '{frame[self._display][int(wrong.argmax())]}' {fault}.")


def _holds_lists(column: pl.Series) -> bool:
    is_text = column.dtype == pl.String
    return column.dtype.is_nested() or (is_text and bool(column.str.contains(r"[,;|\[]").any()))


class DisplayTable(Table):
    """Displays keep the order in which they first appear. Each has its top row's time."""

    def __init__(self, table: Table, settings: LogSettings) -> None:
        table = ListedTable(table, settings) if has_lists(table, settings) else table
        self.name, self.columns, self.faults = table.name, table.columns, table.faults
        self.untyped, self._table = table.untyped, table
        self.listed = isinstance(table, ListedTable)
        self.shared_reward = isinstance(table, ListedTable) and bool(table.shared_reward)
        self._display = str(settings.display)
        self._time = settings.time and find_column(settings.time, self.columns, self.name)
        self._sorted: dict[tuple[str, ...], Table] = {}
        self._unchecked: dict[str, str] = {}
        self._order: Integers | None = None  # the source's row for each of these
        unit, self._position, labels = self._keys(str(settings.position))
        top = np.diff(unit, prepend=-1) != 0
        runs = np.sort(unit[top])
        if (runs[1:] == runs[:-1]).any() or (np.diff(self._position) < 0)[~top[1:]].any():
            _, first, display = np.unique(unit, return_index=True, return_inverse=True)
            self._order = np.lexsort((self._position, first[display]))
            self._position = self._position[self._order]
            top = np.diff(unit[self._order], prepend=-1) != 0
        self._require_whole(top, labels)

    def _keys(self, position: str) -> tuple[Integers, Integers, list[str]]:
        """Each row's display, as a hash, and its position, as a place among the labels."""
        units: list[Integers] = [np.zeros(0, np.int64)]
        places = [np.zeros(0, np.int16)]
        seen: dict[str, int] = {}
        for frame in self._table.frames([self._display, position]):
            found, place = values.factorised(frame[position])
            units.append(units_of(frame[self._display], np.full(frame.height, -1)))
            for name, missing in ((self._display, units[-1] < 0), (position, place < 0)):
                if missing.any():
                    row = sum(map(len, places)) + int(missing.argmax()) + 1
                    raise InputError(f"{self.name}: column '{name}' is empty in row {row:,}.")
            codes = [seen.setdefault(label, len(seen)) for label in found]
            if len(seen) > limits.MOST_DISPLAY_LENGTH:
                raise InputError(
                    f"{self.name}: there are over {limits.MOST_DISPLAY_LENGTH} positions, the "
                    "limit for a display. Keep the top ones with a query."
                )
            places.append(np.array(codes, np.int16)[place])
        labels = values.in_canonical_order(seen)
        if not all(re.fullmatch(r"[^\d-]*\d+", label) for label in labels):
            raise InputError(
                f"{self.name}: column '{position}' holds {listing(labels, 4)}, which have no "
                "order. Number a display's positions from the top, with a query."
            )
        rank = np.array([labels.index(label) for label in seen], np.int16)
        return np.concatenate(units), rank[np.concatenate(places)], labels

    def _require_whole(self, top: Flags, labels: list[str]) -> None:
        position = self._position
        expected = np.where(top, 0, np.roll(position, 1) + 1)
        if (twice := position < expected).any():
            row = int(twice.argmax())
            fault = f"has position {labels[position[row]]} twice. Keep one row for each"
            raise self.fault(row, f"{fault}, and give every display an id of its own.")
        if (skips := position > expected).any():
            row = int(skips.argmax())
            raise self.fault(
                row,
                f"has position {labels[position[row]]} but not {labels[expected[row]]}. A display "
                "needs every row from the top down. Leave out those that are not whole.",
            )

    def fault(self, row: int, what: str) -> InputError:
        """About the display that holds this row."""
        place = row if self._order is None else int(self._order[row])
        for frame in self._table.frames([self._display]):
            if place < frame.height:
                break
            place -= frame.height
        return InputError(f"{self.name}: display '{frame.item(place, 0)}' {what}")

    @property
    def source_rows(self) -> Integers:
        if self.listed:
            return np.cumsum(self._position == 0) - 1
        return np.arange(len(self._position)) if self._order is None else self._order

    def require_alike(self, faults: dict[str, str]) -> None:
        """Each of these columns must be the same in all of a display's rows. The next pass that
        reads them all finds out, which saves a pass of its own."""
        self._unchecked = {find_column(n, self.columns, self.name): f for n, f in faults.items()}

    def pieces(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        self._table.arms = self.arms
        frames = self._in_order(columns)
        if self._unchecked and self._unchecked.keys() <= set(columns):
            frames, self._unchecked = self._checked(frames, self._unchecked), {}
        return self._timed_alike(frames) if self._time in columns else frames

    def _checked(
        self, frames: Iterable[pl.DataFrame], faults: dict[str, str]
    ) -> Iterator[pl.DataFrame]:
        start = 0
        for frame in self._whole(frames):
            lower = self._position[start : start + frame.height] > 0
            for name, fault in faults.items():
                column = frame[name]
                if column.dtype.is_float():
                    column = column.cast(pl.Float32)  # a product may be rounded row by row
                if (differs := column.ne_missing(column.shift()).to_numpy() & lower).any():
                    raise self.fault(start + int(differs.argmax()), fault)
            start += frame.height
            yield frame

    def _in_order(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        if self._order is None:
            yield from self._table.pieces(columns)
        elif len(self._order) <= _MOST_SORTED_IN_MEMORY:
            rows = pl.concat(self._table.pieces(columns), rechunk=True)
            for start in range(0, rows.height, limits.BATCH_ROWS):
                yield rows[self._order[start : start + limits.BATCH_ROWS]]
        else:
            from replay.log.sources.sql import sorted_by  # DuckDB is slow to import

            with _SORTING:
                if (key := tuple(columns)) not in self._sorted:
                    self._sorted[key] = sorted_by(self._numbered(columns), [_PLACE])
            yield from self._sorted[key].pieces(columns)

    def _numbered(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        assert self._order is not None
        place, start = np.argsort(self._order), 0
        for frame in self._table.frames(columns):
            yield frame.hstack([pl.Series(_PLACE, place[start : (start := start + frame.height)])])

    def _timed_alike(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """So that neither sorting nor a split by time takes a display apart."""
        start = 0
        for frame in self._whole(frames):
            top = np.arange(frame.height) - self._position[start : (start := start + frame.height)]
            yield frame.with_columns(frame[str(self._time)].gather(top))

    def _whole(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The same rows, cut only between displays."""
        end = 0
        waiting: list[pl.DataFrame] = []
        for frame in frames:
            end, joined = end + frame.height, pl.concat([*waiting, frame])
            cut = joined.height - (int(self._position[end]) if end < len(self._position) else 0)
            waiting = [joined.slice(cut)]
            if cut:
                yield joined.head(cut)


_SORTING = Lock()
