"""From weights to outcome probabilities.

Whatever the features, a logit is linear in [1, context] once the arm is fixed. So every model is
evaluated through its *arm weights*: arms by K by 1 + context columns.
"""

from abc import ABC, abstractmethod

import numpy as np

from replay.arrays import Floats, Integers
from replay.categorical import softmax
from replay.compiled import entry
from replay.log.batch import Batch
from replay.log.features import FeatureMap
from replay.log.problem import Problem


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


def outcome_probabilities(weights: Floats, context: Floats, candidates: Integers) -> Floats:
    """K + 1 by rows by slots, which keeps NumPy's loops long. Empty slots hold zeros."""
    arms, others, _ = weights.shape
    logits = np.zeros((others + 1, len(context), candidates.shape[1] or arms))
    if candidates.shape[1]:
        _fill_logits(weights, context, candidates, logits)
        return softmax(logits) * (candidates >= 0)
    if not context.shape[1] and len(context) > 1:
        one_row = outcome_probabilities(weights, context[:1], candidates[:1])
        return np.broadcast_to(one_row, logits.shape)
    z = np.column_stack([np.ones(len(context)), context])
    np.matmul(z, np.ascontiguousarray(weights.transpose(1, 2, 0)), out=logits[1:])
    return softmax(logits)


@entry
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
