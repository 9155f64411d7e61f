"""The arm with the best mean revenue so far, or any arm with probability epsilon."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer, Priced
from replay.policies.parts.rules import mostly_highest, paid
from replay.policies.parts.settings import Share
from replay.policies.parts.tally import Tally, add_to_tally, empty_tally


class State(NamedTuple):
    tally: Tally
    epsilon: float


def start(problem: Problem, horizon: int, *, epsilon: Share = 0.1) -> State:
    return State(empty_tally(problem), epsilon)


@inline_kernel
def mean_revenue(state: State, arm: int, x: Floats, rng: Generator) -> float:
    pulls = state.tally.pulls[arm]
    return state.tally.rewards[arm] / pulls if pulls else np.inf  # try every arm once


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return mostly_highest(mean_revenue, state.epsilon, state, offer, rng)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    add_to_tally(state.tally, feedback)


@inline_kernel
def mean_pay(state: State, arm: int, x: Floats, rng: Generator, revenue: Floats) -> float:
    return paid(mean_revenue(state, arm, x, rng), revenue) if state.tally.pulls[arm] else np.inf


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return mostly_highest(None, state.epsilon, state, offer, rng, mean_pay)


POLICY = Algorithm(start, choose, update, sees="arm", priced=Priced(choose_priced, "mean"))
