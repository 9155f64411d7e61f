"""Rounds drawn from an environment, a chunk at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from replay.arrays import Floats, Integers
from replay.log.batch import Batch
from replay.log.prices import slot_revenue
from replay.policies.loop import EVERY_SLOT, Rounds
from replay.simulation.environment import Environment

_CELLS = 1 << 19  # probabilities held at a time
_MANY_SLOTS, _LONGER = 128, 8  # where a chunk would hold too few rounds to repay its handling


@dataclass(frozen=True, eq=False)
class Chunk:
    """Consecutive rounds. What every slot would bring is worked out only if it is asked for."""

    environment: Environment
    batch: Batch
    row: Integers
    luck: Floats  # a uniform number for each round, which settles every slot's outcome

    @cached_property
    def probabilities(self) -> Floats:
        """Outcomes by rows by slots."""
        return self.environment.probabilities(self.batch).transpose(2, 0, 1)

    @property
    def revenue(self) -> Floats:
        """Expected, rows by slots."""
        return self._by_slot[0]

    @cached_property
    def best(self) -> Floats:
        """The highest revenue of each row."""
        revenue, candidates = self.revenue, self.batch.candidates
        revenue = np.where(candidates >= 0, revenue, -np.inf) if candidates.size else revenue
        return revenue.take(self.first_cells + revenue.argmax(axis=1))  # quicker than `max`

    @cached_property
    def first_cells(self) -> Integers:
        """Where each row starts in a flat array of rows by slots."""
        return np.arange(0, self.revenue.size, self.revenue.shape[1])

    @cached_property
    def rounds(self) -> Rounds:
        batch, known = self.batch, np.full(len(self.row), EVERY_SLOT, np.int32)
        _, outcome, reward = self._by_slot
        by_slot = outcome, reward, batch.prices, batch.candidate_features
        return Rounds(self.row, batch.context, batch.candidates, known, *by_slot)

    def every(self, stride: int) -> "Chunk":
        """One round in this many."""
        if stride == 1:
            return self
        if stride not in self._thinned:
            rows = np.arange(0, len(self.row), stride)
            parts = self.batch.take(rows), self.row[rows], self.luck[rows]
            self._thinned[stride] = Chunk(self.environment, *parts)
        return self._thinned[stride]

    def showing(self, slot: Integers) -> "Chunk":
        """The same rounds, with only that slot's arm on offer."""
        arm = self.batch.offered(len(self.environment.problem.arms))[np.arange(len(slot)), slot]
        return replace(self, batch=self.batch.offering(arm))

    @cached_property
    def _thinned(self) -> dict[int, "Chunk"]:
        return {}

    @cached_property
    def _by_slot(self) -> tuple[Floats, Integers, Floats]:
        """The expected revenue, the outcome and its reward."""
        problem, batch = self.environment.problem, self.batch
        if self.environment.all_arms_alike(batch):
            return self.environment.every_arm(batch, self.luck)
        probabilities = self.probabilities
        left = np.repeat(self.luck[:, None], probabilities.shape[2], axis=1)
        outcome = np.zeros(left.shape, np.int16)
        for chance in probabilities[:-1]:
            left -= chance
            outcome += left >= 0
        if not problem.pricing:
            revenue = np.einsum("krs,k->rs", probabilities, problem.revenue)
            return revenue, outcome, problem.revenue.take(outcome)
        pays = slot_revenue(problem, batch)
        reward = np.take_along_axis(pays, outcome[:, :, None], axis=2).reshape(outcome.shape)
        return np.einsum("krs,rsk->rs", probabilities, pays), outcome, reward


def draw_chunks(
    environment: Environment, horizon: int, rng: np.random.Generator
) -> Iterator[Chunk]:
    problem = environment.problem
    slots = environment.contexts(1, rng).slots(len(problem.arms))
    cells = _CELLS * (_LONGER if slots >= _MANY_SLOTS else 1)
    size = max(cells // (slots * len(problem.outcomes) + len(problem.context_names)), 16)
    for start in range(0, horizon, size):
        row = np.arange(start, min(start + size, horizon))
        yield Chunk(environment, environment.contexts(len(row), rng), row, rng.random(len(row)))
