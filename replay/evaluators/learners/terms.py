"""What a batch of logged rows adds to a run's score, in replay and in DR-ns.

`play` gives the scored rows, their places in the batch, and how many rows the run went through.
"""

from dataclasses import replace

import numpy as np

from replay.arrays import Flags, Integers
from replay.evaluators.learners.plan import Plan
from replay.evaluators.learners.tally import Scored
from replay.log.batch import Batch
from replay.policies.contract import NO_SLOT
from replay.policies.learner import Run, logged_rounds


class Replayed:
    """The rewards of the kept rows."""

    def __init__(self, plan: Plan, batch: Batch, accepted: Flags | None) -> None:
        self.offered = len(batch)
        self.places = None if accepted is None else np.flatnonzero(accepted)
        self.batch = batch if self.places is None else batch.take(self.places)

    def play(self, run: Run) -> tuple[Scored, Integers, int]:
        before, batch = run.kept, self.batch
        kept = run.play(logged_rounds(batch)).kept
        rounds, ones = np.arange(before, run.kept), np.ones(len(kept))
        arm, outcome = batch.arm[kept], batch.outcome[kept]
        scored = Scored(batch.row[kept], rounds, batch.reward[kept], ones, ones, arm, outcome)
        places = kept if self.places is None else self.places[kept]
        return scored, places, int(places[-1]) + 1 if run.kept == run.horizon else self.offered


class DoublyRobust:
    """Every row scores the learner as it stands, whether or not it is kept (Dudik et al. 2012)."""

    def __init__(self, plan: Plan, batch: Batch, accepted: Flags | None) -> None:
        self.batch, self.model = batch, plan.reward_model
        known = batch.slot if accepted is None else np.where(accepted, batch.slot, NO_SLOT)
        self.rounds = logged_rounds(batch)._replace(known=known.astype(np.int32))

    def play(self, run: Run) -> tuple[Scored, Integers, int]:
        before = run.kept
        played = run.play(self.rounds, complete=True)
        read = np.arange(len(played.slot))
        batch = self.batch.take(slice(len(read)))
        chosen = batch.offered(len(run.problem.arms))[read, played.slot]
        # Offered the chosen arm alone, the model does not work out a thousand others.
        guess = self.model.expected_revenue(replace(batch, candidates=chosen[:, None]))[:, 0]
        importance = (played.slot == batch.slot) / batch.propensity
        score = guess + importance * (batch.reward - guess)
        rounds, mass = before + np.searchsorted(played.kept, read), importance * batch.weight
        scored = Scored(batch.row, rounds, score, batch.weight, mass, batch.arm, batch.outcome)
        return scored, read, len(read)
