"""A learner with its settings, and one run of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from replay.arrays import Integers
from replay.log.batch import Batch
from replay.log.components import Components
from replay.log.problem import Problem
from replay.policies.contract import NO_SLOT
from replay.policies.loop import Backlog, Played, Rounds


@dataclass(frozen=True)
class Schedule:
    """When a learner hears of outcomes: `delay` rounds late, and `batch_size` at a time."""

    batch_size: int = 1
    delay: int = 0


AT_ONCE = Schedule()


class Learner(ABC):
    name: str  # the spec as given
    settings: dict[str, Any]  # defaults included
    sees_context: bool
    built_in = False  # whether its spec alone makes it again

    @abstractmethod
    def start(self, problem: Problem, horizon: int) -> Any:
        """A fresh state. Raises InputError if the learner cannot take the problem."""

    @abstractmethod
    def play(
        self, run: "Run", rounds: Rounds, played: Played, complete: bool, same_offer: bool
    ) -> tuple[int, int]:
        """Call `loop.play` on the run's state."""

    def components_of(self, problem: Problem) -> Components | None:
        """What it sees in place of the context, if not the whole of it."""
        return None

    def teach(self, run: "Run", rows: Batch) -> None:
        """Learn from each row's logged arm. Offered that arm alone, a learner has to take it."""
        run.play(logged_rounds(rows.offering(rows.arm)))


class Run:
    """One history of a learner, from knowing nothing to `horizon` kept rounds."""

    def __init__(
        self,
        learner: Learner,
        problem: Problem,
        horizon: int,
        rng: np.random.Generator,
        schedule: Schedule = AT_ONCE,
        number: int = 1,
    ) -> None:
        self.learner, self.problem, self.horizon = learner, problem, int(horizon)
        self.rng, self.number = rng, number
        self.state = learner.start(problem, self.horizon)
        ring = min(schedule.batch_size + schedule.delay, self.horizon)
        width = len(learner.components_of(problem) or problem.context_names) * learner.sees_context
        self.backlog = Backlog(
            int(schedule.batch_size),
            int(schedule.delay),
            np.zeros(2, np.int64),
            np.zeros((ring, width), np.float32),
            np.zeros(ring, np.int32),
            np.zeros(ring, np.int16),
            np.zeros(ring),
            np.zeros((ring, len(problem.pricing.loading) if problem.pricing else 0), np.float32),
            np.zeros((ring, len(problem.candidate_names)), np.float32),
        )

    @property
    def kept(self) -> int:
        return int(self.backlog.counts[0])

    def place(self, rounds: Rounds, i: int) -> str:
        """Where the run is, to begin an error message."""
        seed = getattr(self.rng.bit_generator.seed_seq, "entropy", None)
        where = f"seed {seed}, run {self.number}, row {rounds.row[i] + 1}"
        return f"Policy '{self.learner.name}', {where}"

    def play(
        self, rounds: Rounds, complete: bool = False, asked: Integers | int = NO_SLOT
    ) -> Played:
        """Go on with more rounds. `slot` and `probability` end where the horizon was reached.

        `complete` works out the choice in every round, also in those that are not kept. Where
        a slot is `asked` about, any other choice may come back as NO_SLOT, which is far quicker.
        """
        size = len(rounds.known)
        played = Played(np.empty(size, np.int64), np.full(size, asked, np.int32), np.empty(size))
        varies = rounds.candidates.shape[1] or rounds.prices.shape[1]
        same_offer = not (complete or self.learner.sees_context or varies)
        read, kept = self.learner.play(self, rounds, played, complete, same_offer)
        return Played(played.kept[:kept], played.slot[:read], played.probability[:read])


def logged_rounds(batch: Batch) -> Rounds:
    """Rounds in which only the logged arm's outcome is known."""
    return Rounds(
        batch.row,
        batch.context,
        batch.candidates,
        batch.slot,
        batch.outcome.reshape(-1, 1),
        batch.reward.reshape(-1, 1),
        batch.prices,
        batch.candidate_features,
    )
