"""Policies that pick one arm per row, and so need no array of rows by arms."""

from abc import abstractmethod

import numpy as np
import polars as pl

from replay.arrays import Floats, Integers
from replay.errors import InputError, Unanswerable, listing
from replay.log import values
from replay.log.batch import Batch
from replay.log.problem import Problem
from replay.policies.contract import Frozen


class Deterministic(Frozen):
    @abstractmethod
    def choices(self, problem: Problem, batch: Batch) -> Integers:
        """The eligible arm that it picks in each row."""

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        chosen = self.choices(problem, batch)
        return (batch.offered(len(problem.arms)) == chosen[:, None]).astype(np.float64)

    def logged_probability(self, problem: Problem, batch: Batch) -> Floats:
        return (self.choices(problem, batch) == batch.arm).astype(np.float64)


def never_shown(arm: str, problem: Problem) -> Unanswerable:
    return Unanswerable(
        f"It picks arm '{arm}', which the log never shows. "
        f"The log's arms are {listing(problem.arms)}."
    )


def named_arms(policy: str, ids: pl.Series, problem: Problem, batch: Batch) -> Integers:
    """The arm that each row's id names."""
    empty = -2
    chosen = values.indices(ids, problem.arms, missing=empty)
    i = int(chosen.argmin())
    if chosen[i] == empty:
        raise InputError(
            f"Policy '{policy}', row {batch.row[i] + 1}: its choice is empty or NaN. Give every "
            "row an arm."
        )
    if chosen[i] < 0:
        raise never_shown(values.arm_ids(ids[i : i + 1])[0], problem)
    return chosen


def first_ineligible(problem: Problem, batch: Batch, chosen: Integers) -> str | None:
    """Describes the first choice that its row does not offer."""
    if not batch.candidates.shape[1]:
        return None
    eligible = (batch.candidates == chosen[:, None]).any(axis=1)
    if eligible.all():
        return None
    i = eligible.argmin()
    return f"arm '{problem.arms[chosen[i]]}' in row {batch.row[i] + 1}, where it is not eligible"
