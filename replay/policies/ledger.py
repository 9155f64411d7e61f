"""What a compiled learner is told of prices: each slot's revenue, in the round being played."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from replay.arrays import Flags, Floats, Integers
from replay.compiled import inline_kernel
from replay.log.problem import Problem

# What a learner predicts: the chance of each outcome; that of a success, which is any outcome that
# pays more than none; or a mean reward, which is such a chance only if there are just two amounts.
Predicts = Literal["outcomes", "success", "mean"]


class Ledger(NamedTuple):
    known: Floats  # arms by outcomes: the revenue at typical prices
    loading: Floats
    pooling: Floats
    rounds: Floats  # arms by outcomes. With `excess`, it learns the arms that pay differently
    excess: Floats
    counts: Floats  # of each outcome, from half a round each
    success: Flags  # per outcome; empty for a learner that predicts every outcome


def ledger_for(problem: Problem, predicts: Predicts) -> Ledger | None:
    """None if prices are of no use to the learner."""
    if not (pricing := problem.pricing):
        return None
    revenue, success = problem.revenue, np.zeros(0, bool)
    if predicts != "outcomes":
        success = revenue > revenue[0] if revenue.max() > revenue[0] else revenue == revenue[0]
    if predicts == "mean":
        amounts = np.unique(np.vstack([revenue, pricing.loading]), axis=1).shape[1]
        if amounts > 2 or success.all() or not pricing.settled:
            return None
    return Ledger(
        revenue + pricing.by_arm,
        pricing.loading,
        pricing.pooling,
        np.zeros(pricing.by_arm.shape),
        np.zeros(pricing.by_arm.shape),
        np.full(len(revenue), 0.5),
        success,
    )


def blank_revenue(ledger: Ledger | None) -> Floats | None:
    """Room for `Offer.revenue`."""
    if ledger is None:
        return None
    return np.zeros((len(ledger.known), 2 if len(ledger.success) else len(ledger.counts)))


def as_taught(problem: Problem, ledger: Ledger | None) -> Problem:
    """A learner that predicts a success is taught a reward of 1 for one, and otherwise 0."""
    if ledger is None or not len(ledger.success):
        return problem
    return replace(problem, revenue=1.0 * ledger.success, reward_range=(0.0, 1.0))


@inline_kernel
def fill_revenue(
    ledger: Ledger | None, arms: Integers, prices: Floats, i: int, revenue: Any
) -> None:
    """`Offer.revenue` for row i of `prices`."""
    if ledger is None:
        return
    binary = len(ledger.success) > 0
    failures, successes = 1e-300, 1e-300
    for k in range(len(ledger.success)):
        failures += ledger.counts[k] * (not ledger.success[k])
        successes += ledger.counts[k] * ledger.success[k]
    for slot in range(len(arms)):
        arm = arms[slot]
        revenue[slot, 0] = revenue[slot, 1] = 0.0
        for k in range(len(ledger.counts)):
            pay = ledger.known[arm, k]
            if ledger.excess[arm, k]:
                pay += ledger.excess[arm, k] / (ledger.rounds[arm, k] + ledger.pooling[k])
            for j in range(prices.shape[2]):
                pay += prices[i, min(slot, prices.shape[1] - 1), j] * ledger.loading[j, k]
            if not binary:
                revenue[slot, k] = pay
            elif ledger.success[k]:
                revenue[slot, 1] += pay * ledger.counts[k] / successes
            else:
                revenue[slot, 0] += pay * ledger.counts[k] / failures


@inline_kernel
def entered(ledger: Ledger | None, arm: int, outcome: int, reward: float, prices: Floats) -> float:
    """Take in a round, and return the reward to teach."""
    if ledger is None:
        return reward
    excess = reward - ledger.known[arm, outcome]
    for j in range(len(prices)):
        excess -= prices[j] * ledger.loading[j, outcome]
    ledger.counts[outcome] += 1
    if ledger.pooling[outcome] < np.inf:
        ledger.rounds[arm, outcome] += 1
        ledger.excess[arm, outcome] += excess
    return 1.0 * ledger.success[outcome] if len(ledger.success) else reward
