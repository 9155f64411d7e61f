"""A scikit-learn-style regressor or classifier as a reward model."""

from copy import deepcopy
from typing import Any

import numpy as np

from replay.arrays import Floats, Integers
from replay.log.batch import Batch
from replay.log.log import Log
from replay.runtime.tasks import generator

# The most numbers in a table handed to the model.
_FITTED_CELLS, _PREDICTED_CELLS = 2**26, 2**22


class UserModel:
    """A fitted copy. Its X is the encoded context, then the arm.

    An arm is its features, or else a 0/1 column per arm. A model with `predict_proba` learns the
    outcome's index, and any other learns the reward.
    """

    def __init__(self, log: Log, model: Any) -> None:
        self.problem, self.model = log.problem, deepcopy(model)
        features = log.problem.features
        self.arm_width = features.arm_features.shape[1] if features.shared else features.blocks
        self.width = len(log.problem.context_names) + self.arm_width
        self.classifies = hasattr(model, "predict_proba")
        rows = log.sample(_FITTED_CELLS // self.width, generator(0, "reward model"))
        target = rows.outcome if self.classifies else rows.reward
        # Classifiers refuse a single class, which is common in a fold when clicks are rare.
        self.constant = float(rows.reward.mean()) if np.ptp(target) == 0 else None
        if self.constant is None:
            weights = {"sample_weight": rows.weight} if np.ptp(rows.weight) else {}
            self.model.fit(self._table(rows, np.arange(len(rows)), rows.arm), target, **weights)

    def expected_revenue(self, batch: Batch) -> Floats:
        offered = batch.offered(len(self.problem.arms))
        if self.constant is not None:
            return np.full(offered.shape, self.constant)
        revenue = np.zeros(offered.shape)
        rows, slots = np.nonzero(offered >= 0)
        step = max(1, _PREDICTED_CELLS // self.width)
        for start in range(0, len(rows), step):
            cells = rows[start : start + step], slots[start : start + step]
            revenue[cells] = self._predict(self._table(batch, cells[0], offered[cells]))
        return revenue

    def _predict(self, table: Floats) -> Floats:
        if self.classifies:
            return self.model.predict_proba(table) @ self.problem.revenue[self.model.classes_]
        return np.ravel(self.model.predict(table))

    def _table(self, batch: Batch, rows: Integers, arms: Integers) -> Floats:
        table, each = np.zeros((len(rows), self.width), np.float32), np.arange(len(rows))
        start = batch.context.shape[1]
        table[:, :start] = batch.context[rows]
        if self.problem.features.shared:
            table[:, start:] = self.problem.features.arm_features[arms]
        else:
            table[each, start + arms] = 1
        return table
