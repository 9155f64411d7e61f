"""What is recorded of one run, in sums whose size does not depend on its length."""

from typing import NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import entry
from replay.evaluators.intervals import GROUPS
from replay.log.problem import Problem

WHOLE_RUN, LAST_STRETCH = 0, 1
SCORE, WEIGHT, MASS = 0, 1, 2
_CURVE_POINTS = 40


class Scored(NamedTuple):
    """The rows that count towards a run's score."""

    row: Integers
    round: Integers  # how many rounds the run had kept before the row
    score: Floats
    weight: Floats  # in the mean of the scores
    mass: Floats  # how far the row's own reward moves the sum of the scores
    arm: Integers
    outcome: Integers


class Tally(NamedTuple):
    ends: Integers  # the last round of each stretch of the learning curve
    last_start: int
    groups: Floats  # whole run or last stretch, by score, weight or mass, by group of rows
    stretches: Floats  # score or weight, by stretch
    arms: Floats
    outcomes: Floats
    moments: Floats  # sum of weight * score^2; rows with a positive reward


def curve_ends(horizon: int) -> Integers:
    return np.unique(np.linspace(0, horizon, _CURVE_POINTS + 1)[1:].round().clip(1)).astype(int)


def empty_tally(problem: Problem, ends: Integers) -> Tally:
    return Tally(
        ends,
        int(ends[-1]) * 4 // 5,
        np.zeros((2, 3, GROUPS)),
        np.zeros((2, len(ends))),
        np.zeros(len(problem.arms)),
        np.zeros(len(problem.outcomes)),
        np.zeros(2),
    )


@entry
def add_to_tally(tally: Tally, scored: Scored) -> None:
    stretch = 0
    for i in range(len(scored.row)):
        weight, mass, group = scored.weight[i], scored.mass[i], scored.row[i] % GROUPS
        score = weight * scored.score[i]
        for window in range(2 if scored.round[i] >= tally.last_start else 1):
            tally.groups[window, SCORE, group] += score
            tally.groups[window, WEIGHT, group] += weight
            tally.groups[window, MASS, group] += mass
        while scored.round[i] >= tally.ends[stretch]:
            stretch += 1
        tally.stretches[SCORE, stretch] += score
        tally.stretches[WEIGHT, stretch] += weight
        tally.arms[scored.arm[i]] += mass
        tally.outcomes[scored.outcome[i]] += mass
        tally.moments[0] += score * scored.score[i]
        tally.moments[1] += mass > 0 and score > 0
