"""One arm for everybody, chosen on the training rows."""

from dataclasses import dataclass

import numpy as np

from replay.arrays import Floats, Integers
from replay.log.batch import Batch
from replay.policies.trainer import Chooser, Trainer, TrainingSet, highest


@dataclass(frozen=True, eq=False)
class ArmRanking:
    arms: tuple[str, ...]
    scores: Floats
    columns: tuple[str, ...] = ()

    def best_slots(self, batch: Batch) -> Integers:
        if not batch.candidates.shape[1]:
            return np.full(len(batch), self.scores.argmax())
        return highest(self.scores[batch.candidates], batch)

    def describe(self) -> list[str]:
        return [f"Show '{self.arms[self.scores.argmax()]}' wherever it is eligible."]


class BestArm(Trainer):
    sees_context = False

    def train(self, training: TrainingSet) -> Chooser:
        arms, sample, model = training.problem.arms, training.sample, training.model
        scores = _lead(sample, len(arms), model.expected_revenue(sample)) + _correction(training)
        if training.aims.guardrails:
            by_outcome = np.moveaxis(training.forecasts.chances, 2, 0)
            rates = np.column_stack([_lead(sample, len(arms), each) for each in by_outcome])
            penalty = training.forecasts.penalty(
                lambda tried: ArmRanking(arms, scores - rates @ tried).best_slots(sample)
            )
            scores = scores - rates @ penalty
        return ArmRanking(arms, scores)


def _lead(rows: Batch, arms: int, amount: Floats) -> Floats:
    """Each arm's mean lead over the others on offer, as arms may be offered to different people."""
    offered = rows.offered(arms)
    weight, cells = (offered >= 0) * rows.weight[:, None], offered.clip(0).ravel()
    ahead = amount - np.average(amount, axis=1, weights=weight, keepdims=True)
    offers = np.bincount(cells, weight.ravel(), arms)
    return np.bincount(cells, (weight * ahead).ravel(), arms) / np.where(offers, offers, 1)


def _correction(training: TrainingSet) -> Floats:
    """The doubly robust one, shrunk as far as noise explains it: few rows may carry its weight."""
    rows, arms = training.rows, len(training.problem.arms)
    weight, miss = (
        rows.weight / np.nan_to_num(rows.propensity, nan=1.0),
        rows.reward - training.predicted,
    )
    total = np.bincount(rows.arm, weight, arms).clip(1e-300)
    mean = np.bincount(rows.arm, weight * miss, arms) / total
    noise = np.bincount(rows.arm, weight**2, arms) / total / total * np.mean(miss**2) + 1e-300
    shown = np.unique(rows.arm)
    precision = noise[shown].min() / noise[shown]
    spread = max(np.average(mean[shown] ** 2 - noise[shown], weights=precision), 0)
    return mean * spread / (spread + noise)


POLICY = BestArm
