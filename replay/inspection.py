"""A first look at a log: what it holds, what replay can make of it, and a draft of a study."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import wrap
from typing import Any

import numpy as np

from replay.errors import InputError, listing
from replay.evaluators.forecast import forecast
from replay.log import limits, values
from replay.log.guessing import Column, Guess, guess_roles
from replay.log.log import Log
from replay.log.reading import read_log
from replay.log.settings import PROPENSITY_CHOICES
from replay.log.sources.opening import open_table
from replay.log.sources.table import find_column, plain_name
from replay.log.study_text import comment, setting

_NO_REACTION = r"(no|not)[ _-].*|no|none|nothing|ignored?|skip(ped)?|impression|0"
_UNWELCOME = r"hid(e|den)|hate|dislike|block|report|unsub|complain"
_REMARKS = {
    "outcome": "labels, or 0/1 columns of which the first one set wins",
    "context": "only what was known before the choice",
    "position": "each slot counts as a decision of its own",
}


@dataclass
class Inspection:
    path: str
    guess: Guess
    stated_propensity: str | None
    revenue: dict[str, float] = field(default_factory=dict)  # placeholders
    log: Log | None = None  # read with the guessed roles
    remarks: list[str] = field(default_factory=list)


def inspect_log(path: str, given: dict[str, Any]) -> Inspection:
    table = open_table(path)
    for role in given.keys() - {"propensity"}:
        for name in np.atleast_1d(given[role]):
            find_column(str(name), table.columns, path)
    guess = guess_roles(table, given)
    found, roles = Inspection(path, guess, given.get("propensity")), guess.roles
    if "action" not in roles or not roles.keys() & {"outcome", "reward"}:
        found.remarks.append(
            "Name the arm with --action, and the --outcome or --reward, to see more."
        )
        return found
    try:
        found.revenue = _placeholder_revenue(path, roles)
        propensity = guess.propensity or "none"
        found.log = read_log(path, **roles, propensity=propensity, revenue=found.revenue)
    except InputError as error:
        found.remarks.append(f"With these roles the log cannot be read. {error}")
        return found
    for check in found.log.checks:
        if check.status != "pass":
            found.remarks.append(check.message)
        if check.name == "leak" and check.status == "fail" and "context" not in given:
            roles["context"] = [
                c for c in roles["context"] if f"column '{c}' " not in check.message
            ]
            found.remarks[-1] += " The draft leaves it out."
    return found


def _placeholder_revenue(path: str, roles: dict[str, Any]) -> dict[str, float]:
    outcome = roles.get("outcome")
    if outcome is None or "reward" in roles:
        return {}
    names = outcome
    if isinstance(outcome, str):
        counts: dict[str, int] = {}
        for frame in open_table(path, verbatim=[outcome]).frames([outcome]):
            found, place = values.factorised(frame.to_series(), values.labels)
            for name, count in zip(found, np.bincount(place + 1)[1:], strict=True):
                counts[name] = counts.get(name, 0) + count
            if len(counts) > limits.MOST_OUTCOMES:
                return {}
        if counts.keys() <= {*values.TRUE_WORDS, *values.FALSE_WORDS}:
            return {}
        names = sorted(
            counts, key=lambda name: (not re.fullmatch(_NO_REACTION, name), -counts[name])
        )[1:]
    return {name: -1.0 if re.search(_UNWELCOME, name.lower()) else 1.0 for name in names}


def describe(found: Inspection) -> str:
    guess, log = found.guess, found.log
    role_of = {
        plain_name(str(name)): role
        for role, names in guess.roles.items()
        for name in np.atleast_1d(names)
    }
    role_of[plain_name(guess.propensity or "")] = "propensity" + "?" * (not found.stated_propensity)
    sampled = len(guess.columns[0].sample)
    lines = [f"{found.path}: {guess.rows:,} rows", ""]
    if sampled < guess.rows:
        lines.append(f"Columns, in a sample of {sampled:,} rows:")
    lines += _aligned(
        ("column", "type", "distinct", "missing", "likely role", "example"),
        *((*_facts(c), role_of.get(plain_name(c.name), ""), _example(c)) for c in guess.columns),
    )
    if log:
        counts = zip(log.problem.outcomes, log.summary.outcome_counts, strict=True)
        rows = [(name, f"{count:,}", f"{count / len(log):.2%}") for name, count in counts]
        lines += ["", *_aligned(("outcome", "rows", "share"), *rows), "", *_overlap(found, log)]
    lines += [line for remark in found.remarks for line in ("", remark)]
    return "\n".join(line.replace("\n", " ") for line in lines)


def _facts(column: Column) -> tuple[str, ...]:
    kind, missing = column.sample.dtype.base_type(), column.sample.null_count() / len(column.sample)
    distinct = "" if column.distinct is None else f"{column.distinct:,}"
    return column.name, str(kind), distinct, f"{missing:.1%}" if missing else ""


def _example(column: Column) -> str:
    text = "".join(map(str, column.sample.drop_nulls().head(1).to_list()))
    return text if len(text) <= 28 else text[:25] + "..."


def _aligned(*rows: tuple[str, ...]) -> list[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _overlap(found: Inspection, log: Log) -> list[str]:
    arms, shown = log.problem.arms, log.summary.counts.sum(axis=1)
    lines = [
        f"Overlap: {len(arms):,} arms, shown from {shown.min():,} times ('{arms[shown.argmin()]}') "
        f"to {shown.max():,} ('{arms[shown.argmax()]}')."
    ]
    if found.guess.propensity:
        doubt = (
            "" if found.stated_propensity else f"If '{found.guess.propensity}' is the propensity: "
        )
        return [*lines, doubt + forecast(log).describe()]
    lines.append("No column looks like a propensity. Only you know how the arms were chosen:")
    for word in ("uniform", "by-arm"):
        try:
            supposed = read_log(
                found.path, **found.guess.roles, revenue=found.revenue, propensity=word
            )
            lines.append(f"- If {word}: {forecast(supposed).describe()}")
        except InputError as error:
            lines.append(f"- If {word}: {str(error).removeprefix(f'{found.path}: ')}")
    return lines


def draft_study(found: Inspection, folder: Path) -> str:
    """The propensity is left commented out, unless the user has stated it."""
    roles, path = found.guess.roles, found.path
    if "://" not in path and not Path(path).expanduser().is_absolute():
        path = os.path.relpath(Path(path).resolve(), folder.resolve())
    lines = [
        comment("The roles below are guesses from the columns' names and values. Check each."),
        "seed = 0",
        comment('policies = ["mnl-bayes", "thompson", "uniform"]  # `replay policies` lists them'),
        "",
        "[log]",
        setting("path", path),
    ]
    if "action" not in roles:
        lines.append(comment(setting("action", "", "the column of the arm shown")))
    if not roles.keys() & {"outcome", "reward"}:
        lines.append(comment(setting("outcome", "", _REMARKS["outcome"])))
    order = "action", "outcome", "reward", "candidates", "position", "time", "weight", "context"
    lines += [setting(role, roles[role], _REMARKS.get(role, "")) for role in order if role in roles]
    if found.guess.spare:
        lines.append(comment(f"Also fit for the context: {listing(found.guess.spare, 3)}."))
    if found.stated_propensity:
        lines.append(setting("propensity", found.stated_propensity))
    else:
        advice = f"The propensity is yours to state: {PROPENSITY_CHOICES}."
        lines += ["", *map(comment, wrap(advice, 96))]
        lines.append(comment(setting("propensity", found.guess.propensity or "")))
    if found.revenue:
        lines += ["", "[revenue]  " + comment("placeholders: say what each outcome is worth")]
        lines += [setting(name, amount) for name, amount in found.revenue.items()]
    return "\n".join(lines) + "\n"
