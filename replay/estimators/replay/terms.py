"""What a batch of logged rows adds to a run's score, in replay and in DR-ns.

`play` gives the scored rows, their places in the batch, and how many rows the run went through.
"""

from dataclasses import replace

import numpy as np

from replay.arrays import Flags, Floats, Integers
from replay.estimators.replay.setup import ReplaySetup
from replay.estimators.replay.totals import Scored
from replay.log.batch import Batch
from replay.log.splitting import group_of
from replay.policies.contract import NO_SLOT
from replay.policies.learner import Run, logged_rounds

_SCORES_PER_ROW = 8  # on average, for the model's term of DR-ns


class Replayed:
    """The rewards of the kept rows."""

    def __init__(self, batch: Batch, accepted: Flags | None) -> None:
        self.offered = len(batch)
        self.places = None if accepted is None else np.flatnonzero(accepted)
        self.batch = batch if self.places is None else batch.take(self.places)

    def play(self, run: Run) -> tuple[Scored, Integers, int]:
        before, batch = run.kept, self.batch
        kept = run.play(logged_rounds(batch)).kept
        rounds, ones = np.arange(before, run.kept), np.ones(len(kept))
        arm, outcome = batch.arm[kept], batch.outcome[kept]
        scored = Scored(
            group_of(batch.unit[kept]), rounds, batch.reward[kept], ones, ones, arm, outcome
        )
        places = kept if self.places is None else self.places[kept]
        return scored, places, int(places[-1]) + 1 if run.kept == run.horizon else self.offered


class DoublyRobust:
    """Every row scores the learner as it stands, whether or not it is kept (Dudik et al. 2012).

    The model's term needs the learner's whole choice, which costs a score for each arm. It varies
    little beside the importance term, so among many arms it is taken on a sample of the rows.
    """

    def __init__(
        self, setup: ReplaySetup, batch: Batch, accepted: Flags | None, sample: Floats
    ) -> None:
        self.batch, self.model, self.sample = batch, setup.reward_model, sample
        known = batch.slot if accepted is None else np.where(accepted, batch.slot, NO_SLOT)
        self.rounds = logged_rounds(batch)._replace(known=known.astype(np.int32))
        self.asked = np.where(sample, NO_SLOT, batch.slot)

    def play(self, run: Run) -> tuple[Scored, Integers, int]:
        before = run.kept
        played = run.play(self.rounds, complete=True, asked=self.asked)
        read = np.arange(len(played.slot))
        batch, sample = self.batch.take(slice(len(read))), self.sample[: len(read)]
        importance = (played.slot == batch.slot) / batch.propensity
        guess, needed = np.zeros(len(read)), np.flatnonzero(sample + importance)
        if len(needed):
            chosen = batch.offered(len(run.problem.arms))[needed, played.slot[needed]]
            # Offered the chosen arm alone, the model does not work out a thousand others.
            alone = replace(batch.take(needed), candidates=chosen[:, None])
            guess[needed] = self.model.expected_revenue(alone)[:, 0]
        typical = self.batch.reward.mean()  # any is unbiased, and a close one adds least noise
        score = typical + sample * (guess - typical) + importance * (batch.reward - guess)
        rounds, mass = before + np.searchsorted(played.kept, read), importance * batch.weight
        scored = Scored(
            group_of(batch.unit), rounds, score, batch.weight, mass, batch.arm, batch.outcome
        )
        return scored, read, len(read)


def model_sample(batch: Batch, arms: int, coins: np.random.Generator) -> Floats:
    """Each row's weight in the model's term. It has mean 1, and is 0 outside the sample."""
    weight = (batch.candidates.shape[1] or arms) / _SCORES_PER_ROW
    if weight <= 1:
        return np.ones(len(batch))
    return weight * (coins.random(len(batch)) * weight < 1)
