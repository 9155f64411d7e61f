"""The first pass over a log: validates every row, counts, and draws a sample."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from replay.arrays import Flags, Floats, Integers
from replay.errors import InputError, listing
from replay.log import limits, times, values
from replay.log.settings import LogSettings
from replay.log.sources.table import Table

NO_OUTCOME = "none"
SIGNS = ("zero", "positive", "negative")
_TAIL_ROWS = 5
_BOUNDED = f"of a size up to {limits.LARGEST_AMOUNT:g}"
_LEAVE_OUT = "Mend those rows, or leave them out with a query."


@dataclass
class Survey:
    rows: int = 0
    arm_weight: Counter[str] = field(default_factory=Counter)  # 0 for one offered, never shown
    outcome_weight: Counter[str] = field(default_factory=Counter)
    outcome_reward: Counter[str] = field(default_factory=Counter)  # weighted sums
    extreme_rewards: Floats = field(default_factory=lambda: np.zeros(0))  # both ends, sorted
    positions: set[str] = field(default_factory=set)
    slots: int = 0  # the most candidates in a row
    day_first: bool = False
    in_time_order: bool = True
    sample: pl.DataFrame = field(default_factory=pl.DataFrame)
    sample_rows: Integers = field(default_factory=lambda: np.zeros(0, np.int64))


def extremes(so_far: Floats, reward: Floats) -> Floats:
    return np.delete(np.sort(np.concatenate([so_far, reward])), slice(_TAIL_ROWS, -_TAIL_ROWS))


def plausible(extreme: Floats) -> list[float]:
    """Those rewards and, where the largest gains or losses trail off, as far beyond them again.

    An interval that took the largest payment seen for the limit would be too narrow.
    """
    rewards = extreme.tolist()
    for tail in (extreme[-_TAIL_ROWS:], extreme[:_TAIL_ROWS][::-1]):
        if len(set(tail)) == _TAIL_ROWS and tail[0] * (tail[-1] - tail[0]) > 0:
            rewards.append(2 * tail[-1] - tail[0])
    return rewards


def survey_log(table: Table, settings: LogSettings, prices: Sequence[str] = ()) -> Survey:
    frames = table.frames([*settings.columns, *prices])
    surveyor, sampler = _Surveyor(settings), RowSampler()
    survey = surveyor.survey
    if settings.time:
        survey.day_first = times.day_comes_first(
            f.to_series() for f in table.frames([settings.time])
        )
    for frame in frames:
        surveyor.add(frame)
        sampler.add(frame)
    if not survey.rows:
        raise InputError("There are no rows. A log needs one per decision.")
    surveyor.faults.raise_first(survey.rows)
    if not settings.candidates and len(survey.arm_weight) >= max(100, 0.95 * survey.rows):
        raise _too_many_arms(settings.action, "a different value in nearly every row")
    survey.sample, survey.sample_rows = sampler.result()
    return survey


def first_set(frame: pl.DataFrame, columns: list[str]) -> Integers:
    """The place, from 1, of the first flag that is set; 0 for none."""
    place = np.zeros(frame.height, np.int32)
    for index, name in reversed(list(enumerate(columns, 1))):
        place[values.flags(frame[name]) == 1] = index
    return place


def sign_of(reward: Floats) -> Integers:
    """The place in SIGNS."""
    return (reward > 0) + 2 * (reward < 0)


class RowSampler:
    """The rows with the least of seeded random keys: a uniform sample, in the log's order."""

    def __init__(self) -> None:
        self._rng, self._rows, self._cut = np.random.default_rng(0), 0, 1.0
        self._parts: list[tuple[pl.DataFrame, Integers, Floats]] = []
        self._most = 0

    def add(self, frame: pl.DataFrame) -> None:
        row_bytes = max(1.0, frame.estimated_size() / frame.height)
        self._most = self._most or min(limits.SAMPLE_ROWS, int(2**27 / row_bytes))
        keys = self._rng.random(frame.height)
        kept = keys <= self._cut
        self._parts.append((frame.filter(kept), self._rows + np.flatnonzero(kept), keys[kept]))
        self._rows += frame.height
        if sum(len(rows) for _, rows, _ in self._parts) > 2 * self._most:
            self.result()

    def result(self) -> tuple[pl.DataFrame, Integers]:
        frames, rows, keys = zip(*self._parts, strict=True)
        key = np.concatenate(keys)
        if len(key) > self._most:
            self._cut = np.partition(key, self._most - 1)[self._most - 1]
        kept = key <= self._cut
        frame = pl.concat(frames).filter(kept).rechunk()
        self._parts = [(frame, np.concatenate(rows)[kept], key[kept])]
        return self._parts[0][:2]


class _Faults:
    """Counts the rows that break each rule, and remembers the first."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str, str]] = Counter()
        self._first: dict[tuple[str, str, str], tuple[int, object]] = {}
        self.start = 0

    def add(self, column: pl.Series, wrong: Flags, needed: str, advice: str = _LEAVE_OUT) -> None:
        if wrong.any():
            rule, at = (column.name, needed, advice), int(wrong.argmax())
            self._counts[rule] += int(wrong.sum())
            self._first.setdefault(rule, (self.start + at + 1, column[at : at + 1].to_list()[0]))

    def raise_first(self, rows: int) -> None:
        for (name, needed, advice), (row, value) in self._first.items():
            count = self._counts[name, needed, advice]
            found = "is empty" if value is None else f"has '{str(value)[:80]}'"
            raise InputError(
                f"Column '{name}' must hold {needed}, but does not in {count:,} of {rows:,} rows. "
                f"The first is row {row:,}, which {found}. {advice}"
            )


class _Surveyor:
    def __init__(self, settings: LogSettings) -> None:
        self.settings, self.survey, self.faults = settings, Survey(), _Faults()
        self._latest = -np.inf

    def add(self, frame: pl.DataFrame) -> None:
        settings, survey = self.settings, self.survey
        self.faults.start = survey.rows
        weight: Floats = np.ones(frame.height)
        if settings.weight:
            weight = values.numbers(frame[settings.weight])
            valid = (weight > 0) & (weight <= limits.LARGEST_AMOUNT)
            self.faults.add(frame[settings.weight], ~valid, f"a positive weight {_BOUNDED}")
        self._add_arms(frame, weight)
        self._add_outcomes(frame, weight)
        for name in filter(None, (settings.propensity_column, settings.marginal_propensity)):
            propensity = values.numbers(frame[name])
            self.faults.add(
                frame[name],
                ~((propensity > 1e-300) & (propensity <= 1 + 1e-6)),
                "the logged arm's probability, above 0 and at most 1",
                "Divide percentages by 100, invert inverse propensities, or leave such rows out "
                "with a query.",
            )
        if settings.position:
            found, _ = self._ids(frame[settings.position], "a position")
            survey.positions.update(found)
            if len(survey.positions) > limits.MOST_POSITIONS:
                raise InputError(
                    f"Column '{settings.position}' has more than {limits.MOST_POSITIONS:,} values, "
                    "the limit for positions. Name the column that holds the position."
                )
        if settings.time:
            time = times.seconds(frame[settings.time], survey.day_first)
            if np.isnan(time).any():  # text is read only as far as its first fault
                self.faults.add(frame[settings.time], np.isnan(time), "a date, time or number")
            survey.in_time_order &= bool((np.diff(time, prepend=self._latest) >= 0).all())
            self._latest = time[-1]
        survey.rows += frame.height

    def _ids(self, column: pl.Series, needed: str) -> tuple[list[str], Integers]:
        found, place = values.factorised(column)
        self.faults.add(column, place < 0, needed)
        return found, place

    def _add_arms(self, frame: pl.DataFrame, weight: Floats) -> None:
        settings, survey = self.settings, self.survey
        if frame[settings.action].dtype == pl.List:
            raise InputError(
                f"Column '{settings.action}' holds lists, where one id per row is needed. If each "
                "is a display's arms, name the column of its id as `display`."
            )
        found, place = self._ids(frame[settings.action], "the id of the arm shown")
        survey.arm_weight.update(_totals(found, place, weight))
        if settings.candidates:
            column = frame[settings.candidates]
            items, sizes = values.items_of(column)
            survey.slots = max(survey.slots, int(sizes.max()))
            if survey.slots > limits.MOST_CANDIDATES:
                raise InputError(
                    f"Column '{column.name}' lists {survey.slots:,} arms in one row, and the limit "
                    f"is {limits.MOST_CANDIDATES:,}. Group the arms with a query."
                )
            offered, offer = values.factorised(items)
            survey.arm_weight.update(dict.fromkeys(offered, 0))
            owner = np.repeat(np.arange(frame.height), sizes)
            shown = owner[offer == values.indices(frame[settings.action], offered)[owner]]
            absent = np.bincount(shown, minlength=frame.height) == 0
            self.faults.add(column, absent, "a list that includes the arm shown")
        if len(survey.arm_weight) > limits.MOST_ARMS:
            raise _too_many_arms(settings.action, f"more than {limits.MOST_ARMS:,} values")

    def _add_outcomes(self, frame: pl.DataFrame, weight: Floats) -> None:
        settings, survey = self.settings, self.survey
        reward: Floats = np.zeros(frame.height)
        if settings.reward:
            reward = values.numbers(frame[settings.reward])
            valid = np.abs(reward) <= limits.LARGEST_AMOUNT
            self.faults.add(frame[settings.reward], ~valid, f"a finite number {_BOUNDED}")
            survey.extreme_rewards = extremes(survey.extreme_rewards, reward)
        if isinstance(settings.outcome, str):
            column = frame[settings.outcome]
            found, place = values.factorised(column, values.labels)
            if len({*found, *survey.outcome_weight}) > limits.MOST_OUTCOMES:
                raise InputError(
                    f"Column '{column.name}' has more than {limits.MOST_OUTCOMES} values, such as "
                    f"{listing(sorted(found)[:3])}, and that is the limit for outcomes. If it is "
                    "an amount, name it as the reward instead."
                )
            advice = (
                "If nothing happened in those rows, give them a label, such as 'none' or 0. If "
                "their outcome is unknown, leave them out with a query."
            )
            unknown = _unknown_outcomes({*found, *survey.outcome_weight})
            missing = np.array([*(label in unknown for label in found), True])[place]
            self.faults.add(column, missing, "an outcome", advice)
        elif settings.outcome:
            for name in settings.outcome:
                self.faults.add(frame[name], values.flags(frame[name]) < 0, "0 or 1")
            found, place = [NO_OUTCOME, *settings.outcome], first_set(frame, settings.outcome)
        else:
            found, place = list(SIGNS), sign_of(reward)
        survey.outcome_weight.update(_totals(found, place, weight))
        if settings.reward:
            survey.outcome_reward.update(_totals(found, place, weight * reward))


def _unknown_outcomes(labels: set[str]) -> tuple[str, ...]:
    """The words for a missing value. Beside both 0 and 1, 'none' and '-' are among them."""
    flags = values.TRUE_WORDS, values.FALSE_WORDS
    return values.MISSING_WORDS if all(map(labels.intersection, flags)) else values.UNKNOWN_WORDS


def _totals(ids: list[str], place: Integers, amounts: Floats) -> dict[str, float]:
    totals = np.bincount(place + 1, amounts, len(ids) + 1)[1:]
    return dict(zip(ids, totals.tolist(), strict=True))


def _too_many_arms(column: str, what: str) -> InputError:
    return InputError(
        f"Column '{column}' has {what}, too many for arms. If it is a row id, name the column that "
        "holds what was shown; otherwise group the arms with a query."
    )
