"""Predicts the arm shown from the context: a logit, and boosted trees for what that misses."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from replay.arrays import Floats, Integers
from replay.categorical import softmax
from replay.log.batch import Batch
from replay.log.splitting import GROUPS, Arc, by_group

_PENALTIES = (3e4, 1e3, 100.0, 10.0, 1.0)
_BARRED = -1e3  # the logit of an arm that is not eligible
_HELD_OUT = Arc(key=0xA4A5, start=0, share=0.2)
_MOST_ROUNDS, _PATIENCE = 100, 8
_LEAST_ROWS = 200
_CLEAR_GAIN = 12.0  # of a split: half a chi-squared that chance seldom gives
_TREES = {
    "objective": "multi:softprob",
    "tree_method": "hist",
    "nthread": 1,
    "verbosity": 0,
    "learning_rate": 0.7,
    "max_depth": 4,
    "min_child_weight": 5.0,
    "reg_lambda": 20.0,
    "reg_alpha": 5.0,  # leaves that hold only noise stay at 0
}


@dataclass(frozen=True, eq=False)
class ArmModel:
    coefficients: Floats  # (1 + context) by arms
    trees: Any = None  # an XGBoost booster, which adds to the logits
    columns: tuple[int, ...] = ()  # of the context, which the trees read

    @property
    def arms(self) -> int:
        return self.coefficients.shape[1]

    def logits(self, batch: Batch) -> Floats:
        """Rows by arms."""
        logits = _Choices(batch, self.arms).logits(self.coefficients).T
        if self.trees is None:
            return logits
        boosted = self.trees.inplace_predict(
            batch.context[:, self.columns], predict_type="margin", base_margin=logits
        )
        return boosted.astype(np.float64)

    def chances(self, batch: Batch) -> Floats:
        return softmax(self.logits(batch).T.copy()).T


def fit_arms(batch: Batch, arms: int) -> ArmModel:
    """Each part grows only while held-out users gain, so a uniform log stays near uniform."""
    held = _HELD_OUT(batch)
    training, held_out = batch.take(~held), batch.take(held)
    choices, held_choices = _Choices(training, arms), _Choices(held_out, arms)
    best = np.zeros((1 + batch.context.shape[1], arms))
    least, chosen = np.inf, _PENALTIES[0]
    for penalty in _PENALTIES:
        fitted = choices.fit(penalty, best)
        loss, _ = held_choices.loss(fitted)
        if loss >= least:
            break
        best, least, chosen = fitted, loss, penalty
    logit = ArmModel(_Choices(batch, arms).fit(chosen, best))
    if arms < 2 or not held_out.context.size or len(training) < _LEAST_ROWS:
        return logit
    return _with_trees(logit, training, held_out)


def _with_trees(logit: ArmModel, training: Batch, held_out: Batch) -> ArmModel:
    """Trees are kept if they beat the logit by a standard error."""
    best, gains = _boost(logit, training, held_out, np.arange(training.context.shape[1]))
    if gains.sum() <= np.linalg.norm(gains):
        return logit
    # Idle columns add noise, which stops the trees before they have learned the whole effect.
    model = json.loads(best.trees.save_raw("json"))["learner"]["gradient_booster"]["model"]
    column, gain = (
        np.concatenate([tree[key] for tree in model["trees"]])
        for key in ("split_indices", "loss_changes")
    )
    if 0 < len(clear := np.unique(column[gain > _CLEAR_GAIN])) < len(best.columns):
        second, second_gains = _boost(logit, training, held_out, clear)
        return second if second_gains.sum() > gains.sum() else best
    return best


def _boost(
    logit: ArmModel, training: Batch, held_out: Batch, columns: Integers
) -> tuple[ArmModel, Floats]:
    """The best model on held-out rows, and what each group of them gains in log likelihood."""
    import xgboost  # slow to import

    def matrix(rows: Batch) -> Any:
        x, weight = rows.context[:, columns], rows.weight / rows.weight.mean()
        return xgboost.DMatrix(
            x, rows.arm, weight=weight, base_margin=logit.logits(rows), nthread=1
        )

    def log_chances(logits: Floats) -> Floats:
        return np.log(softmax(logits.T.astype(np.float64, order="C"))[shown] + 1e-300)

    shown, matrices = (held_out.arm, np.arange(len(held_out))), (matrix(training), matrix(held_out))
    booster = xgboost.Booster(_TREES | {"num_class": logit.arms}, matrices)
    before = log_chances(logit.logits(held_out))
    best, gains = 1, np.full(GROUPS, -np.inf)
    for rounds in range(1, _MOST_ROUNDS + 1):
        booster.update(matrices[0], rounds - 1)
        gained = log_chances(booster.predict(matrices[1], output_margin=True)) - before
        if held_out.weight @ gained > gains.sum():
            best, gains = rounds, by_group(held_out.unit, held_out.weight * gained)
        elif rounds - best >= _PATIENCE:
            break
    return replace(logit, trees=booster[:best], columns=tuple(columns)), gains


class _Choices:
    """The likelihood of the arms shown. Unlike an outcome's, it ranges over the eligible alone."""

    def __init__(self, batch: Batch, arms: int) -> None:
        self.z = np.column_stack([np.ones(len(batch)), batch.context])
        self.shown = batch.arm, np.arange(len(batch))
        self.weight = batch.weight / (batch.weight.mean() if len(batch) else 1)
        self.barred = np.zeros((arms, 1))
        if batch.candidates.shape[1]:
            barred = np.full((arms + 1, len(batch)), _BARRED)  # padding lands in the last row
            np.put_along_axis(barred, batch.candidates.T, 0, axis=0)
            self.barred = barred[:-1]

    def logits(self, coefficients: Floats) -> Floats:
        """Arms by rows."""
        logits = coefficients.T @ self.z.T
        logits += self.barred
        return logits

    def loss(self, coefficients: Floats) -> tuple[float, Floats]:
        errors = softmax(self.logits(coefficients))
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
