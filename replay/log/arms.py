"""Settles a log's arms, and reads their features from a second table."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from replay.arrays import Floats
from replay.errors import InputError, listing
from replay.log import limits, values
from replay.log.context import choose_codes
from replay.log.encoding import ColumnCode, encode_columns
from replay.log.settings import LOG_FOLDER, LogSettings
from replay.log.slots import require_finite
from replay.log.sources.files import Dialect, folder_of
from replay.log.sources.opening import open_table
from replay.log.sources.table import find_column

_ROW_NUMBERS = re.compile(r"|Unnamed: 0|__index_level_0__")


def settle_arms(found: Iterable[str], column: str) -> list[str]:
    arms = values.in_canonical_order(found)
    spellings: dict[str, list[str]] = {}
    for arm, label in zip(arms, values.labels(pl.Series(arms, dtype=pl.String)), strict=True):
        if re.fullmatch(r"\d([.,]\d+)?[eE]\+[1-9]\d", arm):
            raise InputError(
                f"Column '{column}' holds '{arm}', a long id that was rounded when it was stored "
                "as a number. Export the log again with ids as text."
            )
        spellings.setdefault(label, []).append(arm)
    alike = [each for each in spellings.values() if len(each) > 1]
    # People retype a name in capitals or in small letters. Only in codes do xYz and xyZ both occur.
    if alike and not any(sum(map(_has_mixed_case, each)) > 1 for each in alike):
        first, second, *_ = alike[0]
        raise InputError(
            f"Column '{column}' holds both '{first}' and '{second}'. If they are one arm, spell "
            "them alike, as with lower() in a query. If they are two, rename one."
        )
    return arms


def _has_mixed_case(arm: str) -> bool:
    return arm not in (arm.lower(), arm.upper(), arm.title(), arm.capitalize())


class ArmTable(NamedTuple):
    codes: list[ColumnCode]
    features: Floats | None  # a row per arm: 1, then features whose typical length is 1
    cost: Floats


def read_arm_features(
    source: Any, settings: LogSettings, arms: list[str], cost: str | None = None
) -> ArmTable:
    if isinstance(source, str) and LOG_FOLDER in source:
        source = source.replace(LOG_FOLDER, folder_of(settings.path))
    table = open_table(source, None, [settings.action], Dialect(encoding=settings.encoding))
    key = find_column(settings.action, table.columns, table.name)
    names = [name for name in table.columns if name != key and not _ROW_NUMBERS.fullmatch(name)]
    parts, rows, start = [], [np.zeros(0, np.int64)], 0
    for frame in table.frames([key, *names]):
        used = values.indices(frame[key], arms) >= 0
        parts.append(frame.filter(used))
        rows.append(start + np.flatnonzero(used))
        start += frame.height
    frame = pl.concat(parts) if parts else pl.DataFrame({key: []})
    arm = values.indices(frame[key], arms)
    counts = np.bincount(arm, minlength=len(arms))
    for wrong, fault in ((counts == 0, "no row"), (counts > 1, "several rows")):
        if wrong.any():
            raise InputError(
                f"The arm features in {table.name} have {fault} for "
                f"{listing(np.array(arms)[wrong], 5)}. Give each arm exactly one."
            )
    order = np.argsort(arm)
    frame, row = frame[order], np.concatenate(rows)[order]
    costs: Floats = np.zeros(len(arms))
    if cost:
        names.remove(
            cost := find_column(cost, names, f"The cost is not in the log, and {table.name}")
        )
        costs = values.numbers(frame[cost])
        require_finite(frame[cost], np.abs(costs) <= limits.LARGEST_AMOUNT, row)
        if not names:
            return ArmTable([], None, costs)
    codes = choose_codes([frame[name] for name in names], row, table.untyped)
    features = encode_columns(codes, frame, row).astype(np.float64)
    if not features.any():
        raise InputError(f"No column of {table.name} tells the arms apart. Leave arm_features out.")
    length = float(np.sqrt((features**2).sum(axis=1).mean()))
    for feature in (feature for code in codes for feature in code.features):
        feature.scale *= length
    return ArmTable(codes, np.column_stack([np.ones(len(arms)), features / length]), costs)
