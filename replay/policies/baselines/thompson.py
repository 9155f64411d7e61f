"""Thompson sampling from a Beta posterior for each arm's mean revenue."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.problem import Problem
from replay.policies.baselines.beta_race import (
    NEXT_MOVE,
    ROUNDS,
    Race,
    move_bar,
    race_of,
    reshape,
    winner,
)
from replay.policies.contract import NO_SLOT, Algorithm, Feedback, Offer, Priced
from replay.policies.parts.pooled import reward_span
from replay.policies.parts.rules import highest_draw, highest_paying, paid
from replay.policies.parts.settings import Positive

MANY_ARMS = 12


class State(NamedTuple):
    """Rewards are mapped to u in [0, 1]. For clicks, the posterior is Beta(ups, downs)."""

    ups: Floats  # the sum of u, with the prior
    downs: Floats  # the sum of 1 - u, with the prior
    between: Floats  # the sum of u(1 - u): the variance that a coin would have and u has not
    lowest: float
    span: float
    scratch_race: Race | None  # among many arms


def start(problem: Problem, horizon: int, *, alpha: Positive = 1.0, beta: Positive = 1.0) -> State:
    ones, lowest = np.ones(len(problem.arms)), float(problem.reward_range[0])
    race = race_of(len(ones)) if len(ones) >= MANY_ARMS else None
    sums = alpha * ones, beta * ones, 0 * ones
    return State(*sums, lowest, reward_span(problem), race)


@inline_kernel
def shapes(state: State, arm: int) -> tuple[float, float]:
    """Of the Beta with the mean and variance of the Bayesian bootstrap of the arm's rewards."""
    ups, downs = state.ups[arm], state.downs[arm]
    count = ups + downs
    coin = ups * downs / count
    sharpness = ((count + 1) * coin / (coin - state.between[arm]) - 1) / count
    if not state.between[arm]:
        sharpness = 1.0  # exactly, as the way of drawing changes at a shape of 1
    return ups * sharpness, downs * sharpness


@inline_kernel
def drawn_mean(state: State, arm: int, x: Floats, rng: Generator) -> float:
    a, b = shapes(state, arm)
    return rng.beta(a, b)


@inline_kernel
def _raced(race: Race | None, offer: Offer, rng: Generator) -> int:
    """The winner's slot, if there is a race and every arm is in it."""
    if race is None:
        return NO_SLOT
    if race.counts[ROUNDS] and len(offer.arms) == len(race.hazard) and offer.asked == NO_SLOT:
        arm = winner(race, rng)
        if offer.arms[arm] == arm:
            return arm
        for slot in range(len(offer.arms)):
            if offer.arms[slot] == arm:
                return slot
    return NO_SLOT


@inline_kernel
def _renew(race: Race | None, state: State, arm: int) -> None:
    if race is not None:
        race.counts[ROUNDS] += 1
        moves = race.counts[ROUNDS] >= race.counts[NEXT_MOVE]
        for each in range(0 if moves else arm, len(race.hazard) if moves else arm + 1):
            a, b = shapes(state, each)
            reshape(race, each, a, b)
        if moves:
            move_bar(race)


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    slot = _raced(state.scratch_race, offer, rng)
    if slot != NO_SLOT:
        return slot, np.nan
    return highest_draw(drawn_mean, state, offer, rng)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    share = (feedback.reward - state.lowest) / state.span
    state.ups[feedback.arm] += share
    state.downs[feedback.arm] += 1 - share
    state.between[feedback.arm] += share * (1 - share)
    _renew(state.scratch_race, state, feedback.arm)


@inline_kernel
def drawn_pay(state: State, arm: int, x: Floats, rng: Generator, revenue: Floats) -> float:
    return paid(drawn_mean(state, arm, x, rng), revenue)


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_paying(drawn_pay, state, offer, rng)[0], np.nan


POLICY = Algorithm(start, choose, update, sees="arm", priced=Priced(choose_priced, "mean"))
