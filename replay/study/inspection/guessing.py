"""Suggests a role for each column of an unfamiliar log, from its name and a sample."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from replay.errors import InputError
from replay.log import limits, values
from replay.log.context import MOST_LEVELS, choose_codes
from replay.log.roles import ROLES, Role
from replay.log.sources.table import Table, plain_name
from replay.log.survey import RowSampler

MOST_CONTEXT = 20

# Patterns for whole words of a column's name. Where there are several, the likeliest is first.
_ACTION = (
    "action|arm|treatment|variant",
    "ad|item|creative|video|article|offer|product|banner|headline|shown",
    "segment|group|campaign|bucket",
)
_OUTCOME = "outcome|reaction|response|label|result|feedback|event|y"
_FLAG = (
    r"click\w*|conver\w+|visit\w*|like\w*|hate|hid\w+|purchase\w*|bought|buy|follow|view|open\w*"
    r"|comment|forward|share\w*|reward|target|success"
)
_REWARD = "reward|revenue|spend|profit|payoff"
_PROPENSITY = r"propensit\w+|p|prob\w*|pscore|ps"
_AFTERWARDS = f"{_REWARD}|watch|play|stay|dwell|finish|exposure|enter"
_ID = "id|uuid|guid|index|unnamed"


@dataclass(frozen=True)
class Column:
    name: str
    sample: pl.Series
    distinct: int | None  # None for lists and records

    def named(self, words: str) -> bool:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", "_", self.name)
        return re.search(f"(^|_)({words})(_|$)", plain_name(spaced)) is not None

    def within(self, low: float, high: float) -> bool:
        """Whether nearly all its values are numbers above `low` and at most `high`."""
        if not self.sample.dtype.is_numeric():
            return False
        numbers = values.numbers(self.sample)
        return bool(np.mean((numbers > low) & (numbers <= high)) > 0.9)

    @property
    def is_flag(self) -> bool:
        return self.distinct is not None and bool((values.flags(self.sample) >= 0).all())

    def could_be(self, role: Role) -> bool:
        if role.holds == "lists":
            return not self.sample.dtype.is_numeric()
        return self.has_levels(100) if role.holds == "ids" else self.within(0, 1e9)

    def has_levels(self, most: float) -> bool:
        kind = self.sample.dtype
        return 2 <= (self.distinct or 0) <= most and not (kind.is_float() or kind.is_temporal())


@dataclass(frozen=True)
class Guess:
    rows: int
    columns: list[Column]
    roles: dict[str, Any]  # keys of [log], without the propensity
    propensity: str | None  # a column that looks like one
    spare: list[str]  # fit for the context, but past MOST_CONTEXT


def guess_roles(table: Table, given: dict[str, Any]) -> Guess:
    """Fill in the roles that are not given."""
    sampler, rows = RowSampler(), 0
    for frame in table.frames([name for name in dict.fromkeys(table.columns) if name]):
        sampler.add(frame)
        rows += frame.height
    if not rows:
        raise InputError(f"{table.name} has no rows. A log needs one per decision.")
    sample, _ = sampler.result()
    columns = [Column(c.name, c, None if c.dtype.is_nested() else c.n_unique()) for c in sample]
    roles = dict(given)
    taken = {plain_name(name) for value in given.values() for name in np.atleast_1d(value)}

    def free() -> list[Column]:
        return [column for column in columns if plain_name(column.name) not in taken]

    def assign(role: str, options: list[Column]) -> None:
        if options and role not in roles:
            roles[role] = options[0].name
            taken.add(plain_name(options[0].name))

    assign("propensity", [c for c in free() if c.named(_PROPENSITY) and c.within(0, 1)])
    for role in (role for role in ROLES if role.usual_names):
        assign(role.name, [c for c in free() if c.named(role.usual_names) and c.could_be(role)])
    timed = "timestamp|datetime|^(event_|created_)?(time|ts|at)(_ms)?$", "^(date|day)$"
    times = [c for c in free() if c.sample.dtype == pl.Datetime]
    times = [c for words in timed for c in free() if c.named(words)] + times
    assign("time", [c for c in times if not c.sample.has_nulls()])
    ids = [c for c in free() if c.has_levels(max(2, sample.height / 2))]
    assign("action", [c for words in _ACTION for c in ids if c.named(f"^({words})(_id|_name)?$")])
    assign("action", [c for words in _ACTION for c in ids if c.named(words)])
    few = [c for c in free() if c.has_levels(limits.MOST_OUTCOMES)]
    assign("outcome", [c for c in few if c.named(_OUTCOME)])
    flags = [c for c in free() if c.is_flag and c.named(_FLAG)]
    if "outcome" not in roles and "reward" not in roles and flags:
        flags.sort(key=lambda column: values.flags(column.sample).sum())  # the rarest wins
        roles["outcome"] = [c.name for c in flags] if len(flags) > 1 else flags[0].name
    taken.update(plain_name(column.name) for column in flags)
    if "outcome" not in roles:
        assign("reward", [c for c in free() if c.named(_REWARD) and c.within(-np.inf, np.inf)])
    usable = [c.name for c in free() if not c.named(_AFTERWARDS) and _describes(c, table.untyped)]
    roles.setdefault("context", usable[:MOST_CONTEXT])
    propensity = roles.pop("propensity", None)
    spare = [] if "context" in given else usable[MOST_CONTEXT:]
    return Guess(rows, columns, roles, propensity, spare)


def _describes(column: Column, untyped: bool) -> bool:
    """Whether it can be encoded, and is no id or time."""
    if column.named(_ID) and (column.distinct or 0) > MOST_LEVELS:
        return False
    try:
        (code,) = choose_codes([column.sample], np.arange(len(column.sample)), untyped)
    except InputError:
        return False
    return bool(code.features) and code.kind != "time"
