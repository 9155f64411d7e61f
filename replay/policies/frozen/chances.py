"""What policies that give each arm a probability have in common."""

import numpy as np

from replay.arrays import Floats
from replay.errors import Unanswerable
from replay.log.batch import Batch

SUM_TOLERANCE = 0.02  # for probabilities that were rounded when they were saved


def among_eligible(batch: Batch, chances: Floats) -> Floats:
    """Chances by slot, rescaled to sum to 1 over the arms that each row offers."""
    chances = np.where(batch.candidates >= 0, chances, 0.0)
    total = chances.sum(axis=1, keepdims=True)
    if not total.all():
        row = batch.row[total.argmin()] + 1
        raise Unanswerable(f"It gives no probability to any arm that row {row} offers.")
    return chances / total
