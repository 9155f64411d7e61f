"""Optimism over the weights whose logistic loss is within a slack of the least.

An arm's score is the highest x' theta over that set: a convex program, solved through its dual.
For a tilt s > 0, (level - the minimum of loss - s x' theta) / s bounds the score from above, and
equals it when that minimum lies on the set's edge.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel, kernel
from replay.errors import InputError
from replay.policies.contract import Feedback, Offer
from replay.policies.parts.blocks import identities
from replay.policies.parts.history import KeepsRows, most_distinct
from replay.policies.parts.likelihood import (
    MOST_STEPS,
    WITHOUT_HESSIAN,
    Ball,
    Loss,
    Workspace,
    ball_of,
    evaluate,
    minimise,
)
from replay.policies.parts.linalg import copy_into, invert, norm_in
from replay.policies.parts.link import logistic
from replay.policies.parts.premises import PRACTICAL_RIDGE, Premises
from replay.policies.parts.radius import Radius, radius_at
from replay.policies.parts.refit import ROUNDS, Fit, centre_prior, empty_fit, observe
from replay.policies.parts.rules import highest, highest_paying, paid
from replay.simd import add_scaled, dot, keep_small

MOST_WORK = 1e9
# On the log of the loss's rise at the tilt. The score's error goes as its square.
TOLERANCE = 1e-3
LONGEST_STRIDE = 3.0  # in the log of the tilt

# From the rounds t = 1, 2, ... of a block to the ridge (for |x| <= 1) and the slack at each.
Schedules = Callable[[Floats], tuple[Floats | float, Floats]]


class LossSets(NamedTuple):
    fit: Fit  # its estimate has the least loss within `free_radius`
    ridges: Floats  # by a block's count of rounds
    slacks: Floats
    free_radius: float
    ball: Ball
    anchor: Floats  # the least loss within the ball is here, for each block
    inverse_hessian: Floats
    least: Floats  # the loss at the anchor
    level: Floats
    scratch: Floats  # a theta and a pull

    def without_rows(self) -> "LossSets":
        raise KeepsRows

    scratch_best: Floats  # the highest score so far in this round


def loss_sets(premises: Premises, schedules: Schedules, fits_in_ball: bool) -> LossSets:
    _check_work(premises)
    ridge, slack = schedules(np.arange(1.0, premises.horizon + 2))
    ridges = np.full(len(slack), ridge * premises.ridge_unit)
    slacks = premises.exploration**2 * slack
    fit = empty_fit(premises, ridges[0])._replace(pace=premises.horizon)
    if fit.summary.size:
        raise InputError(
            "the whole history of so many arms would not fit in memory. Use 'glm-ucb'."
        )
    blocks, d = fit.estimate.shape
    return LossSets(
        fit,
        ridges,
        slacks,
        float(premises.ball_radius) if fits_in_ball else np.inf,
        ball_of(premises.ball_radius, d),
        np.zeros((blocks, d)),
        identities(blocks, d, 1 / ridges[0]),
        np.zeros(blocks),
        np.full(blocks, slacks[0]),
        np.zeros((2, d)),
        np.zeros(1),
    )


def practical_schedules(radius: Radius) -> Schedules:
    """A weak prior, and the slack at which a quadratic loss would be `radius` deviations out."""
    return lambda t: (PRACTICAL_RIDGE, radius_at(radius, t) ** 2 / 2)


def _check_work(premises: Premises) -> None:
    problem, horizon, d = premises.problem, premises.horizon, premises.d
    work = horizon * len(problem.arms) * d * (most_distinct(problem, horizon) + d + 10)
    if work > MOST_WORK:
        raise InputError(
            "it solves a program over its whole history for every arm in every round. Rounds x "
            f"arms x d x (distinct feature vectors + d + 10) is {work:.2g} here, with d = {d}, and "
            f"the limit is {MOST_WORK:.0e}. Shorten the horizon, or use 'ada-ofu-ecolog'."
        )


@inline_kernel
def _loss(sets: LossSets, block: int) -> Loss:
    fit, history = sets.fit, sets.fit.history
    ridge, size = sets.ridges[fit.tallies[block, ROUNDS]], history.size[block]
    x, counts = history.x[block], history.counts[block]
    return Loss(x, counts, size, ridge, fit.summary[block], fit.pull[block])


@inline_kernel
def highest_logit(sets: LossSets, block: int, x: Floats, rng: Generator) -> float:
    """The arm's score or, if that cannot be the round's highest, a bound that shows it."""
    theta, least, level = sets.scratch[0], sets.least[block], sets.level[block]
    spread = norm_in(sets.inverse_hessian[block], x)
    copy_into(theta, sets.anchor[block])
    score = dot(x, theta)
    if level > least and spread > 0:
        program = _Program(x, least, level, sets.scratch_best[0], sets.ball)
        tilt = np.sqrt(2 * (level - least)) / spread  # exact for a quadratic loss
        score = _solve(program, _loss(sets, block), tilt, sets.scratch, sets.fit.scratch)
    sets.scratch_best[0] = max(score, sets.scratch_best[0])
    return score


class _Program(NamedTuple):
    x: Floats
    least: float
    level: float
    to_beat: float
    ball: Ball


@kernel
def _solve(program: _Program, loss: Loss, tilt: float, scratch: Floats, work: Workspace) -> float:
    """Search the log of the tilt by secants, within a bracket. scratch[0] starts at the anchor."""
    keep_small()
    x, least, level, to_beat, ball = program
    theta, spare, length = scratch[0], scratch[1], np.sqrt(dot(x, x))
    bound = ball.radius * length
    if bound < to_beat:
        return bound
    if bound < np.inf:
        for j in range(len(x)):
            spare[j] = x[j] * ball.radius / length
        if evaluate(loss, spare, work, WITHOUT_HESSIAN) <= level:
            return bound
    tilted = Loss(loss.x, loss.counts, loss.rows, loss.ridge, loss.summary, spare)
    place, low, high, earlier, stride = np.log(tilt), -np.inf, np.inf, 0.0, 0.0
    for _ in range(MOST_STEPS):
        tilt = np.exp(place)
        copy_into(spare, loss.pull)
        add_scaled(spare, x, tilt)
        value = minimise(tilted, theta, work, ball)
        bound = min(bound, (level - value) / tilt)
        excess = np.log(max((value + tilt * dot(x, theta) - least) / (level - least), 1e-12))
        low, high = (low, place) if excess > 0 else (place, high)
        if bound < to_beat or abs(excess) < TOLERANCE or high - low < TOLERANCE:
            break
        slope = max((excess - earlier) / stride, 1e-3) if stride else 2.0
        stride = -excess / max(slope, abs(excess) / LONGEST_STRIDE)
        if not low < place + stride < high:
            stride = (low + high) / 2 - place
        place, earlier = place + stride, excess
    return bound


@inline_kernel
def choose(sets: LossSets, offer: Offer, rng: Generator) -> tuple[int, float]:
    sets.scratch_best[0] = -np.inf
    return highest(highest_logit, sets, offer, rng)


@inline_kernel
def highest_pay(sets: LossSets, block: int, x: Floats, rng: Generator, revenue: Floats) -> float:
    sets.scratch_best[0] = -np.inf  # a lower logit may pay more
    return paid(logistic(highest_logit(sets, block, x, rng)), revenue)


@inline_kernel
def choose_priced(sets: LossSets, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_paying(highest_pay, sets, offer, rng)


@kernel
def update(sets: LossSets, feedback: Feedback) -> None:
    fit, ball = sets.fit, sets.ball
    free = Ball(sets.free_radius, ball.scratch_inverse, ball.scratch)
    first, last = observe(fit, feedback)
    for block in range(first, last):
        loss, slack = _loss(sets, block), sets.slacks[fit.tallies[block, ROUNDS]]
        if fit.centred:
            centre_prior(loss, fit.pooled)
        sets.level[block] = minimise(loss, fit.estimate[block], fit.scratch, free) + slack
        sets.least[block] = minimise(loss, sets.anchor[block], fit.scratch, ball)
        invert(fit.scratch.hessian, sets.inverse_hessian[block])
