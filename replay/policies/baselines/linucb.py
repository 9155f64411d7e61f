"""Ridge regression of revenue on features, with an optimistic bonus (Li et al. 2010)."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer
from replay.policies.parts.linalg import add_outer_to_inverse, multiply, norm_in
from replay.policies.parts.rules import highest
from replay.policies.parts.settings import NonNegative
from replay.simd import add_scaled, dot


class State(NamedTuple):
    inverse_gram: Floats
    moment: Floats
    theta: Floats
    exploration: float
    scratch: Floats


def start(problem: Problem, horizon: int, *, exploration: NonNegative = 0.5) -> State:
    blocks, d = problem.features.blocks, problem.features.dimension
    low, high = problem.reward_range
    identities = np.tile(np.eye(d), (blocks, 1, 1))
    zeros = np.zeros((blocks, d))
    return State(identities, zeros, zeros.copy(), exploration * (high - low), np.zeros(d))


@inline_kernel
def upper_bound(state: State, block: int, x: Floats, rng: Generator) -> float:
    return dot(state.theta[block], x) + state.exploration * norm_in(state.inverse_gram[block], x)


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest(upper_bound, state, offer, rng)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    block, x = feedback.block, feedback.x
    add_outer_to_inverse(state.inverse_gram[block], x, 1.0, state.scratch)
    add_scaled(state.moment[block], x, feedback.reward)
    multiply(state.inverse_gram[block], state.moment[block], state.theta[block])


POLICY = Algorithm(start, choose, update)
