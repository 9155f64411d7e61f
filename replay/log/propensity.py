"""Logging policies that the user states in a word, instead of logging their probabilities."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from replay.arrays import Floats
from replay.categorical import softmax
from replay.errors import InputError
from replay.log import limits
from replay.log.batch import Batch
from replay.log.splitting import fold_of

FOLDS = 3
_PENALTIES = (3e4, 1e3, 100.0, 10.0, 1.0)
_LEAST_PROBABILITY = 1e-6
_MOST_CELLS = 4_000_000  # rows times arms in one fit


class LoggingPolicy(ABC):
    @abstractmethod
    def probabilities(self, batch: Batch) -> Floats:
        """Rows by slots; or one row, if all are alike."""

    def propensity(self, batch: Batch) -> Floats:
        table = self.probabilities(batch)
        return table[np.arange(len(batch)) if len(table) > 1 else 0, batch.slot]


@dataclass(frozen=True)
class FixedSplit(LoggingPolicy):
    """Each arm at its share; or, among a row's candidates, each alike."""

    shares: Floats

    def probabilities(self, batch: Batch) -> Floats:
        eligible = batch.candidates >= 0
        return eligible / eligible.sum(axis=1)[:, None] if eligible.size else self.shares[None]


@dataclass(frozen=True)
class FittedLogging(LoggingPolicy):
    """A logit over each row's eligible arms, from a fit that did not see the row."""

    coefficients: Floats  # folds by (1 + context) by arms

    def probabilities(self, batch: Batch) -> Floats:
        table = np.empty(batch.offered(self.coefficients.shape[2]).shape)
        folds = fold_of(batch.unit, FOLDS)
        for fold, coefficients in enumerate(self.coefficients):
            rows = batch.take(folds == fold)
            chances = _Choices(rows, self.coefficients.shape[2]).chances(coefficients).T
            if rows.candidates.shape[1]:
                chances = np.take_along_axis(chances, rows.candidates, 1) * (rows.candidates >= 0)
            table[folds == fold] = chances
        return table

    def propensity(self, batch: Batch) -> Floats:
        return np.maximum(super().propensity(batch), _LEAST_PROBABILITY)


def fit_logging(sample: Batch, arms: int) -> FittedLogging:
    """The ridge is eased for as long as held-out rows gain, so a uniform log stays near uniform."""
    if arms > limits.MOST_ESTIMATED_ARMS:
        raise InputError(
            f"Propensities can be estimated for up to {limits.MOST_ESTIMATED_ARMS} arms, and this "
            f"log has {arms:,}. Group the arms with a query."
        )
    sample = sample.take(np.random.default_rng(0).permutation(len(sample))[: _MOST_CELLS // arms])
    folds = fold_of(sample.unit, FOLDS)
    training = [_Choices(sample.take(folds != fold), arms) for fold in range(FOLDS)]
    held_out = _Choices(sample.take(folds == 0), arms)
    best = np.zeros((1 + sample.context.shape[1], arms))
    least, chosen = np.inf, _PENALTIES[0]
    for penalty in _PENALTIES:
        fitted = training[0].fit(penalty, best)
        loss, _ = held_out.loss(fitted)
        if loss >= least:
            break
        best, least, chosen = fitted, loss, penalty
    return FittedLogging(np.array([best, *(rows.fit(chosen, best) for rows in training[1:])]))


class _Choices:
    """The likelihood of the arms shown. Unlike an outcome's, it ranges over the eligible alone."""

    def __init__(self, batch: Batch, arms: int) -> None:
        self.z = np.column_stack([np.ones(len(batch)), batch.context])
        self.shown = batch.arm, np.arange(len(batch))
        self.weight = batch.weight / (batch.weight.mean() if len(batch) else 1)
        self.barred = np.zeros((arms, 1))
        if batch.candidates.shape[1]:
            barred = np.full((arms + 1, len(batch)), -np.inf)  # padding lands in the last row
            np.put_along_axis(barred, batch.candidates.T, 0, axis=0)
            self.barred = barred[:-1]

    def chances(self, coefficients: Floats) -> Floats:
        """Arms by rows."""
        logits = coefficients.T @ self.z.T
        logits += self.barred
        return softmax(logits)

    def loss(self, coefficients: Floats) -> tuple[float, Floats]:
        errors = self.chances(coefficients)
        loss = -self.weight @ np.log(errors[self.shown] + 1e-300)
        errors[self.shown] -= 1
        errors *= self.weight
        return float(loss), (errors @ self.z).T

    def fit(self, penalty: float, start: Floats) -> Floats:
        from scipy.optimize import minimize  # slow to import

        ridge = np.full((len(start), 1), penalty)
        ridge[0] = 0.1
        # In units of each coefficient's rough standard error, the problem is well conditioned.
        counts = np.bincount(self.shown[0], self.weight, start.shape[1])
        spread = (self.z**2).sum(axis=0)[:, None] / max(1, len(self.z))
        unit = 1 / np.sqrt(ridge + spread * (counts + 1))

        def objective(scaled: Floats) -> tuple[float, Floats]:
            coefficients = scaled.reshape(start.shape) * unit
            loss, gradient = self.loss(coefficients)
            pull = ridge * coefficients
            return loss + (pull * coefficients).sum() / 2, ((gradient + pull) * unit).ravel()

        options = {"maxiter": 200, "gtol": 0.02, "ftol": 0}
        found = minimize(
            objective, (start / unit).ravel(), method="L-BFGS-B", jac=True, options=options
        )
        return found.x.reshape(start.shape) * unit
