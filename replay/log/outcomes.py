"""Settles a log's outcomes, their order and their revenue."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from replay.arrays import Floats, Integers
from replay.errors import InputError, listing, unknown
from replay.log import limits, values
from replay.log.settings import LogSettings
from replay.log.survey import NO_OUTCOME, SIGNS, Survey, first_set, sign_of


@dataclass(frozen=True)
class Outcomes:
    names: list[str]  # the reference first
    revenue: Floats  # 0 where a column gives it
    columns: list[str | None]  # that give each one's revenue
    index: dict[str, int]  # of each label, flag or sign that the survey counts

    def read(self, frame: pl.DataFrame, settings: LogSettings) -> tuple[Integers, Floats]:
        """Each row's outcome and reward."""
        reward = values.numbers(frame[settings.reward]).copy() if settings.reward else np.zeros(0)
        if isinstance(settings.outcome, str):
            keys = list(self.index)
            place = values.indices(frame[settings.outcome], keys, values.labels)
        elif settings.outcome:
            keys, place = [NO_OUTCOME, *settings.outcome], first_set(frame, settings.outcome)
        else:
            keys, place = list(SIGNS), sign_of(reward)
        outcome = np.array([self.index.get(key, 0) for key in keys], np.int16).take(place)
        return outcome, reward if settings.reward else self.revenue.take(outcome)


Revenue = dict[str, float | str]  # per outcome: an amount, or the column that holds it


def amount_or_column(given: Any) -> float | str:
    try:
        return float(given)
    except ValueError:
        return str(given).strip() or np.nan


def checked_revenue(revenue: Mapping[Any, Any] | None, settings: LogSettings) -> Revenue:
    try:
        checked = {str(name): amount_or_column(amount) for name, amount in (revenue or {}).items()}
    except (AttributeError, TypeError, ValueError):
        checked = {"": np.nan}
    if not all(isinstance(x, str) or abs(x) <= limits.LARGEST_AMOUNT for x in checked.values()):
        raise InputError(
            "The revenue must give a finite number per outcome, as in click = 1, of a size up to "
            f"{limits.LARGEST_AMOUNT:g}; or a column, as in click = 'bid'."
        )
    if checked and settings.reward:
        raise InputError(
            f"The reward column '{settings.reward}' already says what each row earned. "
            "Leave out either it or the revenue."
        )
    if len(settings.outcome_columns) >= limits.MOST_OUTCOMES:
        raise InputError(f"The limit is {limits.MOST_OUTCOMES} outcomes. Name fewer columns.")
    return checked


def settle_outcomes(settings: LogSettings, survey: Survey, revenue: Revenue) -> Outcomes:
    name_of = _names(settings, survey)
    names = list(dict.fromkeys(name_of.values()))
    weight: Counter[str] = Counter()
    earned: Counter[str] = Counter()
    for key, name in name_of.items():
        weight[name] += survey.outcome_weight[key]
        earned[name] += survey.outcome_reward[key]
    if len(names) < 2:
        raise InputError(
            f"Every row has the outcome '{names[0]}', so no arm can be told from another. "
            "The log needs the rows with no reaction too, and some with one."
        )
    reference = max(names, key=weight.__getitem__)
    spelling: dict[str, str] = {}
    columns: dict[str, str] = {}
    if settings.reward:
        amounts = {name: earned[name] / weight[name] if weight[name] else 0.0 for name in names}
        if not survey.extreme_rewards.any() and not settings.outcome:
            amounts["positive"] = 1.0  # else intervals would claim that nothing can be earned
        reference = next((name for name in names if weight[name] and not amounts[name]), reference)
    else:
        amounts = {names[1]: 1.0} if not revenue and _is_one_flag(settings, survey) else {}
        known = {values.label(key): name for key, name in name_of.items()}
        known |= {values.label(name): name for name in names}
        for given, amount in revenue.items():
            if (name := known.get(values.label(given), "")) not in names:
                raise InputError(f"The revenue: {unknown('outcome', given, names)}")
            if name in amounts:
                raise InputError(f"The revenue names the outcome '{name}' twice. Keep one.")
            if isinstance(amount, str):
                columns[name], amount = amount, 0.0
            amounts[name] = amount
            spelling[name] = given.strip() if values.label(given) == name else name
        left_out = [name for name in names if name not in amounts]
        if len(left_out) > 1:
            raise InputError(
                f"The outcomes {listing(left_out)} have no revenue, and only one may go without. "
                f"The log's outcomes are {listing(names, 50)}: say what each earns, as in "
                f"{min(left_out, key=weight.__getitem__)}=1."
            )
        reference = left_out[0] if left_out else reference
    order = [reference, *(name for name in names if name != reference)]
    return Outcomes(
        [spelling.get(name, name) for name in order],
        np.array([amounts.get(name, 0.0) for name in order]),
        [columns.get(name) for name in order],
        {key: order.index(name) for key, name in name_of.items()},
    )


def _is_one_flag(settings: LogSettings, survey: Survey) -> bool:
    if isinstance(settings.outcome, str):
        return set(survey.outcome_weight) <= {*values.TRUE_WORDS, *values.FALSE_WORDS}
    return len(settings.outcome_columns) == 1


def _names(settings: LogSettings, survey: Survey) -> dict[str, str]:
    """The outcome that each label, flag or sign stands for. A 0/1 column is named for itself."""
    columns = settings.outcome_columns
    if not columns:
        seen = [sign for sign in SIGNS[1:] if survey.outcome_weight[sign]] or ["positive"]
        return {sign: sign for sign in ("zero", *seen)}
    if _is_one_flag(settings, survey):
        words = dict.fromkeys(values.FALSE_WORDS, NO_OUTCOME)
        words |= dict.fromkeys(values.TRUE_WORDS, columns[0])
        flag = {} if isinstance(settings.outcome, str) else {NO_OUTCOME: NO_OUTCOME}
        return words | flag | (flag and {columns[0]: columns[0]})
    if isinstance(settings.outcome, str):
        return {label: label for label in values.in_canonical_order(survey.outcome_weight)}
    return {name: name for name in (NO_OUTCOME, *columns)}
