"""The column that says which rows belong together: finding it, and turning its ids into units."""

import re

import numpy as np
import polars as pl

from replay.arrays import Integers
from replay.compiled import entry
from replay.log import values
from replay.log.batch import FIRST_USER
from replay.log.settings import LogSettings
from replay.log.sources.table import Table, plain_name

_MOST_IDS_HELD = 2**20

_ID = "(_?(pseudo_)?(id|uuid|guid|hash|key|token))"
_PERSON = "user|customer|visitor|member|subscriber|person|viewer|household|cookie|session"
_EVENT = "impression|imp|event|request|auction|decision|page_?view|visit"
_OF_A_PERSON = re.compile(rf"(\w+_|full)?({_PERSON}){_ID}|{_PERSON}|uid|distinct_id|anonymous_id")
_OF_AN_EVENT = re.compile(rf"(\w+_)?({_EVENT}){_ID}|uuid")
# These may as well be a kind of device or an advertiser, so they must have many values.
_DOUBTFUL = re.compile(rf"(device|client|account){_ID}|id")
_MANY_IDS = 100


def find_user(table: Table, settings: LogSettings) -> str | None:
    """Of the columns that are named as ids of people or events, the one that joins most rows."""
    taken = set(map(plain_name, settings.columns)) - set(map(plain_name, settings.context))
    plain = [plain_name(name) for name in table.columns]
    least = {
        name: ids
        for name in table.readable
        if plain_name(name) not in taken and plain.count(plain_name(name)) == 1
        if (ids := _least_ids(name))
    }
    if not least:
        return None
    counters, rows = {name: UnitCounter() for name in least}, 0
    # Text is parsed whole however few columns are wanted, and the table keeps what it has parsed.
    for frame in table.frames([*least, *(settings.columns if table.untyped else ())]):
        for name, counter in counters.items():
            if not (frame[name].dtype.is_nested() or frame[name].dtype == pl.Object):
                counter.add(units_of(frame[name], np.arange(rows, rows + frame.height)))
        rows += frame.height
    found = [name for name, each in counters.items() if each.repeats and each.ids >= least[name]]
    return min(found, key=lambda name: counters[name].units, default=None)


def names_an_event(column: str) -> bool:
    return bool(_OF_AN_EVENT.fullmatch(_in_words(column)))


def _least_ids(column: str) -> int | None:
    """How many ids a column of this name must hold to be plainly one of users."""
    name = _in_words(column)
    if not (_OF_A_PERSON.fullmatch(name) or names_an_event(column) or _DOUBTFUL.fullmatch(name)):
        return None
    # An event's id may be that of a kind of event, and a bare `member` may be a flag.
    return 2 if _OF_A_PERSON.fullmatch(name) and name not in _PERSON.split("|") else _MANY_IDS


def _in_words(column: str) -> str:
    return plain_name(re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", column.strip()))


def units_of(column: pl.Series, rows: Integers) -> Integers:
    """A number for each id, whatever type a file gave it. A row without one is its own unit."""
    text = _as_text(column)
    lengths = text.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)
    units = np.array(rows, np.int64)
    _hash_into(units, np.frombuffer(text.str.join("").item().encode(), np.uint8), lengths)
    return units


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_integer():
        return column.cast(pl.String)
    text = pl.first()
    number = text.cast(pl.Float64, strict=False)
    whole = number.cast(pl.Int64, strict=False)
    # A text file's 7.0 and 1.10 are read as numbers, so those of other sources must be too.
    as_number = (
        pl.when(number == whole).then(whole.cast(pl.String)).otherwise(number.cast(pl.String))
    )
    ids = values.arm_ids(column).to_frame("id")
    return ids.select(
        pl.when(text.str.contains(r"^-?\d+(\.\d+(e[+-]?\d+)?|e[+-]\d+)$"))
        .then(as_number)
        .when(~text.str.to_lowercase().is_in(values.MISSING_WORDS))
        .then(text)
    ).to_series()


@entry
def _hash_into(units: Integers, text: Integers, lengths: Integers) -> None:
    """FNV-1a with a final mix. Polars' own hash may change with its version or the processor."""
    start = 0
    for i in range(len(units)):
        bits = np.uint64(0xCBF29CE484222325)
        for j in range(start, start + lengths[i]):
            bits = (bits ^ np.uint64(text[j])) * np.uint64(0x100000001B3)
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x94D049BB133111EB)
        if lengths[i]:
            units[i] = np.int64(bits >> np.uint64(2)) + FIRST_USER
        start += lengths[i]


class UnitCounter:
    """Counts exactly up to a million ids. Beyond that, the least hashes stand for all."""

    def __init__(self) -> None:
        self._parts: list[Integers] = [np.zeros(0, np.int64)]
        self._span = FIRST_USER  # of the hashes that are held
        self._lone_rows = 0
        self._repeats = False

    def add(self, units: Integers) -> None:
        self._lone_rows += int(np.count_nonzero(units < FIRST_USER))
        self._parts.append(units[(units >= FIRST_USER) & (units - FIRST_USER < self._span)])
        if sum(map(len, self._parts)) > 2 * _MOST_IDS_HELD:
            self._settle()

    def _settle(self) -> Integers:
        held = np.sort(np.concatenate(self._parts))
        distinct = held[np.diff(held, prepend=0) > 0]
        self._repeats |= len(distinct) < len(held)
        if len(distinct) > _MOST_IDS_HELD:
            self._span = int(distinct[_MOST_IDS_HELD]) - FIRST_USER
        self._parts = [distinct[:_MOST_IDS_HELD]]
        return self._parts[0]

    @property
    def ids(self) -> int:
        return len(self._settle()) * FIRST_USER // self._span

    @property
    def units(self) -> int:
        return self.ids + self._lone_rows

    @property
    def repeats(self) -> bool:
        self._settle()
        return self._repeats
