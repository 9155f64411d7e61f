"""What all arms together say about the level and the spread of rewards.

Defaults are stated in these units, so they hold at any click rate and in any currency.
"""

import math
from typing import NamedTuple

import numpy as np

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.features import FeatureMap
from replay.log.problem import Problem

SETTLED = 20  # clicks, and as many rounds without one


def has_constant(features: FeatureMap) -> bool:
    """Whether the weights can shift every arm alike. If not, an offset would change the model."""
    if not features.shared:
        return True
    table = features.arm_features
    one_hot = np.ptp(table.sum(axis=1)) == 0 and table[0].sum() != 0
    return bool(one_hot or ((table == table[0]).all(axis=0) & (table[0] != 0)).any())


class BaseRate(NamedTuple):
    """An offset to every logit, so that a new arm starts at the pooled click rate and not at 50%.

    An online estimate that starts at 50% takes many thousands of rounds to forget it.
    """

    counts: Floats  # rounds with each outcome, from half a round each
    offset: Floats  # for each outcome but the first
    follows: bool


def base_rate(follows: bool, outcomes: int = 1) -> BaseRate:
    return BaseRate(np.full(outcomes + 1, 0.5), np.zeros(outcomes), follows)


@inline_kernel
def add_to_base_rate(base: BaseRate, label: float) -> None:
    """The offset stops moving once it is settled, as the weights are learned relative to it."""
    base.counts[int(label)] += 1
    for k in range(len(base.offset)):
        if base.follows and (base.counts[0] < SETTLED or base.counts[k + 1] < SETTLED):
            base.offset[k] = math.log(base.counts[k + 1] / base.counts[0])


class RewardScale(NamedTuple):
    rounds: Floats  # one number each
    mean: Floats
    squares: Floats  # about the mean
    span: float


def reward_span(problem: Problem) -> float:
    low, high = problem.reward_range
    return float(high - low) or 1.0


def reward_scale(problem: Problem) -> RewardScale:
    return RewardScale(np.zeros(1), np.zeros(1), np.zeros(1), reward_span(problem))


@inline_kernel
def add_to_scale(scale: RewardScale, reward: float) -> None:
    scale.rounds[0] += 1
    change = reward - scale.mean[0]
    scale.mean[0] += change / scale.rounds[0]
    scale.squares[0] += change * (reward - scale.mean[0])


@inline_kernel
def deviation(scale: RewardScale) -> float:
    """The rewards' standard deviation, with one extreme round added so that it is never 0."""
    return math.sqrt((scale.squares[0] + scale.span**2) / (scale.rounds[0] + 1))
