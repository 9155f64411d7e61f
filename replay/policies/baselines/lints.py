"""Thompson sampling around a ridge regression of revenue (Agrawal and Goyal 2013)."""

from math import nan
from typing import NamedTuple

from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer, Priced
from replay.policies.parts.ridge import Ridge, add_to_ridge, empty_ridge
from replay.policies.parts.rules import highest_draw, highest_paying, paid
from replay.policies.parts.sampling import Sampler, draw_theta, drawn_score, refactor, sampler_for
from replay.policies.parts.settings import NonNegative, Positive


class State(NamedTuple):
    ridge: Ridge
    sampler: Sampler


def start(
    problem: Problem, horizon: int, *, exploration: NonNegative = 0.7, ridge: Positive = 1.0
) -> State:
    regression = empty_ridge(problem, exploration, ridge)
    return State(regression, sampler_for(regression.sets, problem.features.shared))


@inline_kernel
def drawn_revenue(state: State, block: int, x: Floats, rng: Generator) -> float:
    return drawn_score(state.sampler, state.ridge.sets, block, x, rng)


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    if offer.features.shared:
        draw_theta(state.sampler, state.ridge.sets, 0, state.ridge.sets.radius[0], rng)
    return highest_draw(drawn_revenue, state, offer, rng)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    add_to_ridge(state.ridge, feedback)
    refactor(state.sampler, state.ridge.sets, feedback.block)


@inline_kernel
def drawn_pay(state: State, block: int, x: Floats, rng: Generator, revenue: Floats) -> float:
    return paid(state.ridge.origin[0] + drawn_revenue(state, block, x, rng), revenue)


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    if offer.features.shared:
        draw_theta(state.sampler, state.ridge.sets, 0, state.ridge.sets.radius[0], rng)
    return highest_paying(drawn_pay, state, offer, rng)[0], nan


POLICY = Algorithm(start, choose, update, priced=Priced(choose_priced, "mean"))
