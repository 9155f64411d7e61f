"""The best expected revenue under boosted trees that start from the multinomial logit."""

from dataclasses import dataclass
from functools import cached_property

from replay.arrays import Floats, Integers
from replay.log.batch import Batch
from replay.model.boosting import BoostedModel
from replay.policies.trainer import Chooser, Trainer, TrainingSet, highest


@dataclass(frozen=True, eq=False)
class HighestRevenue:
    model: BoostedModel
    penalty: Floats  # per outcome

    @property
    def columns(self) -> tuple[str, ...]:
        return self.model.columns

    @cached_property
    def with_new_arm(self) -> "HighestRevenue":
        return HighestRevenue(self.model.with_average_arm(), self.penalty)

    def best_slots(self, batch: Batch) -> Integers:
        return highest(self.expected_revenue(batch), batch)

    def expected_revenue(self, batch: Batch) -> Floats:
        """Less the penalties."""
        revenue = self.model.expected_revenue(batch)
        if not self.penalty.any():
            return revenue
        return revenue - self.model.probabilities(batch) @ self.penalty

    def describe(self) -> list[str]:
        return ["Show the arm that a model of revenue expects to earn most in the row."]


class Boosted(Trainer):
    def train(self, training: TrainingSet) -> Chooser:
        return HighestRevenue(training.model, training.penalty)


POLICY = Boosted
