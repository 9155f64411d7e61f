"""Optimism that knows the horizon, on a posterior whose prior is learned and shared among arms.

Play the highest  revenue + exploration sqrt(2 variance ln(1 + REACH left variance / noise)).
`revenue` and `variance` are the posterior's, for the arm's expected revenue, and `noise` is the
variance of one round's revenue. So noise / variance is how many rounds the estimate is worth, and
an arm loses its bonus as that outgrows the rounds `left`, in which knowing more could pay.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.features import x_varies
from replay.log.problem import Problem
from replay.policies.contract import Algorithm, Feedback, Offer, Priced
from replay.policies.multinomial.hierarchy import SEEN, Hierarchy, add_to_hierarchy, empty_hierarchy
from replay.policies.multinomial.packed import fill_products, pack, packed_forms, pair
from replay.policies.parts.rules import highest, highest_paying
from replay.policies.parts.settings import NonNegative
from replay.policies.parts.softmax import fill_logits, fill_revenue_gradient, softmax
from replay.simd import dot

REACH = 0.03
BEND = 2.5  # the logistic curve is about exponential beyond this logit, and flatter within
# Logits are correlated through outcome 0. Where it is this common, the bonus leaves that out.
NEARLY_INDEPENDENT = 0.6


class State(NamedTuple):
    model: Hierarchy
    forms: Floats  # its covariances, packed
    revenue: Floats
    horizon: int
    exploration: float
    scratch_p: Floats
    scratch_variances: Floats
    scratch_products: Floats


class Outlook(NamedTuple):
    """All that a choice depends on."""

    mean: Floats
    forms: Floats
    revenue: Floats
    reach: float  # REACH times the rounds left
    exploration: float
    shared: bool  # so that each arm has an x of its own
    scratch_p: Floats
    scratch_variances: Floats
    scratch_products: Floats


def start(problem: Problem, horizon: int, *, exploration: NonNegative = 1.0) -> State:
    model, revenue = empty_hierarchy(problem, horizon), problem.revenue.astype(float)
    forms = packed_forms(model.prior.variance, problem.features.blocks, problem.features.dimension)
    scratch = *np.zeros((2, len(revenue) - 1)), np.zeros(forms.shape[2])
    return State(model, forms, revenue, horizon, exploration, *scratch)


@inline_kernel
def moderated(logit: float, variance: float) -> float:
    """About the logit of the mean probability, for a logit that is Gaussian.

    A rare outcome's mean chance is exp(variance / 2) times its chance at the mean logit. Leaving
    that out would write off an arm after an unlucky start.
    """
    size = max(abs(logit), BEND)
    return logit * size / (size + variance / 2)


@inline_kernel
def hopeful_revenue(outlook: Outlook, block: int, x: Floats, rng: Generator) -> float:
    return hopeful_pay(outlook, block, x, rng, outlook.revenue)


@inline_kernel
def hopeful_pay(outlook: Outlook, block: int, x: Floats, rng: Generator, revenue: Floats) -> float:
    gradient, products = outlook.scratch_p, outlook.scratch_products
    forms, variances = outlook.forms[block], outlook.scratch_variances
    if outlook.shared:
        fill_products(x, products)
    fill_logits(outlook.mean[block], x, gradient)
    for k in range(len(gradient)):
        variances[k] = dot(products, forms[pair(k, k)])
        gradient[k] = moderated(gradient[k], variances[k])
    independent = softmax(gradient, gradient) >= NEARLY_INDEPENDENT
    expected = fill_revenue_gradient(revenue, gradient, gradient)
    variance, noise = 0.0, 0.0
    for k in range(len(gradient)):
        noise += gradient[k] * (revenue[k + 1] - revenue[0])
        variance += gradient[k] * gradient[k] * variances[k]
        for j in range(0 if independent else k):
            variance += 2 * gradient[k] * gradient[j] * dot(products, forms[pair(k, j)])
    if variance <= 0 or noise <= 0:
        return expected
    worth = np.log(1 + outlook.reach * variance / noise)
    return expected + outlook.exploration * np.sqrt(2 * variance * worth)


@inline_kernel
def _outlook(state: State, offer: Offer) -> Outlook:
    left = max(state.horizon - state.model.counts[SEEN] - 1, 0)
    if not x_varies(offer.features):
        fill_products(offer.z, state.scratch_products)
    return Outlook(
        state.model.belief.mean,
        state.forms,
        state.revenue,
        REACH * left,
        state.exploration,
        x_varies(offer.features),
        state.scratch_p,
        state.scratch_variances,
        state.scratch_products,
    )


@inline_kernel
def choose(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest(hopeful_revenue, _outlook(state, offer), offer, rng)


@inline_kernel
def update(state: State, feedback: Feedback) -> None:
    first, last = feedback.block, feedback.block + 1
    if add_to_hierarchy(state.model, feedback.block, feedback.x, feedback.outcome):
        first, last = 0, len(state.forms)
    for block in range(first, last):
        pack(state.model.belief.covariance[block], len(feedback.x), state.forms[block])


@inline_kernel
def choose_priced(state: State, offer: Offer, rng: Generator) -> tuple[int, float]:
    return highest_paying(hopeful_pay, _outlook(state, offer), offer, rng)


POLICY = Algorithm(start, choose, update, priced=Priced(choose_priced))
