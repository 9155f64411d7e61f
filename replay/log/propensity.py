"""Logging policies that the user states in a word, instead of logging their probabilities."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from replay.arrays import Floats
from replay.log.batch import Batch


class LoggingPolicy(ABC):
    @abstractmethod
    def propensity(self, batch: Batch) -> Floats:
        """The probability of each row's logged arm."""


@dataclass(frozen=True)
class FixedSplit(LoggingPolicy):
    """Each arm at its share; or, among a row's candidates, each alike."""

    shares: Floats

    def propensity(self, batch: Batch) -> Floats:
        if batch.candidates.shape[1]:
            return 1 / (batch.candidates >= 0).sum(axis=1)
        return self.shares.take(batch.arm)
