"""Forced exploration, then optimism around an online logistic estimate (Faury et al. 2022)."""

from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Offer, Priced
from replay.policies.logistic.warm_up import WarmedEcolog, add_round, paper_start, practical_start
from replay.policies.parts.assumptions import practical_radius
from replay.policies.parts.linalg import norm_in
from replay.policies.parts.link import logistic
from replay.policies.parts.premises import Premises
from replay.policies.parts.rules import highest, highest_paying, paid
from replay.policies.parts.settings import Constants, Count, FailureRate, NonNegative, Positive
from replay.simd import dot


def start(
    problem: Problem,
    horizon: int,
    *,
    constants: Constants = "practical",
    norm_bound: Positive | None = None,
    delta: FailureRate = 0.05,
    exploration: NonNegative = 1.0,
    warmup: Count | None = None,
) -> WarmedEcolog:
    premises = Premises(problem, horizon, constants, norm_bound, delta, exploration, binary=True)
    if premises.paper:
        return paper_start(premises, warmup)
    if warmup is None:  # two rounds for each weight
        warmup = min(2 * problem.features.blocks * premises.d, horizon // 10)
    return practical_start(premises, practical_radius(horizon, delta, exploration), warmup)


@inline_kernel
def score(state: WarmedEcolog, block: int, x: Floats, rng: Generator) -> float:
    sets = state.ecolog.sets
    width = norm_in(sets.inverse[block], x)
    return width if state.warming[0] else dot(sets.centre[block], x) + sets.radius[block] * width


@inline_kernel
def choose(state: WarmedEcolog, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest(score, state, offer, rng)


@inline_kernel
def priced_score(
    state: WarmedEcolog, block: int, x: Floats, rng: Generator, revenue: Floats
) -> float:
    value = score(state, block, x, rng)
    return (
        value if state.warming[0] else paid(logistic(state.ecolog.base.offset[0] + value), revenue)
    )


@inline_kernel
def choose_priced(state: WarmedEcolog, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_paying(priced_score, state, offer, rng)


POLICY = Algorithm(start, choose, add_round, priced=Priced(choose_priced, "success"))
