"""A row's prices: what each outcome would pay in each slot, less the slot's cost.

That is `Problem.revenue` plus a *departure*, which is 0 in a log without prices.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy.special import fdtrc

from replay.arrays import Floats
from replay.log.batch import Batch
from replay.log.problem import Pricing, Problem

_FALSE_ALARMS = 1e-4  # that arms pay differently for an outcome


def departures(pricing: Pricing, batch: Batch) -> Floats:
    """Rows by slots by outcomes."""
    total = (pricing.by_arm + pricing.learned)[batch.offered(len(pricing.by_arm))]
    if batch.prices.size:
        total += batch.prices @ pricing.loading
    return total


def slot_revenue(problem: Problem, batch: Batch) -> Floats:
    """Rows by slots by outcomes."""
    if problem.pricing:
        return problem.revenue + departures(problem.pricing, batch)
    shape = *batch.offered(len(problem.arms)).shape, len(problem.revenue)
    return np.broadcast_to(problem.revenue, shape)


def expected_pay(problem: Problem, batch: Batch, chances: Floats) -> Floats:
    """Rows by slots, from the chances of each outcome in each."""
    if problem.pricing:
        return np.einsum("rsk,rsk->rs", chances, slot_revenue(problem, batch))
    return np.einsum("rsk,k->rs", chances, problem.revenue)


def typical_rewards(problem: Problem, batch: Batch) -> Floats:
    """What each row would have earned without its departure."""
    if not (pricing := problem.pricing):
        return batch.reward
    usual = problem.revenue[batch.outcome]
    if pricing.settled:
        return usual
    shown = batch.offering(batch.arm)
    reward = batch.reward - departures(pricing, shown)[np.arange(len(batch)), 0, batch.outcome]
    rounding = 1e-6 * (np.abs(shown.prices).sum(axis=(1, 2)) + np.abs(batch.reward) + np.abs(usual))
    return np.where(np.abs(reward - usual) <= rounding, usual, reward)


def pooling(problem: Problem, batches: Iterable[Batch]) -> Floats:
    """`Pricing.pooling`, by an analysis of variance of each outcome's rewards among the arms."""
    found = np.full(len(problem.outcomes), np.inf)
    totals: Floats = reduce(np.add, (_moments(problem, batch) for batch in batches))
    for outcome, (rows, sums, squares) in enumerate(totals.transpose(2, 0, 1)):
        count, arms = rows.sum(), np.count_nonzero(rows)
        if arms < 2 or count < 2 * arms:
            continue
        explained = np.sum(sums**2 / rows.clip(1))
        between = (explained - sums.sum() ** 2 / count) / (arms - 1)
        within = max(squares.sum() - explained, 0) / (count - arms)
        rounding = 1e-12 * (problem.revenue[outcome] ** 2 + squares.sum() / count) + 1e-300
        if fdtrc(arms - 1, count - arms, max(between, 0) / (within + rounding)) < _FALSE_ALARMS:
            rows_per_arm = (count - rows @ rows / count) / (arms - 1)
            found[outcome] = max(within * rows_per_arm / (between - within), 1e-9)
    return found


def with_learned_pay(problem: Problem, batch: Batch) -> Problem:
    """With what these rows show of the arms that pay differently for one outcome."""
    if not problem.pricing or np.isinf(problem.pricing.pooling).all():
        return problem
    rows, sums, _ = _moments(problem, batch)
    learned = problem.pricing.learned + sums / (rows + problem.pricing.pooling)
    return replace(problem, pricing=replace(problem.pricing, learned=learned))


def as_known(problem: Problem) -> Problem:
    """Without what a model has learned, which a learner must find for itself."""
    pricing = problem.pricing and replace(problem.pricing, learned=0 * problem.pricing.learned)
    return replace(problem, pricing=pricing)


def _moments(problem: Problem, batch: Batch) -> Floats:
    """3 by arms by outcomes: rows, and the sums and squares of what revenue leaves unexplained."""
    shape = len(problem.arms), len(problem.outcomes)
    excess = typical_rewards(problem, batch) - problem.revenue[batch.outcome]
    cell = batch.arm * shape[1] + batch.outcome
    sums = [np.bincount(cell, each, shape[0] * shape[1]) for each in (None, excess, excess**2)]
    return np.array(sums, np.float64).reshape(3, *shape)
