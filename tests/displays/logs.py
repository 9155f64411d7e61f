"""Generated logs of displays."""

from itertools import permutations

import numpy as np
import polars as pl

from replay.experiments.calibration.known_displays import KnownDisplays
from replay.policies.ranking.laws import Certain, exploring
from replay.simulation.displays import Readers

ROLES = {"action": "arm", "outcome": "click", "display": "page", "position": "position"}
BEST = "ranking:arms=0|1|2"


def cascade(displays=20_000, seed=0, **more):
    """Random rankings of 3 from 8, read as far as the first click. The best three earn 0.219."""
    clicks = [0.45, 0.24, 0.18, 0.12, 0.09, 0.06, 0.06, 0.03]
    rng = np.random.default_rng(seed)
    return KnownDisplays.drawn(rng, displays, clicks, Readers(np.ones((3, 8)), 1.0), **more)


def three_slots(displays=10_000, seed=0, **more):
    """The best three of 6, or a random ranking 30% of the time. The best three gain 14%."""
    best = Certain(np.tile([0, 1, 2], (displays, 1)), 6)
    logger = exploring(best, np.ones((displays, 6), bool), 3, 0.3)
    readers = Readers(np.ones((3, 6)) * [[1], [0.7], [0.5]])
    clicks, rng = [0.1, 0.05, 0.04, 0.02, 0.02, 0.02], np.random.default_rng(seed)
    return KnownDisplays.drawn(rng, displays, clicks, readers, logger, **more)


def as_lists(table):
    return table.group_by("page", maintain_order=True).agg("arm", "click", "p", "marginal")


def chance_of(ranking, logits):
    """Under Plackett-Luce, the slow way: each position's, given those above."""
    left, chances = list(range(len(logits))), []
    for arm in ranking:
        chances.append(np.exp(logits[arm] - np.logaddexp.reduce(np.array(logits)[left])))
        left.remove(arm)
    return np.array(chances)


def enumerated_marginals(logits, length):
    marginals = np.zeros((length, len(logits)))
    for ranking in permutations(range(len(logits)), length):
        marginals[np.arange(length), ranking] += chance_of(ranking, logits).prod()
    return marginals


def headline(result, policy):
    return result.scores.row(
        by_predicate=pl.col("headline") & (pl.col("policy") == policy), named=True
    )


def by_method(result):
    return dict(result.scores["method", "value"].rows())
