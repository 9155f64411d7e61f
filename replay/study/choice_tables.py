"""Maximum likelihood on tables that are no bandit's log: outcomes alone, or choices."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from replay.arrays import Flags, Floats, Integers
from replay.errors import InputError
from replay.log import limits, values
from replay.log.settings import LogSettings
from replay.log.slots import holds_lists, require, require_finite, slot_numbers
from replay.log.sources.opening import decisions, open_log
from replay.log.survey import NO_OUTCOME, first_set
from replay.model.conditional import fit_conditional
from replay.model.regression import fit_mnl

_MOST_LEVELS = 100
_MOST_CELLS = 2**27


class PlainFit(NamedTuple):
    description: str
    coefficients: pl.DataFrame
    loglik: float


def is_plain(keys: dict[str, Any], case: str | None) -> bool:
    """Whether these keys of [log] describe such a table."""
    rewarded = keys.get("outcome") or keys.get("reward")
    return bool(case or not keys.get("action") or (keys.get("candidate_features") and not rewarded))


def plain_settings(keys: dict[str, Any]) -> LogSettings:
    """A role that the table lacks is empty."""
    if not (keys.get("outcome") or keys.get("action")):
        raise InputError("Name the outcome column, and the action column if there is one.")
    settings = LogSettings.checked({"action": "", "reward": "-"} | keys | {"propensity": "none"})
    return settings.model_copy(update={"reward": None})


def fit_table(settings: LogSettings, case: str | None) -> PlainFit:
    chooses = bool(case or settings.candidate_features)
    for key in ("weight", "context" if chooses else "candidates", *["count"] * bool(case)):
        if getattr(settings, key):
            raise InputError(f"A fit to choices, or with no action, cannot use '{key}' here.")
    if chooses and not settings.candidate_features:
        raise InputError("Name what describes the alternatives, as candidate_features.")
    table = decisions(open_log(None, settings), settings)
    frames = list(table.frames([*settings.columns, *([case] if case else [])]))
    if not frames:
        raise InputError(f"There are no rows in {table.name}.")
    frame = pl.concat(frames)
    if not chooses:
        return _outcomes(frame, settings)
    names, x, sizes, chosen = _long(frame, settings, case) if case else _listed(frame, settings)
    coefficient, stderr, loglik = fit_conditional(x, sizes, chosen)
    found = pl.DataFrame({"feature": names, "coefficient": coefficient, "stderr": stderr})
    return PlainFit(f"The conditional logit of {len(sizes):,} choices", found, loglik)


def _outcomes(frame: pl.DataFrame, settings: LogSettings) -> PlainFit:
    if isinstance(settings.outcome, str):
        labels, outcome = _levels(frame[settings.outcome], limits.MOST_OUTCOMES)
    else:
        for name in settings.outcome_columns:
            require(frame[name], values.flags(frame[name]) >= 0, "0 or 1")
        labels, outcome = (
            [NO_OUTCOME, *settings.outcome_columns],
            first_set(frame, settings.outcome_columns),
        )
    if not np.ptp(outcome):
        raise InputError(f"Every row has the outcome '{labels[outcome[0]]}', so there is no fit.")
    names, columns = _features(frame, settings.context)
    names, fit = (
        ["constant", *names],
        fit_mnl(np.column_stack([np.ones(len(frame)), *columns]), outcome),
    )
    found = {
        "outcome": np.repeat(labels[1:], len(names)),
        "feature": names * (len(labels) - 1),
        "coefficient": fit.coef.ravel(),
        "stderr": fit.stderr.ravel(),
    }
    description = f"The multinomial logit of {len(frame):,} rows, against '{labels[0]}'"
    return PlainFit(description, pl.DataFrame(found), fit.loglik)


Choices = tuple[list[str], Floats, Integers, Flags]  # names, and `fit_conditional`'s arguments


def _long(frame: pl.DataFrame, settings: LogSettings, case: str) -> Choices:
    if len(settings.outcome_columns) != 1:
        raise InputError("Name the 0/1 column that marks each case's choice, as the outcome.")
    marks = frame[settings.outcome_columns[0]]
    chosen, (_, place) = values.flags(marks), values.factorised(frame[case])
    require(marks, chosen >= 0, "0 or 1")
    require(frame[case], place >= 0, "an id")
    require(frame[case], np.bincount(place, chosen)[place] == 1, "cases with one chosen row each")
    names, columns = _features(frame, settings.candidate_features)
    order = np.argsort(place, kind="stable")
    return names, np.column_stack(columns)[order], np.bincount(place), chosen[order] == 1


def _listed(frame: pl.DataFrame, settings: LogSettings) -> Choices:
    names = settings.candidate_features
    if not (settings.action and settings.candidates and all(holds_lists(frame[n]) for n in names)):
        raise InputError(
            "With a row per alternative, name the column of cases with --case. With a row per "
            "case, name the action, the candidates and lists of their features."
        )
    items, sizes = values.items_of(frame[settings.candidates])
    rows = np.arange(len(frame))
    shown = values.arm_ids(frame[settings.action]).gather(owner := np.repeat(rows, sizes))
    chosen = (values.arm_ids(items) == shown).fill_null(False).to_numpy()
    once = np.bincount(owner, chosen, len(frame)) == 1
    require(frame[settings.candidates], once, "a list that has the action once")
    offered = np.where(np.arange(sizes.max()) < sizes[:, None], 0, -1)
    columns = [slot_numbers(frame[name], offered, rows)[offered >= 0] for name in names]
    return names, np.column_stack(columns), sizes, chosen


def _features(frame: pl.DataFrame, given: Sequence[str]) -> tuple[list[str], list[Floats]]:
    """Numbers as they are, and a 0/1 column for each level of a category but its first."""
    names, columns = [], []
    for column in frame.select(dict.fromkeys(given).keys()):
        numbers = values.numbers(column)
        if column.dtype.is_numeric() or np.isfinite(numbers).mean() > 0.8:
            require_finite(column, np.isfinite(numbers))
            names.append(column.name)
            columns.append(numbers)
            continue
        labels, place = _levels(column, _MOST_LEVELS)
        if (len(names) + len(labels)) * len(frame) > _MOST_CELLS:
            raise InputError(f"The table encodes to over {_MOST_CELLS:,} numbers. Fit a sample.")
        names += [f"{column.name}={label}" for label in labels[1:]]
        columns += [1.0 * (place == level) for level in range(1, len(labels))]
    return names, columns


def _levels(column: pl.Series, most: int) -> tuple[list[str], Integers]:
    found, _ = values.factorised(column, values.labels)
    labels = values.in_canonical_order(set(found) - set(values.UNKNOWN_WORDS))
    if len(labels) > most:
        raise InputError(f"Column '{column.name}' has {len(labels):,} values. The limit is {most}.")
    place = values.indices(column, labels, values.labels)
    require(column, place >= 0, "a value in every row")
    return labels, place
