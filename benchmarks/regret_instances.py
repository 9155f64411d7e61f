"""Generated instances for comparing regret. The seed alone decides each one.

Seeds cycle through 1 to 4 outcomes besides the outside option. A third have rare outcomes, and half
of those with several outcomes have a costly one. Defaults were chosen on TUNING_SEEDS only.
"""

from typing import NamedTuple

import numpy as np

from replay.simulation.instance import Instance

TUNING_SEEDS = range(1000)
FRESH_SEEDS = range(1200, 1272)


class Case(NamedTuple):
    instance: Instance  # the longest arm has length 1
    horizon: int
    norm_bound: float  # |theta| rounded up, for policies that must be told one
    rare: bool
    costly: bool


def case(seed: int) -> Case:
    rng = np.random.default_rng(seed)
    outcomes, rare = 1 + seed % 4, seed % 3 == 0
    costly = outcomes > 1 and seed // 4 % 2 == 0
    dimension, count = int(rng.integers(2, 11)), int(rng.integers(10, 51))

    free = dimension - 1 if rare else dimension
    arms = _directions(rng, count, free) * rng.random((count, 1)) ** (1 / free)
    theta = _directions(rng, outcomes, free) * rng.uniform(1, 2 if rare else 4, (outcomes, 1))
    if rare:  # a constant feature puts each outcome's odds at the centre between 0.4% and 3%
        arms = np.column_stack([np.ones(count), arms])
        theta = np.column_stack([rng.uniform(np.log(0.004), np.log(0.03), outcomes), theta])
    longest = np.linalg.norm(arms, axis=1).max()
    arms, theta = arms / longest, theta * longest

    revenue = np.append(1.0, rng.uniform(0.1, 3, outcomes - 1))
    if costly:
        revenue[-1] = -rng.uniform(0.5, 3)
    horizon = 1000 * int(rng.integers(2, 11))
    norm_bound = float(np.ceil(np.linalg.norm(theta)))
    return Case(Instance(arms, theta, revenue), horizon, norm_bound, rare, costly)


def _directions(rng: np.random.Generator, count: int, dimension: int) -> np.ndarray:
    draws = rng.normal(size=(count, dimension))
    return draws / np.linalg.norm(draws, axis=1, keepdims=True)
