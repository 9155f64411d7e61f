"""What a reward model is."""

from typing import Protocol

from replay.arrays import Floats
from replay.log.batch import Batch


class RewardModel(Protocol):
    """It may have `columns`: those of the source that it reads from `Batch.table`."""

    def expected_revenue(self, batch: Batch) -> Floats:
        """The revenue of each slot of each row; any finite number in an empty slot."""


def logged_revenue(model: RewardModel, batch: Batch) -> Floats:
    """What the model expects of the arm that each row showed."""
    return model.expected_revenue(batch.offering(batch.arm))[:, 0]
