"""Your own model's choices, scores or probability of each logged arm, stored in the log."""

import numpy as np
import polars as pl

from replay.arrays import Floats, Integers
from replay.errors import InputError, Unanswerable
from replay.log import values
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.problem import Problem
from replay.log.slots import holds_lists
from replay.policies.contract import Frozen
from replay.policies.frozen.deterministic import Deterministic, first_ineligible, named_arms
from replay.policies.frozen.scores import StoredScores
from replay.policies.parts.settings import Positive, Share
from replay.policies.ranking.listed import Listed


def column(
    *,
    arm: str | None = None,
    probability: str | None = None,
    scores: str | None = None,
    epsilon: Share | None = None,
    temperature: Positive | None = None,
) -> Frozen:
    if sum(map(bool, (arm, probability, scores))) != 1:
        raise InputError(
            "give either arm=COLUMN, with the arm that your model picks in each row; "
            "scores=COLUMN, with its list of scores for the row's candidates; or "
            "probability=COLUMN, with its probability of picking the logged arm."
        )
    if (epsilon is not None) + (temperature is not None) > bool(scores):
        raise InputError("scores=COLUMN takes epsilon or temperature, and the others take neither.")
    if scores:
        return StoredScores(scores, epsilon or 0.0, temperature)
    return _StoredChoices(arm) if arm else _Probabilities(str(probability))


def _stored(policy: Frozen, batch: Batch) -> pl.Series:
    assert batch.table is not None
    return batch.table[policy.columns[0]]


class _StoredChoices(Deterministic):
    stored_by_row = True

    def __init__(self, name: str) -> None:
        self.columns = (name,)

    def prepared(self, log: Log, seed: int) -> Frozen:
        stored = _stored(self, next(log.batches(self.columns)))
        # An arm's own id may hold a separator.
        listed = holds_lists(stored) and (
            stored.dtype.is_nested() or (values.indices(stored, log.problem.arms) < 0).all()
        )
        return Listed(self.name, self._rankings, self.columns, log) if listed else self

    def _rankings(self, problem: Problem, batch: Batch) -> pl.Series:
        return _stored(self, batch)

    def choices(self, problem: Problem, batch: Batch) -> Integers:
        chosen = named_arms(self.name, _stored(self, batch), problem, batch)
        if fault := first_ineligible(problem, batch, chosen):
            raise Unanswerable(f"It picks {fault}.")
        return chosen


class _Probabilities(Frozen):
    def __init__(self, name: str) -> None:
        self.columns = (name,)

    def prepared(self, log: Log, seed: int) -> Frozen:
        if log.layout:
            raise Unanswerable("On displays, give its rankings as arm=COLUMN, or scores=COLUMN.")
        return self

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        raise Unanswerable(
            "This method needs the probability of every arm, and the column holds only the logged "
            "arm's. Use 'snips' or 'ips'."
        )

    def logged_probability(self, problem: Problem, batch: Batch) -> Floats:
        stored = _stored(self, batch)
        probability = values.numbers(stored)
        if len(wrong := np.flatnonzero(~((probability >= 0) & (probability <= 1 + 1e-6)))):
            value = stored[int(wrong[0])]
            raise InputError(
                f"Policy '{self.name}', row {batch.row[wrong[0]] + 1}: column '{stored.name}' "
                f"{'is empty' if value is None else f'holds {value}'}, where a probability from 0 "
                "to 1 is needed."
            )
        return probability


POLICY = column
