"""Ridge regression of revenue on features, with an optimistic bonus (Li et al. 2010)."""

from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Offer, Priced
from replay.policies.parts.ellipsoids import at_best, at_centre, best_is_below
from replay.policies.parts.ridge import Ridge, add_to_ridge, empty_ridge
from replay.policies.parts.rules import highest, highest_paying, paid
from replay.policies.parts.settings import NonNegative, Positive


def start(
    problem: Problem, horizon: int, *, exploration: NonNegative = 2.0, ridge: Positive = 1.0
) -> Ridge:
    return empty_ridge(problem, exploration, ridge)


@inline_kernel
def choose(state: Ridge, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest(at_best, state.sets, offer, rng, at_centre, best_is_below)


@inline_kernel
def paid_at_best(state: Ridge, block: int, x: Floats, rng: Generator, revenue: Floats) -> float:
    return paid(state.origin[0] + at_best(state.sets, block, x, rng), revenue)


@inline_kernel
def choose_priced(state: Ridge, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_paying(paid_at_best, state, offer, rng)


POLICY = Algorithm(start, choose, add_to_ridge, priced=Priced(choose_priced, "mean"))
