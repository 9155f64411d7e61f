"""Tries to read an unfamiliar log with the roles guessed for its columns."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from replay.diagnostics.users import user_checks
from replay.errors import InputError, listing
from replay.log import limits, values
from replay.log.log import Log
from replay.log.reading import read_log
from replay.log.settings import PROPENSITY_WORDS, known_encoding
from replay.log.sources.delimited import DelimitedTable
from replay.log.sources.files import USUAL, Dialect
from replay.log.sources.opening import open_table
from replay.log.sources.table import find_column
from replay.study.inspection.guessing import Guess, guess_roles

_NO_REACTION = r"(no|not)[ _-].*|no|none|nothing|ignored?|skip(ped)?|impression|0"
_UNWELCOME = r"hid(e|den)|hate|dislike|block|report|unsub|complain"


@dataclass
class Inspection:
    path: str
    guess: Guess
    stated_propensity: str | None
    dialect: Dialect
    revenue: dict[str, float] = field(default_factory=dict)  # placeholders
    log: Log | None = None  # read with the guessed roles
    remarks: list[str] = field(default_factory=list)

    @property
    def file_keys(self) -> dict[str, Any]:
        """Those of [log] that say how to read the file, where they are not the usual."""
        usual = USUAL._asdict()
        return {key: value for key, value in self.dialect._asdict().items() if value != usual[key]}

    def read(self, propensity: str) -> Log:
        keys = self.guess.roles | self.file_keys
        if propensity in PROPENSITY_WORDS:
            keys |= {"slot_propensity": None, "marginal_propensity": None}
        return read_log(self.path, **keys, propensity=propensity, revenue=self.revenue)


def inspect_log(path: str, given: dict[str, Any]) -> Inspection:
    given = dict(given)
    header = given.pop("header", None)
    dialect = Dialect(
        values.label(header) not in values.FALSE_WORDS,
        known_encoding(given.pop("encoding", "utf-8")),
    )
    table = open_table(path, dialect=dialect)
    if header is None and isinstance(table, DelimitedTable) and table.header_is_a_row:
        table = open_table(path, dialect=(dialect := dialect._replace(header=False)))
    for role in given.keys() - {
        "propensity",
        "slot_propensity",
        "user" * (given.get("user") == "none"),
    }:
        for name in np.atleast_1d(given[role]):
            find_column(str(name), table.columns, path)
    guess = guess_roles(table, given)
    found, roles = Inspection(path, guess, given.get("propensity"), dialect), guess.roles
    if header is None and not dialect.header:
        found.remarks.append("The first line looks like a row, so the draft has header = false.")
    if guess.other_actions:
        found.remarks.append(f"The arm could also be in {listing(guess.other_actions)}.")
    if "action" not in roles or not roles.keys() & {"outcome", "reward"}:
        found.remarks.append(
            "Name the arm with --action, and the --outcome or --reward, to see more."
        )
        return found
    try:
        found.revenue = _placeholder_revenue(path, roles, dialect)
        unstated = "display" in roles and "slot_propensity" not in roles
        found.log = found.read((not unstated and guess.propensity) or "none")
    except InputError as error:
        found.remarks.append(f"With these roles the log cannot be read. {error}")
        return found
    if found.log.user and found.log.user != roles.get("display"):
        if "user" in roles and "user" not in given:
            found.remarks.append(f"The arm never changes within a value of '{roles['user']}'.")
        roles["user"] = found.log.user
        found.remarks += [check.message for check in user_checks(found.log)]
    for check in found.log.checks:
        if check.status != "pass":
            found.remarks.append(check.message)
        if "out of the context" in check.message and "context" not in given:
            named = [name for name in roles["context"] if f"'{name}'" in check.message]
            if first := min(named, key=lambda name: check.message.index(f"'{name}'"), default=None):
                roles["context"] = [name for name in roles["context"] if name != first]
                found.remarks[-1] += " The draft leaves it out."
    return found


def _placeholder_revenue(path: str, roles: dict[str, Any], dialect: Dialect) -> dict[str, float]:
    outcome = roles.get("outcome")
    if outcome is None or "reward" in roles:
        return {}
    names = outcome
    if isinstance(outcome, str):
        counts: dict[str, int] = {}
        for frame in open_table(path, None, [outcome], dialect).frames([outcome]):
            found, place = values.factorised(frame.to_series(), values.labels)
            for name, count in zip(found, np.bincount(place + 1)[1:], strict=True):
                counts[name] = counts.get(name, 0) + count
            if len(counts) > limits.MOST_OUTCOMES:
                return {}
        if counts.keys() <= {*values.TRUE_WORDS, *values.FALSE_WORDS, *values.UNKNOWN_WORDS}:
            return {}
        names = sorted(
            counts, key=lambda name: (not re.fullmatch(_NO_REACTION, name), -counts[name])
        )[1:]
    return {name: -1.0 if re.search(_UNWELCOME, name.lower()) else 1.0 for name in names}
