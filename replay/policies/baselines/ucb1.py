"""Each arm's mean revenue, with an optimistic bonus (Auer et al. 2002)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer, Priced
from replay.policies.parts.pooled import RewardScale, add_to_scale, deviation, reward_scale
from replay.policies.parts.rules import highest, highest_paying, paid
from replay.policies.parts.settings import Constants, NonNegative
from replay.policies.parts.tally import Tally, add_to_tally, empty_tally


class State(NamedTuple):
    tally: Tally
    scale: RewardScale
    width: Floats  # one number: the bonus of an arm that was played once
    exploration: float
    paper: bool


def start(
    problem: Problem,
    horizon: int,
    *,
    constants: Constants = "practical",
    exploration: NonNegative = 1.0,
) -> State:
    paper = constants == "paper"
    return State(empty_tally(problem), reward_scale(problem), np.zeros(1), exploration, paper)


@inline_kernel
def upper_bound(state: State, arm: int, x: Floats, rng: Generator) -> float:
    pulls = state.tally.pulls[arm]
    return state.tally.rewards[arm] / pulls + state.width[0] / math.sqrt(pulls) if pulls else np.inf


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest(upper_bound, state, offer, rng)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    add_to_tally(state.tally, feedback)
    add_to_scale(state.scale, feedback.reward)
    # The paper's unit is the whole range, which is 14 deviations at a click rate of 0.5%.
    unit = state.scale.span if state.paper else deviation(state.scale) / 2
    state.width[0] = state.exploration * unit * math.sqrt(2 * math.log(state.scale.rounds[0]))


@inline_kernel
def priced_bound(state: State, arm: int, x: Floats, rng: Generator, revenue: Floats) -> float:
    return paid(upper_bound(state, arm, x, rng), revenue) if state.tally.pulls[arm] else np.inf


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_paying(priced_bound, state, offer, rng)


POLICY = Algorithm(start, choose, update, sees="arm", priced=Priced(choose_priced, "mean"))
