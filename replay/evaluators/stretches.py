"""Rounds drawn from a world, a stretch at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from replay.arrays import Floats
from replay.log.batch import Batch
from replay.model.world import World
from replay.policies.loop import EVERY_SLOT, Rounds

_CELLS = 1 << 18  # probabilities held at a time


class Stretch(NamedTuple):
    """Consecutive rounds, with what every slot would bring."""

    batch: Batch
    rounds: Rounds
    probabilities: Floats  # outcomes by rows by slots
    revenue: Floats  # expected, rows by slots
    best: Floats  # the highest of each row


def stretches(world: World, horizon: int, rng: np.random.Generator) -> Iterator[Stretch]:
    problem = world.problem
    slots = world.contexts(1, rng).candidates.shape[1] or len(problem.arms)
    size = max(_CELLS // (slots * len(problem.outcomes) + len(problem.context_names)), 16)
    for start in range(0, horizon, size):
        rows = min(size, horizon - start)
        batch = world.contexts(rows, rng)
        probabilities = world.probabilities(batch).transpose(2, 0, 1)
        luck = np.repeat(rng.random((rows, 1)), probabilities.shape[2], axis=1)
        outcome = np.zeros(luck.shape, np.int16)
        for chance in probabilities[:-1]:
            luck -= chance
            outcome += luck >= 0
        revenue = np.einsum("krs,k->rs", probabilities, problem.revenue)
        eligible = batch.candidates >= 0 if batch.candidates.shape[1] else True
        rounds = Rounds(
            np.arange(start, start + rows),
            batch.context,
            batch.candidates,
            np.full(rows, EVERY_SLOT, np.int32),
            outcome,
            problem.revenue.take(outcome),
        )
        best = revenue.max(axis=1, where=eligible, initial=-np.inf)
        yield Stretch(batch, rounds, probabilities, revenue, best)
