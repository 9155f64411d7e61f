"""Ridge regression of revenue, exploring by inverse gaps (Foster and Rakhlin 2020).

Of N eligible arms, each but the best has probability 1 / (N + rate * its gap to the best).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.features import block_and_x
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer, Priced
from replay.policies.parts.pooled import deviation
from replay.policies.parts.ridge import Ridge, add_to_ridge, empty_ridge
from replay.policies.parts.rules import paid
from replay.policies.parts.settings import NonNegative, Positive
from replay.simd import dot


class State(NamedTuple):
    ridge: Ridge
    gamma: float
    scratch: Floats  # a number per slot


def start(
    problem: Problem, horizon: int, *, gamma: NonNegative = 3.0, ridge: Positive = 1.0
) -> State:
    return State(empty_ridge(problem, 0.0, ridge), gamma, np.zeros(len(problem.arms)))


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    _fill_means(state, offer)
    return _by_gaps(state, len(offer.arms), 1.0, rng)


@inline_kernel
def _fill_means(state: State, offer: Offer) -> None:
    for slot in range(len(offer.arms)):
        block, x = block_and_x(offer.features, offer.z, offer.arms[slot], offer.scratch)
        state.scratch[slot] = dot(state.ridge.sets.centre[block], x)


@inline_kernel
def _by_gaps(state: State, count: int, unit: float, rng: Generator) -> tuple[int, float]:
    """`unit` is what a reward of 1 is worth in the means."""
    means, scale, best = state.scratch, state.ridge.scale, -np.inf
    for slot in range(count):
        if means[slot] > best:
            best = means[slot]

    rate = state.gamma * math.sqrt(count * scale.rounds[0]) / (unit * deviation(scale))
    rest, ties = 1.0, 0
    for slot in range(count):
        if means[slot] == best:
            ties += 1
        else:
            rest -= 1 / (count + rate * (best - means[slot]))

    left, slot, probability = rng.random(), -1, 0.0
    while left >= 0 and slot < count - 1:
        slot += 1
        gap = best - means[slot]
        probability = 1 / (count + rate * gap) if gap else rest / ties
        left -= probability
    return slot, probability


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    add_to_ridge(state.ridge, feedback)


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    _fill_means(state, offer)
    count, stakes = len(offer.arms), 1e-100
    for slot in range(count):
        revenue = offer.revenue[slot]
        state.scratch[slot] = paid(state.ridge.origin[0] + state.scratch[slot], revenue)
        stakes += abs(revenue[1] - revenue[0])
    return _by_gaps(state, count, stakes / count, rng)


POLICY = Algorithm(start, choose, update, priced=Priced(choose_priced, "mean"))
