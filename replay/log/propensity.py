"""Logging policies that the user states in a word, instead of logging their probabilities."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from replay.arrays import Floats
from replay.errors import InputError
from replay.log import limits
from replay.log.arm_model import ArmModel, fit_arms
from replay.log.batch import Batch
from replay.log.splitting import fold_of

FOLDS = 3
_LEAST_PROBABILITY = 1e-6
_MOST_CELLS = 4_000_000  # rows times arms in one fit


class LoggingPolicy(ABC):
    @abstractmethod
    def probabilities(self, batch: Batch) -> Floats:
        """Rows by slots; or one row, if all are alike."""

    def propensity(self, batch: Batch) -> Floats:
        table = self.probabilities(batch)
        return table[np.arange(len(batch)) if len(table) > 1 else 0, batch.slot]


@dataclass(frozen=True)
class FixedSplit(LoggingPolicy):
    """Each arm at its share; or, among a row's candidates, each alike."""

    shares: Floats

    def probabilities(self, batch: Batch) -> Floats:
        eligible = batch.candidates >= 0
        return eligible / eligible.sum(axis=1)[:, None] if eligible.size else self.shares[None]


@dataclass(frozen=True)
class FittedLogging(LoggingPolicy):
    """The chances of each row's eligible arms, from a fit that saw none of its user's rows."""

    folds: tuple[ArmModel, ...]

    def probabilities(self, batch: Batch) -> Floats:
        table = np.empty(batch.offered(self.folds[0].arms).shape)
        folds = fold_of(batch.unit, FOLDS)
        for fold in np.unique(folds):
            rows = batch.take(folds == fold)
            chances = self.folds[fold].chances(rows)
            if rows.candidates.shape[1]:
                chances = np.take_along_axis(chances, rows.candidates, 1) * (rows.candidates >= 0)
            table[folds == fold] = chances
        return table

    def propensity(self, batch: Batch) -> Floats:
        return np.maximum(super().propensity(batch), _LEAST_PROBABILITY)


def fit_logging(sample: Batch, arms: int) -> FittedLogging:
    if arms > limits.MOST_ESTIMATED_ARMS:
        raise InputError(
            f"Propensities can be estimated for up to {limits.MOST_ESTIMATED_ARMS} arms, and this "
            f"log has {arms:,}. Group the arms with a query."
        )
    sample = sample.take(np.random.default_rng(0).permutation(len(sample))[: _MOST_CELLS // arms])
    folds = fold_of(sample.unit, FOLDS)
    return FittedLogging(tuple(fit_arms(sample.take(folds != f), arms) for f in range(FOLDS)))
