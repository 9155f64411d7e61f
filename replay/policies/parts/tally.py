"""Counts and reward sums per arm: all that a learner without context remembers."""

from typing import NamedTuple

import numpy as np

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.problem import Problem
from replay.policies.contract import Feedback


class Tally(NamedTuple):
    pulls: Floats
    rewards: Floats


def empty_tally(problem: Problem) -> Tally:
    return Tally(np.zeros(len(problem.arms)), np.zeros(len(problem.arms)))


@inline_kernel
def add_to_tally(tally: Tally, feedback: Feedback) -> None:
    tally.pulls[feedback.arm] += 1
    tally.rewards[feedback.arm] += feedback.reward
