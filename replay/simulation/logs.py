"""Lets a policy loose in an environment, and records what a production log would."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

import numpy as np

from replay.arrays import Floats, Integers
from replay.categorical import draw
from replay.log.batch import Batch
from replay.log.log import Log
from replay.policies.contract import NO_SLOT, Frozen
from replay.policies.frozen.uniform import Uniform
from replay.policies.learner import Run, logged_rounds
from replay.policies.loop import Rounds
from replay.policies.specs import Policy
from replay.runtime.tasks import generator
from replay.simulation.environment import Environment
from replay.simulation.rounds import Chunk, draw_chunks

VOTES = 32
_GROWTH = 50  # a polled learner learns whenever its history has grown by one part in this many


def logged_batches(
    environment: Environment, policy: Policy, rows: int, seed: int
) -> Iterator[Batch]:
    """A log of `rows` rows, each with the very probability that its arm was drawn with.

    A frozen policy must have been prepared. A learner learns as it goes.
    """
    rng = generator(seed, "logged choices")
    logger = (
        policy
        if isinstance(policy, Frozen)
        else _Logger(Run(policy, environment.problem, rows, rng))
    )
    for chunk in draw_chunks(environment, rows, generator(seed, "logged rounds")):
        if isinstance(logger, Frozen):
            slot, propensity = _drawn(logger.distribution(environment.problem, chunk.batch), rng)
        else:
            slot, propensity = logger.choose(chunk)
        shown = chunk.showing(slot)
        yield replace(
            chunk.batch,
            row=chunk.row,
            arm=shown.batch.arm,
            outcome=shown.rounds.outcome[:, 0],
            reward=shown.rounds.reward[:, 0],
            propensity=propensity,
            weight=np.ones(len(slot)),
        )


def generated_log(
    environment: Environment, rows: int, seed: int, policy: Policy | None = None
) -> Log:
    """The same in memory, by default under uniform choice."""
    batches = list(logged_batches(environment, policy or Uniform(), rows, seed))
    stored, encoding = Batch.concatenate(batches), environment.encoding
    return Log(environment.problem, stored, source="a generated log", encoding=encoding)


def prepared_in(environment: Environment, policy: Policy, seed: int) -> Policy:
    """A frozen policy is prepared on a log, so one is generated that shows each arm a few times."""
    if not isinstance(policy, Frozen) or type(policy).prepared is Frozen.prepared:
        return policy
    return policy.prepared(
        generated_log(environment, 20_000 + 20 * len(environment.problem.arms), seed), seed
    )


def _drawn(chances: Floats, rng: np.random.Generator) -> tuple[Integers, Floats]:
    slot = draw(chances, rng)
    return slot, chances[np.arange(len(slot)), slot].astype(np.float64)


class _Logger:
    """A learner that states its own probabilities if it can, and is polled if it cannot.

    Polling asks it VOTES times about each row, spreads one more vote evenly so that every arm
    stays possible, and draws the arm from the votes' shares. That share is then exact.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.polled = run, False

    def choose(self, chunk: Chunk) -> tuple[Integers, Floats]:
        if not self.polled:
            before = deepcopy(self.run)
            played = self.run.play(chunk.rounds)
            if not np.isnan(played.probability).any():
                return played.slot, played.probability
            self.run, self.polled = before, True
        offered = chunk.batch.offered(len(self.run.problem.arms))
        parts, start = [], 0
        while start < len(offered):
            block = slice(start, start + self.run.kept // _GROWTH + 1)
            rounds = chunk.rounds.take(block)
            parts.append(self._poll(rounds, chunk.batch.take(block), offered[block]))
            start = block.stop
        slots, propensities = zip(*parts, strict=True)
        return np.concatenate(slots), np.concatenate(propensities)

    def _poll(self, rounds: Rounds, batch: Batch, offered: Integers) -> tuple[Integers, Floats]:
        rows, eligible = np.arange(len(offered)), offered >= 0
        votes = eligible / eligible.sum(axis=1, keepdims=True)
        asking = rounds._replace(known=np.full(len(rows), NO_SLOT, np.int32))
        for _ in range(VOTES):
            votes[rows, self.run.play(asking, complete=True).slot] += 1
        slot, propensity = _drawn(votes / (VOTES + 1), self.run.rng)
        # Offered the drawn arm alone, the learner has to take it, and so learns from it.
        outcome, reward = rounds.outcome[rows, slot], rounds.reward[rows, slot]
        shown = replace(batch, row=rounds.row, outcome=outcome, reward=reward)
        self.run.play(logged_rounds(shown.offering(offered[rows, slot])))
        return slot, propensity
