"""From weights to outcome probabilities.

Whatever the features, a logit is linear in [1, context] once the arm is fixed. So every model is
evaluated through its *arm weights*: arms by K by 1 + context columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from replay.arrays import Floats, Integers
from replay.categorical import softmax
from replay.compiled import plain_entry
from replay.log.batch import Batch
from replay.log.features import FeatureMap
from replay.log.prices import expected_pay
from replay.log.problem import Problem
from replay.model.every_arm import every_arm, side_by_side


def arm_weights(features: FeatureMap, theta: Floats, context_width: int) -> Floats:
    """The arm weights of a theta of shape blocks by K by d."""
    if features.shared:
        weights = np.zeros((len(features.arm_features), theta.shape[1], context_width + 1))
        for column in np.unique(features.z_column):
            terms = features.z_column == column
            values = features.arm_features[:, features.arm_column[terms]]
            weights[:, :, column] = values @ theta[0][:, terms].T
    else:
        weights = np.array(theta, np.float64)
    weights[:, :, 1:] *= features.context_scale
    return weights


def outcome_probabilities(weights: Floats, candidate_weights: Floats, batch: Batch) -> Floats:
    """K + 1 by rows by slots, which keeps NumPy's loops long. Empty slots hold zeros."""
    arms, others, _ = weights.shape
    context, candidates, described = batch.context, batch.candidates, batch.candidate_features.size
    logits = np.zeros((others + 1, len(context), candidates.shape[1] or arms))
    if candidates.shape[1]:
        _fill_logits(weights, context, candidates, logits)
    elif not (context.shape[1] or described) and len(context) > 1:
        one_row = outcome_probabilities(weights, candidate_weights, batch.take(slice(1)))
        return np.broadcast_to(one_row, logits.shape)
    else:
        z = np.column_stack([np.ones(len(context)), context])
        np.matmul(z, np.ascontiguousarray(weights.transpose(1, 2, 0)), out=logits[1:])
    if described:
        logits[1:] += np.einsum("kf,rsf->krs", candidate_weights, batch.candidate_features)
    return softmax(logits) * (candidates >= 0) if candidates.shape[1] else softmax(logits)


@plain_entry
def _fill_logits(weights: Floats, context: Floats, candidates: Integers, logits: Floats) -> None:
    for i in range(candidates.shape[0]):
        for slot in range(candidates.shape[1]):
            arm = max(candidates[i, slot], 0)
            for k in range(weights.shape[1]):
                total = weights[arm, k, 0]
                for j in range(context.shape[1]):
                    total += weights[arm, k, j + 1] * context[i, j]
                logits[k + 1, i, slot] = total


class OutcomeModel(ABC):
    """Says how likely each outcome is. Empty slots have no outcome, and earn 0."""

    problem: Problem

    @property
    def candidate_weights(self) -> Floats:
        """K by candidate features. Every arm has the same."""
        return np.zeros((len(self.problem.outcomes) - 1, len(self.problem.candidate_names)))

    @property
    @abstractmethod
    def weights(self) -> Floats:
        """Arms by K by 1 + encoded context columns."""

    def probabilities(self, batch: Batch) -> Floats:
        """Rows by slots by K + 1."""
        by_outcome = outcome_probabilities(self.weights, self.candidate_weights, batch)
        return by_outcome.transpose(1, 2, 0)

    def expected_revenue(self, batch: Batch) -> Floats:
        """Rows by slots."""
        if self.all_arms_alike(batch):
            return self.every_arm(batch)[0]
        return expected_pay(self.problem, batch, self.probabilities(batch))

    def all_arms_alike(self, batch: Batch) -> bool:
        """Whether every arm is on offer, and only the context tells the rows apart."""
        varies = batch.candidates.shape[1] or self.problem.pricing or self.problem.candidate_names
        return bool(batch.context.size and len(self.problem.outcomes) > 1 and not varies)

    def every_arm(
        self, batch: Batch, luck: Floats | None = None
    ) -> tuple[Floats, Integers, Floats]:
        arms, revenue = len(self.problem.arms), self.problem.revenue
        return every_arm(self._side_by_side, arms, revenue, batch.context, luck)

    @cached_property
    def _side_by_side(self) -> Floats:
        return side_by_side(self.weights)

    def logged_probabilities(self, batch: Batch) -> Floats:
        """Rows by K + 1, for the arm that each row showed."""
        return self.probabilities(batch.offering(batch.arm))[:, 0]

    def log_likelihood(self, batches: Iterable[Batch]) -> float:
        """Of the rows' outcomes, by their weights."""
        total = 0.0
        for rows in batches:
            chance = self.logged_probabilities(rows)[np.arange(len(rows)), rows.outcome]
            total += float(rows.weight @ np.log(chance.clip(1e-300)))
        return total
