"""Optimism that knows the horizon, on a posterior whose prior is learned and shared among arms.

Play the highest revenue + z sqrt(variance), where z^2 = 2 c^2 ln(1 + REACH left variance / noise).
`revenue` and `variance` are the posterior's, for the arm's expected revenue, and `noise` is the
variance of one round's revenue. So noise / variance is how many rounds the estimate is worth, and
an arm loses its bonus as that outgrows the rounds `left`, in which knowing more could pay.

A rare outcome's chance is convex in its logit, so an arm that has had little luck in few rounds
may be far better than that bonus allows. With a block for each arm, the bonus grows to match.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer, Priced
from replay.policies.multinomial.hierarchy import SEEN, Hierarchy, add_to_hierarchy, empty_hierarchy
from replay.policies.parts.rules import highest_paying
from replay.policies.parts.screen import (
    Screen,
    bracket,
    form_of,
    groups_for,
    highest_screened,
    logit_of,
    outdate,
    screen_for,
    to_chances,
)
from replay.policies.parts.settings import NonNegative
from replay.policies.parts.softmax import fill_logits, fill_revenue_gradient, softmax
from replay.runtime.lanes import get, larger, log, put, sqrt, step
from replay.simd import block_form

REACH = 0.03
# c, and the weight of convexity. A round teaches shared weights about every arm, so is worth more.
FOR_OWN_WEIGHTS, FOR_SHARED_WEIGHTS = (0.6, 1.0), (1.0, 0.0)
BEND = 2.5  # the logistic curve is about exponential beyond this logit, and flatter within
# Logits are correlated through outcome 0. Where it is this common, the bonus leaves that out.
NEARLY_INDEPENDENT = 0.6


class State(NamedTuple):
    model: Hierarchy
    scratch_screen: Screen
    revenue: Floats
    horizon: int
    exploration: float
    scratch_p: Floats
    scratch_variances: Floats


class Outlook(NamedTuple):
    """All that a choice depends on."""

    mean: Floats
    covariance: Floats
    revenue: Floats
    reach: float  # REACH times the rounds left
    exploration: float  # c
    convexity: float
    scratch_p: Floats
    scratch_variances: Floats


def start(problem: Problem, horizon: int, *, exploration: NonNegative = 1.0) -> State:
    model, revenue = empty_hierarchy(problem, horizon), problem.revenue.astype(float)
    screen = screen_for(problem, len(revenue) - 1, len(revenue) - 1)
    return State(model, screen, revenue, horizon, exploration, *np.zeros((2, len(revenue) - 1)))


@inline_kernel
def moderated(logit: float, variance: float) -> float:
    """About the logit of the mean probability, for a logit that is Gaussian.

    A rare outcome's mean chance is exp(variance / 2) times its chance at the mean logit. Leaving
    that out would write off an arm after an unlucky start, as would counting it for a costly one.
    """
    size = max(abs(logit), BEND)
    return logit * size / (size + variance / 2)


@inline_kernel
def hopeful_revenue(outlook: Outlook, block: int, x: Floats, rng: Generator) -> float:
    return hopeful_pay(outlook, block, x, rng, outlook.revenue)


@inline_kernel
def hopeful_pay(outlook: Outlook, block: int, x: Floats, rng: Generator, revenue: Floats) -> float:
    gradient, variances = outlook.scratch_p, outlook.scratch_variances
    covariance = outlook.covariance[block]
    size, d = len(covariance), len(x)
    fill_logits(outlook.mean[block], x, gradient)
    for k in range(len(gradient)):
        variances[k] = block_form(covariance, x, (k * size + k) * d)
        gradient[k] = moderated(gradient[k], variances[k] * (revenue[k + 1] >= revenue[0]))
    independent = softmax(gradient, gradient) >= NEARLY_INDEPENDENT
    expected = fill_revenue_gradient(revenue, gradient, gradient)
    apart, variance, noise, upside = 0.0, 0.0, 0.0, 0.0
    for k in range(len(gradient)):
        noise += gradient[k] * (revenue[k + 1] - revenue[0])
        part = gradient[k] * gradient[k] * variances[k]
        apart, variance = apart + part, variance + part
        upside += part * part * variances[k] * (gradient[k] > 0)
        for j in range(0 if independent else k):
            between = block_form(covariance, x, (k * size + j) * d)
            variance += 2 * gradient[k] * gradient[j] * between
    if variance <= 0 or noise <= 0:
        return expected
    square = 2 * outlook.exploration**2 * np.log(1 + outlook.reach * variance / noise)
    growth = 1 + outlook.convexity * square * upside / max(apart * apart, 1e-300)
    return expected + np.sqrt(square * variance) * growth


@inline_kernel
def _outlook(state: State) -> Outlook:
    left = max(state.horizon - state.model.counts[SEEN] - 1, 0)
    c, convexity = FOR_OWN_WEIGHTS if len(state.model.belief.mean) > 1 else FOR_SHARED_WEIGHTS
    return Outlook(
        state.model.belief.mean,
        state.model.belief.covariance,
        state.revenue,
        REACH * left,
        c * state.exploration,
        convexity,
        state.scratch_p,
        state.scratch_variances,
    )


@inline_kernel
def _bracket(screen: Screen, group: int, reach: float, c: float, convexity: float) -> None:
    """`hopeful_pay` for a group. Where logits are correlated, its bonus is at most as if fully."""
    work, gains = screen.work, screen.gains
    for k in range(len(gains)):
        logit, variance = logit_of(screen, group, k), form_of(screen, group, k)
        size = larger(larger(logit, 0.0 - logit), BEND)
        put(work, len(gains) + k, variance)
        put(work, k, logit * size / (size + variance * (0.5 * (gains[k] >= 0))))
    outside, mean, size = to_chances(screen)
    noise = apart = together = upside = mean * 0.0
    for k in range(len(gains)):
        gap = gains[k] - mean
        gradient = get(work, k) * gap
        variance = get(work, len(gains) + k)
        part = gradient * gradient * variance
        upside = upside + part * part * variance * step(gradient, 0.0)
        noise, apart, together = noise + gradient * gains[k], apart + part, together + sqrt(part)
    sure = step(outside, NEARLY_INDEPENDENT + 1e-3 if len(gains) > 1 else 0.0)
    variance = sure * apart + (1.0 - sure) * together * together
    square = 2.0 * c * c * log(1.0 + reach * variance / larger(noise, 1e-20))
    growth = square * (upside * convexity / larger(apart * apart, 1e-36)) + 1.0
    bonus = sqrt(square * variance) * growth
    bracket(screen, group, mean, size, sure * bonus, bonus)


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    outlook, screen = _outlook(state), state.scratch_screen
    groups = groups_for(screen, offer, outlook.mean, outlook.covariance, outlook.revenue[:0])
    for group in range(groups):
        _bracket(screen, group, outlook.reach, outlook.exploration, outlook.convexity)
    return highest_screened(hopeful_revenue, outlook, screen, groups, offer, rng)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    first, last = feedback.block, feedback.block + 1
    if add_to_hierarchy(state.model, feedback.block, feedback.x, feedback.outcome):
        first, last = 0, len(state.model.belief.mean)
    outdate(state.scratch_screen, first, last)


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_paying(hopeful_pay, _outlook(state), offer, rng)


POLICY = Algorithm(start, choose, update, priced=Priced(choose_priced), multinomial=True)
