"""Looks in held-out errors for what a model linear in its features cannot say."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from replay.diagnostics.heldout import HeldOut, commonest
from replay.log.problem import Problem

MOST_COLUMNS = 40
MOST_ARMS = 20


class Missed(NamedTuple):
    first: str
    second: str
    outcome: str
    surprise: float  # the chance of any product looking as strong, were the model right


def strongest_product(problem: Problem, held: HeldOut) -> Missed | None:
    """Score tests of each square and product of two context columns.

    Each is tested over all arms, and arm by arm, as an effect that favours one arm at another's
    expense cancels in the total.
    """
    batch = held.batch
    variance = batch.context.var(axis=0)
    columns = np.argsort(-variance, kind="stable")[: min(MOST_COLUMNS, np.count_nonzero(variance))]
    if not len(columns):
        return None
    context = batch.context[:, columns].astype(np.float64)
    context = ((context - context.mean(axis=0)) / context.std(axis=0)).clip(-3, 3)
    arms, place = commonest(batch.arm, MOST_ARMS)
    error = batch.weight[:, None] * (held.seen - held.predicted)
    modelled = batch.weight[:, None] ** 2 * held.predicted * (1 - held.predicted)

    sums = np.zeros((3, len(arms) + 1, len(problem.outcomes) - 1, len(columns), len(columns)))
    for group in range(len(arms) + 1):
        rows = np.flatnonzero(place == group)
        plain = context[rows]
        squared = plain**2
        for k in range(1, len(problem.outcomes)):
            terms = (
                (plain, error[rows, k]),
                (squared, error[rows, k] ** 2),
                (squared, modelled[rows, k]),
            )
            for i, (values, weight) in enumerate(terms):
                sums[i, group, k - 1] = (values.T * weight) @ values

    effect = held.design_effect

    def squared_z(score: np.ndarray, observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
        # With rare outcomes either variance alone is too small in one of the tails.
        return score**2 / effect / np.maximum(observed, expected).clip(1e-300)

    pooled = chdtrc(1, squared_z(*sums.sum(axis=1)))
    by_arm = chdtrc(place.max() + 1, squared_z(*sums).sum(axis=0))
    chance = np.minimum(pooled, by_arm)
    k, i, j = np.unravel_index(chance.argmin(), chance.shape)
    tests = len(chance) * len(columns) * (len(columns) + 1)
    first, second = (problem.context_names[columns[each]] for each in (i, j))
    return Missed(first, second, problem.outcomes[k + 1], min(float(chance.min()) * tests, 1.0))
