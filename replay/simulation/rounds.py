"""Rounds drawn from an environment, a chunk at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from replay.arrays import Floats
from replay.log.batch import Batch
from replay.log.prices import slot_revenue
from replay.policies.loop import EVERY_SLOT, Rounds
from replay.simulation.environment import Environment

_CELLS = 1 << 18  # probabilities held at a time


class Chunk(NamedTuple):
    """Consecutive rounds, with what every slot would bring."""

    batch: Batch
    rounds: Rounds
    probabilities: Floats  # outcomes by rows by slots
    revenue: Floats  # expected, rows by slots
    best: Floats  # the highest of each row


def draw_chunks(
    environment: Environment, horizon: int, rng: np.random.Generator
) -> Iterator[Chunk]:
    problem = environment.problem
    slots = environment.contexts(1, rng).candidates.shape[1] or len(problem.arms)
    size = max(_CELLS // (slots * len(problem.outcomes) + len(problem.context_names)), 16)
    for start in range(0, horizon, size):
        rows = min(size, horizon - start)
        batch = environment.contexts(rows, rng)
        probabilities = environment.probabilities(batch).transpose(2, 0, 1)
        uniform = np.repeat(rng.random((rows, 1)), probabilities.shape[2], axis=1)
        outcome = np.zeros(uniform.shape, np.int16)
        for chance in probabilities[:-1]:
            uniform -= chance
            outcome += uniform >= 0
        if problem.pricing:
            pays = slot_revenue(problem, batch)
            revenue = np.einsum("krs,rsk->rs", probabilities, pays)
            reward = np.take_along_axis(pays, outcome[:, :, None], axis=2).reshape(outcome.shape)
        else:
            revenue = np.einsum("krs,k->rs", probabilities, problem.revenue)
            reward = problem.revenue.take(outcome)
        eligible = batch.candidates >= 0 if batch.candidates.shape[1] else True
        rounds = Rounds(
            np.arange(start, start + rows),
            batch.context,
            batch.candidates,
            np.full(rows, EVERY_SLOT, np.int32),
            outcome,
            reward,
            batch.prices,
            batch.candidate_features,
        )
        best = revenue.max(axis=1, where=eligible, initial=-np.inf)
        yield Chunk(batch, rounds, probabilities, revenue, best)
