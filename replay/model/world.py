"""An environment whose truth is known."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from replay.arrays import Floats
from replay.log.batch import Batch
from replay.log.features import FeatureMap
from replay.log.problem import Problem
from replay.model.logit import arm_weights, outcome_probabilities

Contexts = Callable[[int, np.random.Generator], Batch]


def offers(context: Floats, **optional: Any) -> Batch:
    """Rows on which no arm has been shown yet. `optional` is as in `Batch.of`."""
    return Batch.of(np.zeros(len(context)), 0, 0, np.nan, context=context, **optional)


def no_context(rows: int, rng: np.random.Generator) -> Batch:
    return offers(np.zeros((rows, 0)))


class OutcomeModel(ABC):
    """Says how likely each outcome is. Empty slots have no outcome, and earn 0."""

    problem: Problem

    @property
    @abstractmethod
    def weights(self) -> Floats:
        """Arms by K by 1 + encoded context columns."""

    def probabilities(self, batch: Batch) -> Floats:
        """Rows by slots by K + 1."""
        by_outcome = outcome_probabilities(self.weights, batch.context, batch.candidates)
        return by_outcome.transpose(1, 2, 0)

    def expected_revenue(self, batch: Batch) -> Floats:
        """Rows by slots."""
        return np.einsum("rsk,k->rs", self.probabilities(batch), self.problem.revenue)

    def logged_probabilities(self, batch: Batch) -> Floats:
        """Rows by K + 1, for the arm that each row showed."""
        return outcome_probabilities(self.weights, batch.context, batch.arm[:, None])[:, :, 0].T


@dataclass(frozen=True, eq=False)
class World(OutcomeModel):
    problem: Problem
    theta: Floats  # blocks by K by d
    contexts: Contexts = no_context  # draws rows, of which only contexts and candidates matter
    features: FeatureMap | None = None  # theta's, if they are not those that policies see

    @cached_property
    def weights(self) -> Floats:
        width = len(self.problem.context_names)
        return arm_weights(self.features or self.problem.features, self.theta, width)
