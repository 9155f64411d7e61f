"""Beliefs under a prior that the blocks share, and that is learned as outcomes come in.

Between refits each block's belief is updated online. A refit learns the prior, and forms every
belief anew. The first rounds were seen through poor estimates, so while they are few enough to
store, a refit goes back to them. After that it swaps the prior and keeps what the data had said.
"""

from typing import NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import kernel, spliced
from replay.log.problem import Problem
from replay.policies.multinomial.variances import SharedPrior, first_prior, learn_variances
from replay.policies.parts.laplace import (
    LOGITS,
    Belief,
    P,
    invert_in_place,
    observe,
    prior_belief,
    safe_share,
)
from replay.policies.parts.softmax import fill_logits, softmax
from replay.simd import add_scaled, dot, keep_small

STORED_ROUNDS = 5000
REFIT_GROWTH = 1.3  # refit whenever the count of rounds has grown by this factor
MOST_NEWTON_STEPS = 5
SEEN, NEXT_REFIT = 0, 1


class Hierarchy(NamedTuple):
    belief: Belief  # of each block, given the prior's common weights
    prior: SharedPrior
    counts: Integers  # SEEN, NEXT_REFIT
    early_x: Floats
    early_block_and_outcome: Integers
    scratch_vectors: Floats  # Kd for each block, and for the common weights
    scratch_matrix: Floats

    def without_rows(self) -> "Hierarchy":
        labels = self.early_block_and_outcome[:0]
        return self._replace(early_x=self.early_x[:0], early_block_and_outcome=labels)


def empty_hierarchy(problem: Problem, horizon: int) -> Hierarchy:
    belief = prior_belief(problem, 0.0)
    prior = first_prior(problem.features, len(problem.outcomes) - 1)
    blocks, size = belief.mean.shape
    belief.covariance.reshape(blocks, -1)[:, :: size + 1] = prior.variance
    stored = min(horizon, STORED_ROUNDS)
    return Hierarchy(
        belief,
        prior,
        np.array([0, 1]),
        np.zeros((stored, problem.features.dimension)),
        np.zeros((stored, 2), np.int64),
        np.zeros((blocks + 1, size)),
        np.zeros((size, size)),
    )


@spliced
def add_to_hierarchy(model: Hierarchy, block: int, x: Floats, outcome: int) -> bool:
    """Returns whether the beliefs of the other blocks have changed too."""
    belief, prior, counts, early_x, early_labels, vectors, matrix = model
    fill_logits(belief.mean[block], x, belief.scratch_vectors[LOGITS])
    observe(belief, block, x, outcome)
    seen = counts[SEEN]
    if seen < len(early_x):
        for j in range(len(x)):
            early_x[seen, j] = x[j]
        early_labels[seen, 0], early_labels[seen, 1] = block, outcome
    counts[SEEN] = seen = seen + 1
    if seen < counts[NEXT_REFIT]:
        return False

    counts[NEXT_REFIT] = int(seen * REFIT_GROWTH) + 1
    learn_variances(prior, belief.mean, belief.covariance)
    rounds = early_x[: seen if seen <= len(early_x) else 0]
    for _ in range(MOST_NEWTON_STEPS):
        _gather_losses(belief, prior, rounds, early_labels, vectors)
        if _newton_step(belief, prior, rounds, early_labels, vectors, matrix) == 1:
            break
    return True


@kernel
def _gather_losses(
    belief: Belief, prior: SharedPrior, xs: Floats, labels: Integers, vectors: Floats
) -> None:
    """Write each block's loss as w'Mw / 2 - w'v, with M in the place of its covariance.

    It is the expansion of the given rounds' loss about the mean. With no rounds, it is what remains
    of the belief when its prior is taken out.
    """
    keep_small()
    mean, matrices, row = belief.mean, belief.covariance, belief.scratch_cross[0]
    for block in range(len(mean)):
        matrix = matrices[block]
        if not len(xs):
            invert_in_place(matrix)
        for i in range(len(matrix)):
            if len(xs):
                vectors[block, i] = 0.0
                for j in range(len(matrix)):
                    matrix[i, j] = 0.0
            else:
                precision = 1 / prior.last_variance[i]
                vectors[block, i] = dot(matrix[i], mean[block]) - precision * prior.common[i]
                matrix[i, i] -= precision

    logits, p, d = belief.scratch_vectors[LOGITS], belief.scratch_vectors[P], xs.shape[1]
    for n in range(len(xs)):
        block, x = labels[n, 0], xs[n]
        fill_logits(mean[block], x, logits)
        softmax(logits, p)
        average = dot(p, logits)
        for k in range(len(p)):
            for j in range(len(p)):
                curvature = p[k] * ((1.0 if j == k else 0.0) - p[j])
                for i in range(d):
                    row[j * d + i] = curvature * x[i]
            pull = (1.0 if labels[n, 1] == k + 1 else 0.0) - p[k] + p[k] * (logits[k] - average)
            for i in range(d):
                add_scaled(matrices[block, k * d + i], row, x[i])
                vectors[block, k * d + i] += pull * x[i]


@kernel
def _newton_step(
    belief: Belief,
    prior: SharedPrior,
    xs: Floats,
    labels: Integers,
    vectors: Floats,
    matrix: Floats,
) -> float:
    """From the gathered losses to beliefs and common weights. Returns the step's share taken."""
    keep_small()
    mean, row = belief.mean, belief.scratch_cross[0]
    blocks, size = mean.shape
    # With the blocks' weights eliminated, equations remain for `pull`, which is common / variance.
    pull = vectors[blocks]
    for i in range(size):
        for j in range(size):
            matrix[i, j] = 0.0
        matrix[i, i] = prior.variance[i] * (blocks + prior.variance[i] / prior.common_variance[i])
        row[i] = 0.0
    for block in range(blocks):
        covariance = belief.covariance[block]
        for i in range(size):
            covariance[i, i] += 1 / prior.variance[i]
        invert_in_place(covariance)
        for i in range(size):
            add_scaled(matrix[i], covariance[i], -1.0)
            row[i] += dot(covariance[i], vectors[block])
    invert_in_place(matrix)
    for i in range(size):
        pull[i] = dot(matrix[i], row)

    for block in range(blocks):  # each vector becomes its block's step
        for i in range(size):
            row[i] = vectors[block, i] + pull[i]
        for i in range(size):
            vectors[block, i] = dot(belief.covariance[block, i], row) - mean[block, i]
    longest = 0.0
    for n in range(len(xs)):
        for corner in range(0, size, xs.shape[1]):
            longest = max(longest, abs(dot(xs[n], vectors[labels[n, 0], corner:])))
    share = safe_share(longest)
    for block in range(blocks):
        add_scaled(mean[block], vectors[block], share)
    for i in range(size):
        prior.common[i] += share * (pull[i] * prior.variance[i] - prior.common[i])
    return share
