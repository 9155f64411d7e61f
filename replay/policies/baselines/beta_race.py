"""Which of many Beta variables is the largest, without drawing most of them.

Only draws above a `bar` can win, unless there is none. Past its mode a log-concave density lies
under its tangent exponential, so such draws come exactly, by rejection, from rare proposals.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats, Integers
from replay.compiled import kernel
from replay.simd import keep_small

_HAZARD = 6.0  # the bar is set so that no draw passes it with a chance of about exp(-this)
_HALVINGS = 16
_GROWTH = 1.03  # of the count of rounds, after which the bar is moved
ROUNDS, NEXT_MOVE = 0, 1


class Race(NamedTuple):
    shapes: Floats  # arms by 2
    bar: Floats  # one number
    decay: Floats  # of each arm's exponential
    hazard: Floats  # -ln(1 - its mass); infinite for an arm that is simply drawn
    counts: Integers  # ROUNDS, and that of the NEXT_MOVE of the bar. The first round moves it


def race_of(arms: int) -> Race:
    return Race(
        np.ones((arms, 2)), np.zeros(1), np.ones(arms), np.ones(arms), np.zeros(2, np.int64)
    )


@kernel
def reshape(race: Race, arm: int, a: float, b: float) -> None:
    keep_small()
    race.shapes[arm, 0], race.shapes[arm, 1] = a, b
    bar, race.hazard[arm] = race.bar[0], np.inf
    decay = (b - 1) / (1 - bar) - (a - 1) / bar if bar > 0 else 0.0
    if a >= 1 and b >= 1 and decay > 0:
        height = (a - 1) * math.log(bar) + (b - 1) * math.log1p(-bar)
        mass = math.exp(height + math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)) / decay
        if mass < 1:
            race.decay[arm], race.hazard[arm] = decay, -math.log1p(-mass)


@kernel
def move_bar(race: Race) -> None:
    """By a normal approximation. Where the bar is changes only the speed."""
    keep_small()
    low, high = 0.0, 1.0
    for _ in range(_HALVINGS):
        middle, hazard = (low + high) / 2, 0.0
        for arm in range(len(race.shapes)):
            a, b = race.shapes[arm, 0], race.shapes[arm, 1]
            z = (middle * (a + b) - a) * math.sqrt((a + b + 1) / (2 * a * b))
            hazard -= math.log(math.erfc(-z) / 2 + 1e-300) if z < 3 else 0.0
        low, high = (middle, high) if hazard > _HAZARD else (low, middle)
    race.bar[0] = low
    race.counts[NEXT_MOVE] = int(race.counts[ROUNDS] * _GROWTH) + len(race.shapes)
    for arm in range(len(race.shapes)):
        reshape(race, arm, race.shapes[arm, 0], race.shapes[arm, 1])


@kernel
def winner(race: Race, rng: Generator) -> int:
    keep_small()
    bar, hazard = race.bar[0], race.hazard
    best, highest, wait = -1, bar, -math.log1p(-rng.random())
    for arm in range(len(hazard)):
        wait -= hazard[arm]
        if wait >= 0:
            continue
        a, b, wait = race.shapes[arm, 0], race.shapes[arm, 1], -math.log1p(-rng.random())
        if hazard[arm] == np.inf:
            x = rng.beta(a, b)
        else:
            fall = -math.log1p(-rng.random())
            x = bar + fall / race.decay[arm]
            if x >= 1:
                continue
            true = (a - 1) * math.log(x / bar) + (b - 1) * math.log((1 - x) / (1 - bar))
            x = x if rng.random() < math.exp(true + fall) else bar
        if x > highest:
            best, highest = arm, x
    if best >= 0:
        return best
    highest = -1.0
    for arm in range(len(hazard)):
        x = np.inf
        while x > bar > 0 or x == np.inf:
            x = rng.beta(race.shapes[arm, 0], race.shapes[arm, 1])
        if x > highest:
            best, highest = arm, x
    return best
