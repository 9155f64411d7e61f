"""Reward models that are never asked about a row they were fitted on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from replay.arrays import Floats
from replay.errors import InputError, Unanswerable, unknown
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.splitting import Arc, fold_of
from replay.model.boosting import fit_boosted, source_columns
from replay.model.fitting import fit_logit
from replay.model.reward import RewardModel
from replay.model.user_reward import UserModel
from replay.runtime.tasks import generator

FOLDS = 3
# More rows than this would hardly narrow a doubly robust interval.
MOST_FITTED_ROWS, MOST_LOGIT_ROWS = 500_000, 250_000
_KINDS = ("expected_revenue",), ("fit", "predict")


def _boosted(log: Log) -> RewardModel:
    rows = log.sample(MOST_FITTED_ROWS, generator(0, "reward model"), source_columns(log.encoding))
    return fit_boosted(log.problem, log.encoding, rows, 0)


REWARD_MODELS: dict[str, Callable[[Log], RewardModel]] = {"mnl": fit_logit, "boosted": _boosted}


def checked_reward_model(given: Any) -> Any:
    """A built-in model's name, a scikit-learn-style model, or a RewardModel."""
    if isinstance(given, str):
        if (given := given.strip().lower()) not in REWARD_MODELS:
            raise InputError(unknown("reward model", given, REWARD_MODELS))
    elif given is not None and not any(
        all(hasattr(given, name) for name in kind) for kind in _KINDS
    ):
        raise InputError(
            f"A {type(given).__name__} is not a reward model. Pass an object with the methods "
            "`fit` and `predict`, such as a scikit-learn regressor or classifier."
        )
    return given


def cross_fitted(log: Log, given: Any = "mnl") -> RewardModel:
    """Fitted once per fold. A RewardModel is taken as fitted on other rows, and used as it is."""
    if hasattr(given, "expected_revenue"):
        return given
    fit = REWARD_MODELS[given] if isinstance(given, str) else partial(UserModel, model=given)
    most = MOST_LOGIT_ROWS if fit is fit_logit else MOST_FITTED_ROWS
    share, models = min(1 - 1 / FOLDS, most / len(log)), []
    for fold in range(FOLDS):
        others = log.where(Arc(0, (fold + 1) / FOLDS, share))
        if len(others) < 2:
            raise Unanswerable("The log has too few rows to cross-fit a reward model.")
        try:
            models.append(fit(others))
        except InputError as error:  # the methods that need no model can still answer
            raise Unanswerable(f"No reward model could be fitted. {error}") from None
    return _CrossFitted(models, len(log.problem.arms))


@dataclass(frozen=True, eq=False)
class _CrossFitted:
    models: list[RewardModel]
    arms: int

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for each in self.models for name in getattr(each, "columns", ()))

    def expected_revenue(self, batch: Batch) -> Floats:
        folds = fold_of(batch.unit, FOLDS)
        revenue = np.empty(batch.offered(self.arms).shape)
        for fold, model in enumerate(self.models):
            if len(rows := np.flatnonzero(folds == fold)):
                revenue[rows] = model.expected_revenue(batch.take(rows))
        return revenue
