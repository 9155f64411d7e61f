"""Reward models that are never asked about a row they were fitted on."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from replay.arrays import Floats
from replay.errors import InputError, Unanswerable
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.splitting import Arc, lottery
from replay.model.fitting import fit_logit
from replay.model.user_reward import UserModel

FOLDS = 3
# More rows than this would hardly narrow a doubly robust interval.
MOST_FITTED_ROWS = 500_000
_KEY = 0


class RewardModel(Protocol):
    def expected_revenue(self, batch: Batch) -> Floats:
        """The revenue of each slot of each row; any finite number in an empty slot."""


def cross_fitted(log: Log, user_model: Any = None) -> RewardModel:
    """Our multinomial logit, or copies of a scikit-learn-style model, fitted once per fold.

    An object that already has `expected_revenue` is taken as fitted on other rows, and used as is.
    """
    if hasattr(user_model, "expected_revenue"):
        return user_model
    if user_model is not None and not all(hasattr(user_model, name) for name in ("fit", "predict")):
        raise InputError(
            f"A {type(user_model).__name__} is not a reward model. Pass an object with the methods "
            "`fit` and `predict`, such as a scikit-learn regressor or classifier."
        )
    share = min(1 - 1 / FOLDS, MOST_FITTED_ROWS / len(log))
    models: list[RewardModel] = []
    for fold in range(FOLDS):
        others = log.where(Arc(_KEY, (fold + 1) / FOLDS, share))
        if len(others) < 2:
            raise Unanswerable("The log has too few rows to cross-fit a reward model.")
        models.append(_fitted(others) if user_model is None else UserModel(others, user_model))
    return _CrossFitted(models, len(log.problem.arms))


def _fitted(log: Log) -> RewardModel:
    try:
        return fit_logit(log)
    except InputError as error:  # the methods that need no model can still answer
        raise Unanswerable(f"No reward model could be fitted. {error}") from None


@dataclass(frozen=True, eq=False)
class _CrossFitted:
    models: list[RewardModel]
    arms: int

    def expected_revenue(self, batch: Batch) -> Floats:
        folds = (lottery(batch.row, _KEY) * FOLDS).astype(np.intp)
        revenue = np.empty(batch.offered(self.arms).shape)
        for fold, model in enumerate(self.models):
            if len(rows := np.flatnonzero(folds == fold)):
                revenue[rows] = model.expected_revenue(batch.take(rows))
        return revenue
