"""Dates and times, however they are spelt."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from replay.arrays import Floats
from replay.errors import InputError
from replay.log.values import arm_ids, numbers

_CLOCKS = [
    f"{gap}%H:%M{seconds}{zone}"
    for gap in (" ", "T")
    for seconds in (":%S%.f", "")
    for zone in ("", "%#z", " %#z", " UTC")
] + ["", " %I:%M:%S %p", " %I:%M %p"]
_PLAIN_DATES = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%B %d, %Y", "%B %d %Y"]
_PLAIN_DATES += ["%d-%B-%Y", "%d-%B-%y"]
_DATE_SHAPE = r"^(\d{1,4}|\pL{3,9})[-/. ](\d{1,2}|\pL{3,9}),?[-/. ]\d{1,4}(\D|$)"
_YEAR_1000 = -30_610_224_000


def is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Binary, pl.Categorical, pl.Enum)


def seconds(column: pl.Series, day_first: bool = False) -> Floats:
    """Seconds since 1970, or a numeric column as it is. NaN where there is no time."""
    if column.dtype == pl.Time:
        return numbers(column.to_physical()) / 1e9
    if column.dtype == pl.Duration:
        return numbers(column.dt.total_microseconds()) / 1e6
    if column.dtype.is_temporal():
        return numbers(column.dt.epoch("us")) / 1e6
    if not is_text(column):
        return numbers(column)
    text = arm_ids(column)
    found = np.full(len(text), np.nan)
    left = np.flatnonzero(text.is_not_null().to_numpy())
    while len(left):
        first = text.gather(left[:1])
        layouts = _layouts(day_first) if first.str.contains(_DATE_SHAPE)[0] else []
        layout = next((each for each in layouts if not np.isnan(_parse(first, each)[0])), None)
        if layout is None:
            break
        found[left] = _parse(text.gather(left), layout)
        left = left[np.isnan(found[left])]
    return found


def day_comes_first(pieces: Iterable[pl.Series]) -> bool:
    """Whether 01/02/2024 is in February, which the column's other dates must settle."""
    unread, doubtful = {True: 0, False: 0}, None
    for column in pieces:
        if not is_text(column):
            break
        text = arm_ids(column)
        text = text.filter(text.str.contains(r"^\d\d?[-/.]\d\d?[-/.]\d")).unique(
            maintain_order=True
        )
        readings = {order: seconds(text, order) for order in unread}
        for order, reading in readings.items():
            unread[order] += int(np.isnan(reading).sum())
        differ = np.flatnonzero(np.abs(readings[True] - readings[False]) > 0)
        if len(differ) and not doubtful:
            doubtful = f"'{text[int(differ[0])]}' in column '{column.name}'"
    if doubtful and not any(unread.values()):
        raise InputError(
            f"{doubtful} is ambiguous: no date there shows whether the day or the month comes "
            "first. Write dates as 2024-01-31, or convert them with strptime in a query."
        )
    return unread[True] < unread[False]


def _layouts(day_first: bool) -> list[str]:
    first, second = ("%d", "%m") if day_first else ("%m", "%d")
    dates = [mark.join((first, second, year)) for mark in "/.-" for year in ("%Y", "%y")]
    dates.pop()  # 24-01-31 is as likely to start with the year
    return [date + clock for date in _PLAIN_DATES + dates for clock in _CLOCKS]


def _parse(text: pl.Series, layout: str) -> Floats:
    parsed = seconds(text.str.to_datetime(layout, time_unit="us", strict=False))
    return np.where(parsed > _YEAR_1000, parsed, np.nan)  # %Y would take 24 for a year
