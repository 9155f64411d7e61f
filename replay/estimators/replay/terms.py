"""What a batch of logged rows adds to a run's score, in replay and in DR-ns.

`play` gives the scored rows, their places in the batch, and how many rows the run went through.
"""

import numpy as np

from replay.arrays import Flags, Floats, Integers
from replay.estimators.replay.setup import ReplaySetup
from replay.estimators.replay.totals import Scored
from replay.log.batch import Batch
from replay.log.splitting import group_of
from replay.policies.contract import NO_SLOT
from replay.policies.learner import Run, logged_rounds
from replay.policies.loop import Rounds

_SCORES_PER_ROW = 8  # on average, for the model's term of DR-ns


class Replayed:
    """The rewards of the kept rows, or of the matching rows that the run does not learn from."""

    def __init__(self, batch: Batch, accepted: Flags | None, teaches: Flags | None) -> None:
        self.offered = len(batch)
        self.places = None if accepted is None else np.flatnonzero(accepted)
        self.batch = batch if self.places is None else batch.take(self.places)
        self.teaches = teaches if teaches is None or accepted is None else teaches[accepted]

    def play(self, run: Run) -> tuple[Scored, Integers, int]:
        before, batch = run.kept, self.batch
        if self.teaches is None:
            rows = kept = run.play(logged_rounds(batch)).kept
            rounds = np.arange(before, run.kept)
        else:
            played = run.play(_rounds(batch, self.teaches), complete=True, asked=batch.slot)
            kept, read = played.kept, len(played.slot)
            rows = np.flatnonzero((played.slot == batch.slot[:read]) & ~self.teaches[:read])
            rounds = before + np.searchsorted(kept, rows)
        ones, arm, outcome = np.ones(len(rows)), batch.arm[rows], batch.outcome[rows]
        scored = Scored(
            group_of(batch.unit[rows]), rounds, batch.reward[rows], ones, ones, arm, outcome
        )
        if self.places is not None:
            rows, kept = self.places[rows], self.places[kept[-1:]]
        return scored, rows, int(kept[-1]) + 1 if run.kept == run.horizon else self.offered


class DoublyRobust:
    """Every row scores the learner as it stands, whether or not it is kept (Dudik et al. 2012).

    The model's term needs the learner's whole choice, which costs a score for each arm. It varies
    little beside the importance term, so among many arms it is taken on a sample of the rows.
    """

    def __init__(
        self,
        setup: ReplaySetup,
        batch: Batch,
        accepted: Flags | None,
        sample: Floats,
        teaches: Flags | None,
    ) -> None:
        self.batch, self.model, self.sample = batch, setup.reward_model, sample
        self.rounds = _rounds(batch, accepted, teaches)
        self.weight = batch.weight if teaches is None else batch.weight * ~teaches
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
            alone = batch.take(needed).offering(chosen)
            guess[needed] = self.model.expected_revenue(alone)[:, 0]
        typical = self.batch.reward.mean()  # any is unbiased, and a close one adds least noise
        score = typical + sample * (guess - typical) + importance * (batch.reward - guess)
        rounds, weight = before + np.searchsorted(played.kept, read), self.weight[: len(read)]
        scored = Scored(
            group_of(batch.unit),
            rounds,
            score,
            weight,
            importance * weight,
            batch.arm,
            batch.outcome,
        )
        return scored, read, len(read)


def _rounds(batch: Batch, *conditions: Flags | None) -> Rounds:
    """Rounds that teach the learner only where every given condition holds."""
    known = batch.slot
    for holds in (each for each in conditions if each is not None):
        known = np.where(holds, known, np.int32(NO_SLOT))
    return logged_rounds(batch)._replace(known=known)


def model_sample(batch: Batch, arms: int, coins: np.random.Generator) -> Floats:
    """Each row's weight in the model's term. It has mean 1, and is 0 outside the sample."""
    weight = batch.slots(arms) / _SCORES_PER_ROW
    if weight <= 1:
        return np.ones(len(batch))
    return weight * (coins.random(len(batch)) * weight < 1)
