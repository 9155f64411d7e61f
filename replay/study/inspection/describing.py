"""An inspected log in words: its columns, its outcomes and its overlap."""

import numpy as np

from replay.errors import InputError
from replay.estimators.replay.forecast import forecast
from replay.log.log import Log
from replay.log.sources.table import plain_name
from replay.study.inspection.guessing import Column
from replay.study.inspection.trying import Inspection


def describe(found: Inspection) -> str:
    guess, log = found.guess, found.log
    role_of = {
        plain_name(str(name)): role
        for role, names in guess.roles.items()
        for name in np.atleast_1d(names)
    }
    role_of[plain_name(guess.propensity or "")] = "propensity" + "?" * (not found.stated_propensity)
    sampled = len(guess.columns[0].sample)
    lines = [f"{found.path}: {guess.rows:,} rows, {len(guess.columns):,} columns", ""]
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
    if log.layout:  # no learner is replayed on displays
        return [*lines, f"The rows make displays, by '{log.layout.column}'."]
    if found.guess.propensity:
        doubt = (
            "" if found.stated_propensity else f"If '{found.guess.propensity}' is the propensity: "
        )
        return [*lines, doubt + forecast(log).describe()]
    lines.append("No column looks like a propensity. Only you know how the arms were chosen:")
    for word in ("uniform", "by-arm"):
        try:
            lines.append(f"- If {word}: {forecast(found.read(word)).describe()}")
        except InputError as error:
            lines.append(f"- If {word}: {str(error).removeprefix(f'{found.path}: ')}")
    return lines
