"""Logs whose truth is known: generated ones like production's, and labelled sets made bandit."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import softmax

NUMBERS, LEVELS, TRAITS = 6, 6, 6
EXPLORATION = 0.1
FRESH_ROWS = 5_000
REVENUES = {2: [0.0, 1.0], 4: [0.0, 1.0, 4.0, -2.0]}
# Rows, arms, the typical chance of a click, and outcomes.
SHAPES = [
    *[(20_000, 4, 0.05, 2), (20_000, 8, 0.1, 2), (20_000, 6, 0.1, 4), (20_000, 16, 0.1, 2)],
    *[(20_000, 4, 0.02, 2), (20_000, 10, 0.2, 2), (50_000, 8, 0.02, 2), (50_000, 16, 0.05, 4)],
    *[(50_000, 30, 0.1, 2), (50_000, 4, 0.005, 2), (100_000, 10, 0.05, 2), (100_000, 100, 0.1, 2)],
    *[(100_000, 20, 0.02, 2), (100_000, 8, 0.05, 4), (200_000, 50, 0.05, 2)],
    *[(200_000, 12, 0.01, 2), (400_000, 16, 0.05, 2), (400_000, 16, 0.05, 4)],
    *[(400_000, 8, 0.005, 2), (1_000_000, 10, 0.01, 2)],
]


class Recipe(NamedTuple):
    rows: int
    arms: int
    clicks: float
    outcomes: int
    linear: bool
    logger: str
    seed: int


def recipes(first_seed):
    """Every pairing of linear or not with a logger, in turn."""
    turns = zip(SHAPES, cycle([False, True]), cycle(["uniform", "greedy", "softmax"]))
    return [
        Recipe(*shape, linear, logger, seed)
        for seed, (shape, linear, logger) in enumerate(turns, first_seed)
    ]


@dataclass(frozen=True)
class Trial:
    """A log, and fresh rows on which the revenue of every arm is known."""

    name: str
    context: pl.DataFrame
    arm: np.ndarray
    outcome: np.ndarray
    propensity: np.ndarray
    revenue: np.ndarray  # per outcome
    logger: Callable  # from `matrix(context)` to each arm's chance
    fresh: pl.DataFrame
    truth: np.ndarray  # fresh rows by arms

    @property
    def arms(self):
        return self.truth.shape[1]

    @property
    def reward(self):
        return self.revenue[self.outcome]

    def unwon(self, chosen):
        """The share of the gain from the logger to the best policy that these choices leave."""
        best, logged = self.truth.max(axis=1), (self.truth * self.logger(matrix(self.fresh))).sum(1)
        return float(
            np.mean(best - self.truth[np.arange(len(best)), chosen]) / np.mean(best - logged)
        )


def matrix(context):
    """With a column for each level of the category."""
    if "segment" not in context.columns:
        return context.to_numpy()
    levels = context["segment"].to_physical().to_numpy()
    return np.hstack([context.drop("segment").to_numpy(), np.eye(LEVELS)[levels]])


def generated(recipe):
    """Logits are linear in the context, or else mostly in steps, bumps and products of it.

    The greedy and softmax loggers follow a stale linear model.
    """
    rng, arms, others = np.random.default_rng(recipe.seed), recipe.arms, recipe.outcomes - 1
    width, segments = NUMBERS + LEVELS, pl.Enum([f"s{level}" for level in range(LEVELS)])

    def effects(count, spread):
        """On the click, and on later outcomes partly alike; common to arms, and their own."""
        drawn = rng.normal(size=(count, arms, others)) + 0.7 * rng.normal(size=(count, 1, others))
        drawn[..., 1:] = 0.6 * drawn[..., :1] * [1, -1][: others - 1] + 0.6 * drawn[..., 1:]
        return spread * drawn

    sizes = np.append(rng.dirichlet(np.ones(NUMBERS)) ** 0.5, np.full(LEVELS, 0.5))
    slopes = effects(width, 0.5 if recipe.linear else 0.3) * sizes[:, None, None]
    bends = effects(TRAITS, 0.0 if recipe.linear else 0.5 / TRAITS**0.5)
    levels = np.log(recipe.clicks * np.array([1, 0.2, 0.3])[:others]) + effects(1, 0.2)[0]
    pairs = np.array([rng.choice(NUMBERS, 2, replace=False) for _ in range(TRAITS)]).T
    places = rng.normal(0, 0.5, TRAITS)
    stale = slopes[..., 0] + rng.normal(0, 1.5 * slopes[..., 0].std(), (width, arms))

    def chances(x, arm):
        u, v = x[:, pairs[0]] - places, x[:, pairs[1]]
        traits = [
            *(np.sign(u[:, 0]), 2.3 * ((u[:, 1] > 0) & (v[:, 1] > 0)) - 0.6),
            *(1.6 * np.abs(u[:, 2]) - 1.4, 1.4 * np.sin(2 * u[:, 3])),
            *(2 * np.tanh(u[:, 4]) * np.tanh(v[:, 4]), 3 * np.exp(-(u[:, 5] ** 2)) - 1.6),
        ]
        logits = levels[arm]
        for column, effect in zip([*x.T, *traits], [*slopes, *bends], strict=True):
            logits = logits + column[:, None] * effect[arm]
        return softmax(np.insert(logits, 0, 0, axis=1), axis=1)

    def logger(x):
        if recipe.logger == "uniform":
            return np.full((len(x), arms), 1 / arms)
        scores = x @ stale + levels[:, 0]
        if recipe.logger == "softmax":
            return softmax(1.5 * scores, axis=1)
        return EXPLORATION / arms + (1 - EXPLORATION) * np.eye(arms)[scores.argmax(axis=1)]

    def people(rows):
        numbers = pl.DataFrame(rng.normal(size=(rows, NUMBERS)), [f"x{j}" for j in range(NUMBERS)])
        segment = pl.Series(segments.categories, dtype=segments).gather(
            rng.integers(LEVELS, size=rows)
        )
        return numbers.with_columns(segment=segment)

    context, fresh = people(recipe.rows), people(FRESH_ROWS)
    x, fresh_x, revenue = matrix(context), matrix(fresh), np.array(REVENUES[recipe.outcomes])
    arm, propensity = _drawn(logger(x), rng)
    outcome, _ = _drawn(chances(x, arm), rng)
    truth = np.column_stack([chances(fresh_x, each) @ revenue for each in range(arms)])
    name = (
        f"{'linear' if recipe.linear else 'non-linear'}, {recipe.logger}, {recipe.rows:,} rows, "
        f"{arms} arms, {np.mean(outcome == 1):.1%} clicks, {recipe.outcomes} outcomes"
    )
    return Trial(name, context, arm, outcome, propensity, revenue, logger, fresh, truth)


def labelled(path):
    """From a file of numbers, with the label last. An arm is a label, and earns 1 if it is right.

    A uniform logger meets 70% of the rows once each, and the rest are the fresh ones.
    """
    rng = np.random.default_rng(0)
    table = np.loadtxt(path, str, delimiter=",", comments="@")
    table = np.char.strip(table[rng.permutation(len(table))])
    names, label = np.unique(table[:, -1], return_inverse=True)
    x, rows, arms = table[:, :-1].astype(float), int(0.7 * len(table)), len(names)
    context = pl.DataFrame((x - x.mean(axis=0)) / x.std(axis=0).clip(1e-9))

    def logger(x):
        return np.full((len(x), arms), 1 / arms)

    arm, propensity = _drawn(logger(x[:rows]), rng)
    logged = context[:rows], arm, (arm == label[:rows]).astype(int), propensity
    name = f"{path.stem}: {rows:,} rows, {arms} arms"
    return Trial(
        name, *logged, np.array(REVENUES[2]), logger, context[rows:], np.eye(arms)[label[rows:]]
    )


def _drawn(chances, rng):
    chosen = (chances.cumsum(axis=1)[:, :-1] < rng.random((len(chances), 1))).sum(axis=1)
    return chosen, chances[np.arange(len(chosen)), chosen]
