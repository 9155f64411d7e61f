"""Ridge regression of revenue on features, with an optimistic bonus (Li et al. 2010)."""

from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Offer, Priced
from replay.policies.parts.ellipsoids import at_best, highest_at_best, screen_of_ellipsoids
from replay.policies.parts.ridge import Ridge, add_to_ridge, empty_ridge
from replay.policies.parts.rules import highest_paying, paid
from replay.policies.parts.settings import NonNegative, Positive


def start(
    problem: Problem, horizon: int, *, exploration: NonNegative = 2.0, ridge: Positive = 1.0
) -> Ridge:
    state = empty_ridge(problem, exploration, ridge)
    return state._replace(scratch_screen=screen_of_ellipsoids(problem))


@inline_kernel
def choose(state: Ridge, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_at_best(state.sets, state.scratch_screen, offer, rng)


@inline_kernel
def paid_at_best(state: Ridge, block: int, x: Floats, rng: Generator, revenue: Floats) -> float:
    return paid(state.origin[0] + at_best(state.sets, block, x, rng), revenue)


@inline_kernel
def choose_priced(state: Ridge, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_paying(paid_at_best, state, offer, rng)


POLICY = Algorithm(start, choose, add_to_ridge, priced=Priced(choose_priced, "mean"))
