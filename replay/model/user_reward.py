"""A scikit-learn-style regressor or classifier as a reward model."""

from copy import deepcopy
from typing import Any

import numpy as np

from replay.arrays import Floats, Integers
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.prices import slot_revenue, with_learned_pay
from replay.runtime.tasks import generator

# The most numbers in a table handed to the model.
_FITTED_CELLS, _PREDICTED_CELLS = 2**26, 2**22
Cells = tuple[Integers, Integers]  # rows and slots


class UserModel:
    """A fitted copy. Its X is the encoded context, the arm, and then its candidate features.

    An arm is its features, or else a 0/1 column per arm. A model with `predict_proba` learns the
    outcome's index, and any other learns the reward, and gets the prices last.
    """

    def __init__(self, log: Log, model: Any) -> None:
        self.problem, self.model = log.problem, deepcopy(model)
        features = log.problem.features
        self.arm_width = features.arm_features.shape[1] if features.shared else features.blocks
        self.classifies = hasattr(model, "predict_proba")
        listed = sum(each.shape[2] for each in self._listed(next(log.batches())))
        self.width = len(log.problem.context_names) + self.arm_width + listed
        rows = log.sample(_FITTED_CELLS // self.width, generator(0, "reward model"))
        self.problem = with_learned_pay(self.problem, rows)
        target = rows.outcome if self.classifies else rows.reward
        # Classifiers refuse a single class, which is common in a fold when clicks are rare.
        self.constant = float(rows.reward.mean()) if np.ptp(target) == 0 else None
        if self.constant is None:
            weights = {"sample_weight": rows.weight} if np.ptp(rows.weight) else {}
            table = self._table(rows, (np.arange(len(rows)), rows.slot))
            self.model.fit(table, target, **weights)

    def expected_revenue(self, batch: Batch) -> Floats:
        offered = batch.offered(len(self.problem.arms))
        if self.constant is not None:
            return np.full(offered.shape, self.constant)
        revenue = np.zeros(offered.shape)
        rows, slots = np.nonzero(offered >= 0)
        pays = slot_revenue(self.problem, batch)
        step = max(1, _PREDICTED_CELLS // self.width)
        for start in range(0, len(rows), step):
            cells = rows[start : start + step], slots[start : start + step]
            revenue[cells] = self._predict(self._table(batch, cells), pays, cells)
        return revenue

    def _predict(self, table: Floats, pays: Floats, cells: Cells) -> Floats:
        if self.classifies:
            return np.sum(
                self.model.predict_proba(table) * pays[cells][:, self.model.classes_], axis=1
            )
        return np.ravel(self.model.predict(table))

    def _table(self, batch: Batch, cells: Cells) -> Floats:
        rows, arms = cells[0], batch.offered(len(self.problem.arms))[cells]
        table, each = np.zeros((len(rows), self.width), np.float32), np.arange(len(rows))
        start = batch.context.shape[1]
        table[:, :start] = batch.context[rows]
        if self.problem.features.shared:
            table[:, start : start + self.arm_width] = self.problem.features.arm_features[arms]
        else:
            table[each, start + arms] = 1
        if parts := [each[cells] for each in self._listed(batch)]:
            table[:, start + self.arm_width :] = np.hstack(parts)
        return table

    def _listed(self, batch: Batch) -> list[Floats]:
        """Rows by slots by columns."""
        shape = batch.offered(len(self.problem.arms)).shape
        arrays = [batch.candidate_features] + [batch.prices] * (not self.classifies)
        return [np.broadcast_to(each, (*shape, each.shape[2])) for each in arrays if each.size]
