"""Empirical Bayes: how far does each weight differ among blocks?

Weight j of each block is N(common_j, variance_j), and common_j is N(0, common_variance_j). The
variance is one of LEVELS, in the weight's unit. How often each level occurs is itself learned, for
intercepts and for slopes, so that many useless columns teach the learner to doubt the next one.
Among arms, a slope's two variances are the same: a column that matters to all may matter to each.
"""

from typing import NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import kernel
from replay.log.features import FeatureMap
from replay.simd import keep_small

INTERCEPT, SLOPE = 0, 1
# Variances of a logit. For a slope: what the slopes would add to it, if all were like this one.
LEVELS = 0.002 * 3.0 ** np.arange(11)
FIRST_GUESS_WEIGHT = 3.0  # the first guess at the levels' shares counts as this many weights
MIXTURE_STEPS = 10
# A block's data are far from Gaussian while it has few events, and thousands of such blocks would
# seem sure of a huge variance. Their say is halved at this many events each, and growth is limited.
FEW_EVENTS, MOST_GROWTH = 1.5, 2.0

# The first guess is log-normal. Medians and variances are for an intercept and for a slope.
# It errs wide: differences that are not expected are not explored, and so are never found.
LOG_SD_AMONG_ARMS, LOG_SD_OF_SHARED_WEIGHTS = 1.8, 1.1
MEDIANS_AMONG_ARMS = (0.25, 0.8)
COMMON_VARIANCES = (16.0, 0.2)  # that of a slope lasts until it is first learned
MEDIANS_OF_SHARED_WEIGHTS = (9.0, 2.0)
NO_COMMON_PART = (1e-12, 1e-12)  # one block has nothing to share with


class SharedPrior(NamedTuple):
    common: Floats
    variance: Floats
    last_variance: Floats  # before it was last learned
    common_variance: Floats
    unit: Floats
    kind: Integers
    first_shares: Floats  # kinds by levels
    shares: Floats
    scratch_likelihood: Floats  # weights by levels, and a spare row for each kind


def first_prior(features: FeatureMap, outcomes: int) -> SharedPrior:
    """Scaled to the features. A scaled context is taken to have mean squared length 1."""
    square = np.where(features.z_column == 0, 1.0, 1 / max(features.z_column.max(), 1))
    constant = features.z_column == 0
    if features.shared:
        table = features.arm_features
        square *= (table**2).mean(axis=0)[features.arm_column]
        constant &= (table == table[0]).all(axis=0)[features.arm_column] & (square > 0)
    unit = 1 / np.where(constant, square, square[~constant].sum() or 1.0)
    unit, kind = np.tile(unit, outcomes), np.tile(np.where(constant, INTERCEPT, SLOPE), outcomes)
    medians = np.array(MEDIANS_OF_SHARED_WEIGHTS if features.shared else MEDIANS_AMONG_ARMS)
    common = np.array(NO_COMMON_PART if features.shared else COMMON_VARIANCES)
    log_sd = LOG_SD_OF_SHARED_WEIGHTS if features.shared else LOG_SD_AMONG_ARMS
    shares = np.exp(-0.5 * (np.log(LEVELS / medians[:, None]) / log_sd) ** 2)
    shares /= shares.sum(axis=1, keepdims=True)
    variance = unit * (shares @ LEVELS)[kind]
    return SharedPrior(
        np.zeros(len(unit)),
        variance,
        variance.copy(),
        unit * common[kind],
        unit,
        kind,
        shares,
        shares.copy(),
        np.zeros((len(unit) + len(shares), len(LEVELS))),
    )


@kernel
def learn_variances(prior: SharedPrior, mean: Floats, covariance: Floats) -> None:
    """Set each variance to its posterior mean, from beliefs that were formed under this prior."""
    keep_small()
    likelihood, shares = prior.scratch_likelihood, prior.shares
    size, levels = len(prior.unit), shares.shape[1]
    among_arms, trust = len(mean) > 1, 1.0
    for j in range(size):
        if prior.kind[j] == INTERCEPT:  # its information counts the events of this outcome
            events = squares = 1e-300
            for block in range(len(mean)):
                s = max(1 / covariance[block, j, j] - 1 / prior.variance[j], 0.0)
                events, squares = events + s, squares + s * s
            trust = squares / (squares + FEW_EVENTS * events)
        prior.last_variance[j], top = prior.variance[j], -np.inf
        for level in range(levels):
            variance = prior.unit[j] * LEVELS[level]
            score, pull, information = 0.0, 0.0, 0.0
            for block in range(len(mean)):
                # Dividing the belief by the prior leaves the data's say: exp(qw - sw^2 / 2).
                precision = 1 / covariance[block, j, j]
                s = max(precision - 1 / prior.variance[j], 0.0)
                q = mean[block, j] * precision - prior.common[j] / prior.variance[j]
                shrink = 1 / (1 + variance * s)
                score += np.log(shrink) + variance * shrink * q * q
                pull += shrink * q
                information += shrink * s
            common = variance if among_arms and prior.kind[j] == SLOPE else prior.common_variance[j]
            shrink = 1 / (1 + common * information)
            score += np.log(shrink) + common * shrink * pull * pull
            likelihood[j, level] = trust * score / 2
            top = max(top, likelihood[j, level])
        for level in range(levels):
            likelihood[j, level] = np.exp(likelihood[j, level] - top)

    for _ in range(MIXTURE_STEPS):  # expectation-maximisation, from where it last stopped
        for kind in range(len(shares)):
            counts, total = likelihood[size + kind], FIRST_GUESS_WEIGHT
            for level in range(levels):
                counts[level] = FIRST_GUESS_WEIGHT * prior.first_shares[kind, level]
            for j in range(size):
                if prior.kind[j] != kind:
                    continue
                evidence, expected = 0.0, 0.0
                for level in range(levels):
                    evidence += shares[kind, level] * likelihood[j, level]
                for level in range(levels):
                    chance = shares[kind, level] * likelihood[j, level] / evidence
                    counts[level] += chance
                    expected += chance * LEVELS[level]
                prior.variance[j] = min(
                    prior.unit[j] * expected, MOST_GROWTH * prior.last_variance[j]
                )
                if among_arms and kind == SLOPE:
                    prior.common_variance[j] = prior.variance[j]
                total += 1
            for level in range(levels):
                shares[kind, level] = counts[level] / total
