"""Thompson sampling from a Beta posterior for each arm's mean revenue."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer, Priced
from replay.policies.parts.pooled import reward_span
from replay.policies.parts.rules import highest_draw, highest_paying, paid
from replay.policies.parts.settings import Positive


class State(NamedTuple):
    """Rewards are mapped to u in [0, 1]. For clicks, the posterior is Beta(ups, downs)."""

    ups: Floats  # the sum of u, with the prior
    downs: Floats  # the sum of 1 - u, with the prior
    between: Floats  # the sum of u(1 - u): the variance that a coin would have and u has not
    lowest: float
    span: float


def start(problem: Problem, horizon: int, *, alpha: Positive = 1.0, beta: Positive = 1.0) -> State:
    ones, lowest = np.ones(len(problem.arms)), float(problem.reward_range[0])
    return State(alpha * ones, beta * ones, 0 * ones, lowest, reward_span(problem))


@inline_kernel
def drawn_mean(state: State, arm: int, x: Floats, rng: Generator) -> float:
    """From the Beta with the mean and variance of the Bayesian bootstrap of the arm's rewards."""
    ups, downs = state.ups[arm], state.downs[arm]
    count = ups + downs
    coin = ups * downs / count
    sharpness = ((count + 1) * coin / (coin - state.between[arm]) - 1) / count
    if not state.between[arm]:
        sharpness = 1.0  # exactly, as the way of drawing changes at a shape of 1
    return rng.beta(ups * sharpness, downs * sharpness)


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_draw(drawn_mean, state, offer, rng)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    share = (feedback.reward - state.lowest) / state.span
    state.ups[feedback.arm] += share
    state.downs[feedback.arm] += 1 - share
    state.between[feedback.arm] += share * (1 - share)


@inline_kernel
def drawn_pay(state: State, arm: int, x: Floats, rng: Generator, revenue: Floats) -> float:
    return paid(drawn_mean(state, arm, x, rng), revenue)


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_paying(drawn_pay, state, offer, rng)[0], np.nan


POLICY = Algorithm(start, choose, update, sees="arm", priced=Priced(choose_priced, "mean"))
