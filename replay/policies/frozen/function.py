"""A user's function, or fitted scikit-learn-style model, as a frozen policy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from replay.arrays import Floats, Integers
from replay.errors import InputError, Unanswerable
from replay.log import values
from replay.log.batch import Batch, pieces
from replay.log.encoding import Encoding
from replay.log.log import Log
from replay.log.problem import Problem
from replay.log.roles import ROLES
from replay.log.sources.table import plain_name
from replay.policies.contract import Frozen
from replay.policies.frozen.chances import SUM_TOLERANCE, among_eligible
from replay.policies.frozen.deterministic import (
    Deterministic,
    first_ineligible,
    named_arms,
    never_shown,
)
from replay.policies.ranking.filling import Placing
from replay.policies.ranking.listed import Listed

_FIRST_ROWS = 100
_RETURNS = (
    "Return one arm id per row, or a dict or data frame with a column of probabilities per arm id"
)


class Function(Frozen):
    """Called with a polars frame of rows, it returns what `_RETURNS` says.

    A model's `predict` returns arm ids, and the columns of its `predict_proba` are its `classes_`.
    """

    def __init__(self, name: str, given: Any) -> None:
        self.name = name
        self.function = getattr(given, "predict", given)
        owner = getattr(self.function, "__self__", None)
        is_model = getattr(self.function, "__name__", "") in ("predict", "predict_proba")
        self.model = given if hasattr(given, "predict") else owner if is_model else None
        holder = given if self.model is None else self.model
        self.asked = getattr(holder, "columns", getattr(holder, "feature_names_in_", None))

    def prepared(self, log: Log, seed: int) -> Frozen:
        as_matrix = self.model is not None and self.asked is None
        columns = self._columns(log, as_matrix)
        call = _Call(self.name, self.function, columns, as_matrix, log.encoding, seed)
        # A few rows show which kind it is, and a policy that picks one arm is far cheaper to score.
        answer = call(log.problem, next(log.batches(call.read)).take(slice(_FIRST_ROWS)))
        if isinstance(answer, Mapping) or hasattr(answer, "columns"):
            return _Mixing(call, None)
        if getattr(self.function, "__name__", "") == "predict_proba":
            return _Mixing(call, list(getattr(self.model, "classes_", ())))
        if log.positions and _are_rankings(answer):
            return Listed(self.name, call.rankings, call.read, log)
        return _Picking(call)

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        raise Unanswerable("It has to be matched to a log first.")

    def _columns(self, log: Log, as_matrix: bool) -> tuple[str, ...]:
        if self.asked is None:
            offer = (log.encoding.position, log.encoding.candidates) if log.encoding else ()
            return (*log.context_columns, *(name for name in offer if name and not as_matrix))
        columns = tuple(map(str, np.atleast_1d(self.asked)))
        for role in (role.name for role in ROLES if role.after_choice):
            taken = {plain_name(name) for name in np.atleast_1d(log.settings.get(role) or [])}
            for name in (name for name in columns if plain_name(name) in taken):
                raise InputError(
                    f"Policy '{self.name}' reads '{name}', the log's {role}, which is not known "
                    "before an arm is picked. A policy returns arms; to score one with a model of "
                    "clicks, pass that model as `reward_model`."
                )
        return columns


@dataclass(frozen=True)
class _Call:
    name: str
    function: Callable[[Any], Any]
    columns: tuple[str, ...]
    as_matrix: bool
    encoding: Encoding | None  # a log made of arrays has no columns but its encoded context
    seed: int

    @property
    def read(self) -> tuple[str, ...]:
        """The columns to take from the source. A batch has its candidates already."""
        candidates = self.encoding and self.encoding.candidates
        return tuple(name for name in self.columns if name != candidates)

    def _column(self, name: str, batch: Batch) -> pl.Series:
        """Ids are the same whatever the format: whole numbers if all are, and otherwise text."""
        if self.encoding and name == self.encoding.candidates:
            return values.lists_of(self._arms, batch.candidates).alias(name)
        assert batch.table is not None
        if self.encoding and name == self.encoding.position:
            kind = values.whole_if_plain(pl.Series(self.encoding.positions)).dtype
            return values.arm_ids(batch.table[name]).cast(kind, strict=False)
        return batch.table[name]

    @cached_property
    def _arms(self) -> pl.Series:
        return values.whole_if_plain(pl.Series(self.encoding.arms if self.encoding else []))

    def __call__(self, problem: Problem, batch: Batch) -> Any:
        if self.columns:
            table = pl.DataFrame([self._column(name, batch) for name in self.columns])
        elif not self.encoding and problem.context_names:
            table = pl.DataFrame(batch.context, list(problem.context_names), orient="row")
        else:
            table = pl.DataFrame(height=len(batch))
        try:
            answer = self.function(table.to_numpy(writable=True) if self.as_matrix else table)
        except Exception as error:
            kind = "NumPy array" if self.as_matrix else "polars frame"
            error.add_note(
                f"Policy '{self.name}' was given a {kind} of {len(batch):,} rows, with the columns "
                f"{table.columns}. The seed was {self.seed}."
            )
            raise
        if isinstance(answer, Mapping):
            return {arm: self._in_order(each, batch) for arm, each in answer.items()}
        return self._in_order(answer, batch)

    def rankings(self, problem: Problem, batch: Batch) -> pl.Series:
        """Every row is asked as the top of its display."""
        answer = self(problem, Placing(self.encoding)(batch, 0))
        if len(answer) != len(batch):
            raise _wrong_shape(self.name, (len(answer),), batch)
        if isinstance(answer, pl.Series) or getattr(answer, "ndim", 1) == 2:
            return answer if isinstance(answer, pl.Series) else pl.Series(np.asarray(answer))
        return pl.Series([np.asarray(each).tolist() for each in answer], strict=False)

    def _in_order(self, answer: Any, batch: Batch) -> Any:
        """What pandas returns may have been sorted or grouped, and its index says how."""
        if not hasattr(answer, "iloc") or len(answer) != len(batch):
            return answer
        if set(answer.index) != set(range(len(batch))):
            raise InputError(
                f"Policy '{self.name}' returned pandas values whose index is not the rows' numbers "
                "from 0, so their order is unknown. If it is the rows', end with "
                ".reset_index(drop=True)."
            )
        return answer.sort_index()


def _are_rankings(answer: Any) -> bool:
    first: Any = next(iter(answer), None) if np.iterable(answer) else None
    return np.ndim(first) == 1 and np.asarray(first).dtype.kind != "f"


class _Picking(Deterministic):
    def __init__(self, call: _Call) -> None:
        self.call, self.name, self.columns = call, call.name, call.read

    def choices(self, problem: Problem, batch: Batch) -> Integers:
        answer = self.call(problem, batch)
        if np.shape(answer) != (len(batch),):
            raise _wrong_shape(self.name, np.shape(answer), batch)
        if not isinstance(answer, pl.Series):
            answer = np.asarray(answer)
            answer = pl.Series(answer.tolist() if answer.dtype == object else answer, strict=False)
        chosen = named_arms(self.name, answer, problem, batch)
        if fault := first_ineligible(problem, batch, chosen):
            raise InputError(f"Policy '{self.name}' picks {fault}.")
        return chosen


class _Mixing(Frozen):
    def __init__(self, call: _Call, classes: Sequence[Any] | None) -> None:
        self.call, self.name, self.columns, self.classes = call, call.name, call.read, classes
        self.last_named: tuple[tuple[Any, ...], Integers] = (), np.zeros(0, np.int32)

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        # The answer may have a column for every arm, however few of them each row offers.
        parts = [self._chances(problem, part) for part in pieces(problem, batch, len(problem.arms))]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _chances(self, problem: Problem, batch: Batch) -> Floats:
        names, chances = self._answer(problem, batch)
        total = chances @ np.ones(len(names))
        error = np.abs(total - 1)
        if not (chances.min() >= 0 and error.max() <= SUM_TOLERANCE):
            i = ((chances >= 0).all(axis=1) & (error <= SUM_TOLERANCE)).argmin()
            raise InputError(
                f"Policy '{self.name}', row {batch.row[i] + 1}: probabilities must be at least 0 "
                f"and sum to 1, but the least is {chances[i].min():.4g} and the sum {total[i]:.4g}."
            )
        arm = self._arms(problem, names)
        for absent in np.flatnonzero(arm < 0):
            if chances[:, absent].any():
                raise never_shown(str(names[absent]), problem)
        if not np.array_equal(arm, np.arange(len(problem.arms))):
            given, chances = chances, np.zeros((len(batch), len(problem.arms)))
            chances[:, arm[arm >= 0]] = given[:, arm >= 0]
        if batch.candidates.shape[1]:
            return among_eligible(batch, np.take_along_axis(chances, batch.candidates, axis=1))
        return chances if error.max() < 1e-12 else chances / total[:, None]

    def _answer(self, problem: Problem, batch: Batch) -> tuple[tuple[Any, ...], Floats]:
        answer = self.call(problem, batch)
        if isinstance(answer, Mapping):
            names = tuple(answer)
            columns = [np.asarray(answer[name], np.float64) for name in names]
            for wrong in (each.shape for each in columns if each.shape not in ((), (len(batch),))):
                raise _wrong_shape(self.name, wrong, batch)
            chances = np.array([np.broadcast_to(each, len(batch)) for each in columns]).T
        else:
            names = tuple(getattr(answer, "columns", ()) if self.classes is None else self.classes)
            chances = np.asarray(answer, np.float64)
        if chances.shape != (len(batch), len(names)):
            raise _wrong_shape(self.name, chances.shape, batch)
        return names, chances

    def _arms(self, problem: Problem, names: tuple[Any, ...]) -> Integers:
        known, arm = self.last_named
        if names != known:
            arm = values.indices(pl.Series(names, strict=False), problem.arms)
            if len(set(arm[arm >= 0])) < np.count_nonzero(arm >= 0):
                raise InputError(f"Policy '{self.name}' returned two columns for one arm.")
            self.last_named = names, arm
        return arm


def _wrong_shape(name: str, shape: tuple[int, ...], batch: Batch) -> InputError:
    what = f"values of shape {shape}" if shape else "a single value"
    return InputError(f"Policy '{name}' returned {what} for {len(batch):,} rows. {_RETURNS}.")
