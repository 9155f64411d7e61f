"""An environment whose truth is known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from replay.arrays import Floats
from replay.log.batch import Batch, offers
from replay.log.encoding import Encoding
from replay.log.features import FeatureMap
from replay.log.problem import Problem
from replay.model.logit import OutcomeModel, arm_weights

Contexts = Callable[[int, np.random.Generator], Batch]


def no_context(rows: int, rng: np.random.Generator) -> Batch:
    return offers(np.zeros((rows, 0)))


@dataclass(frozen=True, eq=False)
class Environment(OutcomeModel):
    problem: Problem
    theta: Floats  # blocks by K by d
    contexts: Contexts = no_context  # draws rows, of which only what precedes the choice matters
    features: FeatureMap | None = None  # theta's, if they are not those that policies see
    encoding: Encoding | None = None  # of the user's columns, where contexts come with them
    of_candidates: Floats | None = None  # K by candidate features

    @property
    def candidate_weights(self) -> Floats:
        return super().candidate_weights if self.of_candidates is None else self.of_candidates

    @cached_property
    def weights(self) -> Floats:
        width = len(self.problem.context_names)
        return arm_weights(self.features or self.problem.features, self.theta, width)
