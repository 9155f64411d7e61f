"""What is recorded of one run, in sums whose size does not depend on its length."""

from typing import NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import plain_entry
from replay.log.problem import Problem
from replay.log.splitting import GROUPS

WHOLE_RUN, LAST_FIFTH = 0, 1
SCORE, WEIGHT, MASS = 0, 1, 2
_CURVE_POINTS = 40


class Scored(NamedTuple):
    """The rows that count towards a run's score."""

    group: Integers
    round: Integers  # how many rounds the run had kept before the row
    score: Floats
    weight: Floats  # in the mean of the scores
    mass: Floats  # how far the row's own reward moves the sum of the scores
    arm: Integers
    outcome: Integers


class RunTotals(NamedTuple):
    ends: Integers  # the last round of each span of the learning curve
    last_start: int
    groups: Floats  # whole run or last fifth, by score, weight or mass, by group of rows
    spans: Floats  # score or weight, by span
    arms: Floats
    outcomes: Floats
    moments: Floats  # sum of weight * score^2; rows with a positive reward


def curve_ends(horizon: int) -> Integers:
    return np.unique(np.linspace(0, horizon, _CURVE_POINTS + 1)[1:].round().clip(1)).astype(int)


def empty_totals(problem: Problem, ends: Integers) -> RunTotals:
    return RunTotals(
        ends,
        int(ends[-1]) * 4 // 5,
        np.zeros((2, 3, GROUPS)),
        np.zeros((2, len(ends))),
        np.zeros(len(problem.arms)),
        np.zeros(len(problem.outcomes)),
        np.zeros(2),
    )


@plain_entry
def add_to_totals(totals: RunTotals, scored: Scored) -> None:
    span = 0
    for i in range(len(scored.group)):
        weight, mass, group = scored.weight[i], scored.mass[i], scored.group[i]
        score = weight * scored.score[i]
        for window in range(2 if scored.round[i] >= totals.last_start else 1):
            totals.groups[window, SCORE, group] += score
            totals.groups[window, WEIGHT, group] += weight
            totals.groups[window, MASS, group] += mass
        while scored.round[i] >= totals.ends[span]:
            span += 1
        totals.spans[SCORE, span] += score
        totals.spans[WEIGHT, span] += weight
        totals.arms[scored.arm[i]] += mass
        totals.outcomes[scored.outcome[i]] += mass
        totals.moments[0] += score * scored.score[i]
        totals.moments[1] += mass > 0 and score > 0
