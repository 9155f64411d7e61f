"""Suggests a role for each column of an unfamiliar log, from its name and a sample."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from replay.errors import InputError
from replay.log import limits, times, values
from replay.log.context import MOST_LEVELS, choose_codes
from replay.log.displays.finding import DISPLAY_WORDS, groups_positions
from replay.log.roles import ROLES, Role
from replay.log.slots import holds_lists
from replay.log.sources.table import Table, plain_name
from replay.log.survey import RowSampler
from replay.study.inspection.clusters import assigned_together

MOST_CONTEXT = 20

# Patterns for whole words of a column's name. Where there are several, the likeliest is first.
_ACTION = (
    "action|arm|treatment|variant|treat|treated",
    "version|variation|condition",
    "ad|item|creative|video|article|offer|product|banner|headline|shown",
    "segment|group|campaign|bucket",
)
_OUTCOME = "outcome|reaction|response|label|result|feedback|event|y"
_FLAG = (
    r"click\w*|conver\w+|visit\w*|like\w*|hate|hid\w+|purchase\w*|bought|buy|follow|view|open\w*"
    r"|comment|forward|share\w*|reward|target|success"
)
_REWARD = "reward|revenue|spend|profit|payoff"
_PRICE, _COST = "bids?|cpc|cpa|payouts?", "costs?|fees?"
_PROPENSITY = r"propensit\w+|p|prob\w*|pscore|ps"
_AFTERWARDS = (
    f"{_OUTCOME}|{_FLAG}|{_REWARD}|watch|play|stay|dwell|finish|exposure|enter|after|post|bounced?"
    r"|scroll\w*|retention|retained|churn\w*|session_(pages|length|duration|time)|time_on"
)
_BEFOREHAND = r"past|prior|pre|prev\w*|last|hist\w*|lifetime|before|recent"
_ID = r"\w*id|index|unnamed|key|hash|token|cookie|user|customer|visitor|account|name|ip|phone"
_COUNT = "^(n|n_rows|n_obs|count|cnt|row_count|freq)$"
# An e-mail address, an IP address, or a UUID or hash.
_PERSONAL = r"^([^@\s]+@[^@\s]+\.\w+|(\d{1,3}\.){3}\d{1,3}|[0-9a-fA-F-]{32,})$"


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
    spare: list[str]  # perhaps fit for the context, but left out
    other_actions: list[str]  # that could hold the arm too
    prices: list[str]  # lists that could be an outcome's revenue


def guess_roles(table: Table, given: dict[str, Any]) -> Guess:
    """Fill in the roles that are not given."""
    sampler, rows = RowSampler(), 0
    for frame in table.frames(table.readable):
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
    for place in (
        c for c in columns if plain_name(c.name) == plain_name(roles.get("position", ""))
    ):
        named = (c for c in free() if c.named(DISPLAY_WORDS))
        assign("display", [c for c in named if groups_positions(c.sample, place.sample)])
    timed = "timestamp|datetime|^(event_|created_)?(time|ts|at)(_ms)?$", "^(date|day)$"
    clocks = [c for words in timed for c in free() if c.named(words)]
    clocks += [c for c in free() if c.sample.dtype == pl.Datetime]
    assign("time", [c for c in clocks if not c.sample.has_nulls()])
    assign("count", [c for c in free() if c.named(_COUNT) and _counts_rows(c, sample)])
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
        amounts = [c for c in free() if c.within(-np.inf, np.inf)]
        assign("reward", [c for words in (_REWARD, _OUTCOME) for c in amounts if c.named(words)])
    arm_words = "^({})(_id|_name)?$".format("|".join(_ACTION[:2]))
    others = [c.name for c in free() if c.named(arm_words) and c.has_levels(limits.MOST_ARMS)]
    arm = next(
        (c for c in columns if plain_name(c.name) == plain_name(roles.get("action", ""))), None
    )
    if arm and "user" not in roles:
        grouping = [c.sample for c in free() if c.has_levels(sample.height) and c is not arm]
        cluster = assigned_together(arm.sample, grouping)
        assign("user", [c for c in free() if c.name == cluster])
    lists = [c for c in free() if c.sample.dtype in (pl.List, pl.Array)]
    assign("candidates", [c for c in lists if arm and _offers(c, arm)])
    offered = [c for c in columns if plain_name(c.name) == plain_name(roles.get("candidates", ""))]
    aligned = [c for c in free() if offered and _aligned(c, offered[0])]
    taken.update(plain_name(c.name) for c in aligned)
    assign("cost", [c for c in aligned if c.named(_COST)])
    prices = [c.name for c in aligned if c.named(_PRICE)]
    others_of = f"{_PRICE}|{_COST}|{_PROPENSITY}|{_AFTERWARDS}"
    if described := [c.name for c in aligned if not c.named(others_of)]:
        roles.setdefault("candidate_features", described)
    known = (c for c in free() if c.name not in others and not _follows_the_choice(c, arm))
    usable = [c.name for c in known if not _identifies(c) and _describes(c, table.untyped)]
    # Until the arm and the outcome are known, any column may be one of them.
    most = MOST_CONTEXT if arm and roles.keys() & {"outcome", "reward"} else 0
    roles.setdefault("context", usable[:most])
    propensity = roles.pop("propensity", None)
    spare = [] if "context" in given else usable[most:]
    return Guess(rows, columns, roles, propensity, spare, others, prices)


def _counts_rows(column: Column, sample: pl.DataFrame) -> bool:
    """Whether it holds whole numbers, beside columns whose every combination occurs once."""
    numbers, rest = column.sample, sample.drop(column.name)
    whole = numbers.dtype.is_integer() and not numbers.has_nulls() and (numbers >= 0).all()
    return bool(whole and rest.width and not rest.is_duplicated().any())


def _offers(column: Column, arm: Column) -> bool:
    """Whether each of its lists holds the arm shown."""
    try:
        items, sizes = values.items_of(column.sample.head(1000))
        owner = np.repeat(np.arange(len(sizes)), sizes)
        shown = values.arm_ids(items) == values.arm_ids(arm.sample.head(1000)).gather(owner)
    except InputError:
        return False
    return bool((np.bincount(owner, shown.fill_null(False), len(sizes)) == 1).all())


def _aligned(column: Column, candidates: Column) -> bool:
    """Whether it lists a number for each candidate."""
    try:
        (items, sizes), (_, wanted) = (
            values.items_of(each.sample.head(1000)) for each in (column, candidates)
        )
        numbers = holds_lists(column.sample) and np.isfinite(values.numbers(items)).all()
    except InputError:
        return False
    return bool(numbers and (sizes == wanted).all())


def _follows_the_choice(column: Column, arm: Column | None) -> bool:
    """By its name, or because the arm settles it, as it does an ad's format."""
    if column.named(_AFTERWARDS) and not column.named(_BEFOREHAND):
        return True
    if column.named(_PROPENSITY) and column.within(0, 1):
        return True
    if arm is None or not column.distinct or not arm.distinct:
        return False
    return pl.DataFrame([arm.sample, column.sample]).n_unique() == arm.distinct


def _identifies(column: Column) -> bool:
    sample, distinct = column.sample.drop_nulls(), column.distinct or 0
    if times.is_text(sample):
        personal = values.arm_ids(sample.head(200)).str.contains(_PERSONAL).sum()
        if personal > min(len(sample), 200) / 2 or distinct > max(100, len(sample) / 20):
            return not values.arm_ids(sample).str.starts_with("[").all()  # lists, as text
    elif not sample.dtype.is_integer():
        return False
    elif distinct == len(sample) and sample.is_sorted():
        return True
    return distinct > MOST_LEVELS and column.named(f"({_ID})$")


def _describes(column: Column, untyped: bool) -> bool:
    """Whether it can be encoded, and is no time."""
    try:
        (code,) = choose_codes([column.sample], np.arange(len(column.sample)), untyped)
    except InputError:
        return False
    return bool(code.features) and code.kind != "time"
