"""Beliefs under a prior that the blocks share, and that is learned as outcomes come in.

Between refits each block's belief is updated online. A refit learns the prior, and forms every
belief anew. The first rounds were seen through poor estimates, so they are stored and looked at
afresh in each refit; later rounds leave only the quadratic approximation of their loss.
"""

from typing import NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import inline_kernel, kernel
from replay.log.problem import Problem
from replay.policies.parts.laplace import (
    LOGITS,
    Belief,
    P,
    fill_logits,
    invert_in_place,
    observe,
    prior_belief,
    safe_share,
)
from replay.policies.parts.softmax import softmax
from replay.policies.parts.variances import Prior, first_prior, learn_variances
from replay.simd import add_scaled, dot, keep_small

STORED_ROUNDS = 4096
REFIT_GROWTH = 1.25  # refit whenever the count of rounds has grown by this factor
MOST_NEWTON_STEPS = 5
SEEN, NEXT_REFIT = 0, 1


class Pool(NamedTuple):
    belief: Belief  # of each block, given the prior's common weights
    prior: Prior
    counts: Integers  # SEEN, NEXT_REFIT
    early_x: Floats
    early_block_and_outcome: Integers
    # Each block's later rounds have the loss w'Mw / 2 - w'v.
    later_matrix: Floats
    later_vector: Floats
    # As those two, for all rounds and the prior. The common weights come after the blocks'.
    scratch_target: Floats
    scratch_common_matrix: Floats


def empty_pool(problem: Problem, horizon: int) -> Pool:
    belief = prior_belief(problem, 0.0)
    prior = first_prior(problem.features, len(problem.outcomes) - 1)
    blocks, size = belief.mean.shape
    belief.covariance.reshape(blocks, -1)[:, :: size + 1] = prior.variance
    stored = min(horizon, STORED_ROUNDS)
    return Pool(
        belief,
        prior,
        np.array([0, 1]),
        np.zeros((stored, problem.features.dimension)),
        np.zeros((stored, 2), np.int64),
        np.zeros((blocks, size, size)),
        np.zeros((blocks, size)),
        np.zeros((blocks + 1, size)),
        np.zeros((size, size)),
    )


@inline_kernel
def add_to_pool(pool: Pool, block: int, x: Floats, outcome: int) -> None:
    belief, seen = pool.belief, pool.counts[SEEN]
    observe(belief, block, x, outcome)
    if seen < len(pool.early_x):
        for j in range(len(x)):
            pool.early_x[seen, j] = x[j]
        pool.early_block_and_outcome[seen, 0] = block
        pool.early_block_and_outcome[seen, 1] = outcome
    else:
        add_loss(
            pool.later_matrix[block],
            pool.later_vector[block],
            belief.mean[block],
            x,
            outcome,
            belief.scratch_vectors,
            belief.scratch_cross[0],
        )
    pool.counts[SEEN] = seen + 1
    if seen + 1 == pool.counts[NEXT_REFIT]:
        pool.counts[NEXT_REFIT] = int((seen + 1) * REFIT_GROWTH) + 1
        learn_variances(pool.prior, belief.mean, belief.covariance)
        refit(pool)


@kernel
def add_loss(
    matrix: Floats,
    vector: Floats,
    weights: Floats,
    x: Floats,
    outcome: int,
    vectors: Floats,
    row: Floats,
) -> None:
    """Add to M and v the quadratic approximation of one round's loss around these weights."""
    keep_small()
    logits, p, d = vectors[LOGITS], vectors[P], len(x)
    fill_logits(weights, x, logits)
    softmax(logits, p)
    average = dot(p, logits)
    for k in range(len(p)):
        for j in range(len(p)):
            curvature = p[k] * ((1.0 if j == k else 0.0) - p[j])
            for i in range(d):
                row[j * d + i] = curvature * x[i]
        pull = (1.0 if outcome == k + 1 else 0.0) - p[k] + p[k] * (logits[k] - average)
        for i in range(d):
            add_scaled(matrix[k * d + i], row, x[i])
            vector[k * d + i] += pull * x[i]


@kernel
def refit(pool: Pool) -> None:
    """Newton's method on the weights of all blocks and the common ones, until its step is short."""
    keep_small()
    belief, prior, target = pool.belief, pool.prior, pool.scratch_target
    mean, vectors, row = belief.mean, belief.scratch_vectors, belief.scratch_cross[0]
    blocks, size = mean.shape
    common_matrix, common_target = pool.scratch_common_matrix, target[blocks]
    stored = min(pool.counts[SEEN], len(pool.early_x))
    for _ in range(MOST_NEWTON_STEPS):
        for block in range(blocks):
            for i in range(size):
                for j in range(size):
                    belief.covariance[block, i, j] = pool.later_matrix[block, i, j]
                belief.covariance[block, i, i] += 1 / prior.variance[i]
                target[block, i] = pool.later_vector[block, i]
        for n in range(stored):
            block, outcome = pool.early_block_and_outcome[n, 0], pool.early_block_and_outcome[n, 1]
            matrix = belief.covariance[block]
            add_loss(matrix, target[block], mean[block], pool.early_x[n], outcome, vectors, row)

        # With the blocks' weights eliminated, the equations for common / variance remain.
        for i in range(size):
            for j in range(size):
                common_matrix[i, j] = 0.0
            variance = prior.variance[i]
            common_matrix[i, i] = variance * (blocks + variance / prior.common_variance[i])
            row[i] = 0.0
        for block in range(blocks):
            covariance = belief.covariance[block]
            invert_in_place(covariance)
            for i in range(size):
                add_scaled(common_matrix[i], covariance[i], -1.0)
                row[i] += dot(covariance[i], target[block])
        invert_in_place(common_matrix)
        for i in range(size):
            common_target[i] = dot(common_matrix[i], row)

        for block in range(blocks):  # each target becomes its block's step
            for i in range(size):
                row[i] = target[block, i] + common_target[i]
            for i in range(size):
                target[block, i] = dot(belief.covariance[block, i], row) - mean[block, i]
        longest, shift = 0.0, vectors[LOGITS]
        for n in range(stored):
            fill_logits(target[pool.early_block_and_outcome[n, 0]], pool.early_x[n], shift)
            for k in range(len(shift)):
                longest = max(longest, abs(shift[k]))
        share = safe_share(longest)
        for block in range(blocks):
            add_scaled(mean[block], target[block], share)
        for i in range(size):
            prior.common[i] += share * (common_target[i] * prior.variance[i] - prior.common[i])
        if share == 1:
            return
