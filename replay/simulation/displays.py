"""Generated displays, read by people who behave in one of three ways."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from replay.arrays import Floats, Integers
from replay.categorical import draw
from replay.errors import Unanswerable
from replay.log.batch import Batch
from replay.log.prices import slot_revenue
from replay.log.problem import Problem
from replay.policies.contract import Frozen
from replay.policies.frozen.uniform import Uniform
from replay.policies.ranking.laws import Law, Shuffled, above
from replay.policies.ranking.plackett_luce import PlackettLuce
from replay.policies.ranking.ranker import Ranker
from replay.runtime.tasks import generator
from replay.simulation.environment import Environment
from replay.simulation.rounds import draw_chunks

Behaviour = Literal["independent", "position-based", "cascade"]


@dataclass(frozen=True, eq=False)
class Readers:
    notice: Floats  # positions by arms: the chance of seeing that arm there, for one still reading
    stop: float = 0.0  # the chance of reading no further after the first reaction

    @staticmethod
    def of(behaviour: Behaviour, positions: int, arms: int, rng: np.random.Generator) -> "Readers":
        notice = np.ones((positions, arms))
        if behaviour == "cascade":
            return Readers(notice, 1.0)
        if behaviour == "independent":
            notice = rng.uniform(0.3, 1, notice.shape)
        return Readers(notice / (1 + 0.5 * np.arange(positions)[:, None]))

    def seen(self, arms: Integers) -> Floats:
        """`arms` is displays by positions, padded with -1."""
        return self.notice[np.arange(arms.shape[1]), arms] * (arms >= 0)

    def outcomes(self, arms: Integers, if_seen: Integers, rng: np.random.Generator) -> Integers:
        outcome = if_seen * (rng.random(arms.shape) < self.seen(arms))
        later = (outcome != 0).cumsum(axis=1) > (outcome != 0)
        return outcome * ~(later & (rng.random((len(arms), 1)) < self.stop))

    def reactions(self, arms: Integers, if_seen: Floats) -> Floats:
        """The chance of one in each position, from that for an arm that is seen."""
        chance = self.seen(arms) * if_seen
        return chance * (1 - self.stop * (1 - above(1 - chance)))


def logged_displays(
    environment: Environment, policy: Frozen, readers: Readers, displays: int, seed: int
) -> Iterator[tuple[Batch, Floats]]:
    """Rows with conditional propensities and their display as `row`; and marginal propensities."""
    rng, problem = generator(seed, "logged displays"), environment.problem
    for chunk in draw_chunks(environment, displays, generator(seed, "logged rounds")):
        law = _law(policy, problem, chunk.batch, len(readers.notice))
        ranking = law.drawn(rng)
        owner, position = shown = np.nonzero(ranking >= 0)
        arms = np.take_along_axis(chunk.batch.offered(len(problem.arms)), ranking, axis=1)
        if_seen = np.zeros(ranking.shape, np.int16)
        if_seen[shown] = draw(chunk.probabilities[:, owner, ranking[shown]].T, rng)
        outcome = readers.outcomes(arms, if_seen, rng)[shown]
        rows = replace(
            chunk.batch.take(owner),
            row=chunk.rounds.row[owner],
            arm=arms[shown],
            outcome=outcome,
            reward=slot_revenue(problem, chunk.batch)[owner, ranking[shown], outcome],
            propensity=law.conditional(ranking)[shown],
            position=position.astype(np.int16),
        )
        yield rows, law.marginal(ranking)[shown]


def _law(policy: Frozen, problem: Problem, batch: Batch, length: int) -> Law:
    """A policy for one arm draws a ranking from its probabilities, without replacement."""
    eligible = batch.offered(len(problem.arms)) >= 0
    if isinstance(policy, Ranker):
        policy.length = length
        return policy.law(problem, batch)
    if isinstance(policy, Uniform):
        return Shuffled(eligible, length)
    chances = policy.distribution(problem, batch)
    if ((chances > 0).sum(axis=1) < eligible.sum(axis=1).clip(max=length)).any():
        raise Unanswerable(f"It gives a chance to too few arms to fill {length} positions.")
    with np.errstate(divide="ignore"):
        return PlackettLuce(np.log(chances), length)
