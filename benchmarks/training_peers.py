"""The peers of `boosted`. For each setting of its search, a peer yields the arms that it plays."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from econml.policy import DRPolicyForest
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from sklearn.base import BaseEstimator, ClassifierMixin
from vowpalwabbit import Workspace

from benchmarks.training_logs import matrix

VW_SETTINGS = [f"--cb_type {kind} -l {rate}" for kind in ("mtr", "dr") for rate in (0.01, 0.1)]
VW_SETTINGS += ["--cb_type mtr -l 0.5"]
FOREST_SETTINGS = [{}, {"min_samples_leaf": 50, "max_depth": 8}]
TREE_SETTINGS = [{"num_leaves": 8}, {"num_leaves": 31}]


def vowpal_wabbit(trial):
    def features(context):
        columns = pl.DataFrame(matrix(context).round(4))
        terms = (
            pl.when(pl.col(name) != 0).then(pl.format(f"x{j}:{{}}", name))
            for j, name in enumerate(columns.columns)
        )
        return columns.select(pl.concat_str(pl.lit("|"), *terms, separator=" ", ignore_nulls=True))

    logged = pl.DataFrame({"a": trial.arm + 1, "cost": -trial.reward, "p": trial.propensity})
    labels = logged.select(pl.format("{}:{}:{} ", "a", "cost", "p")).to_series()
    # Lines without a label are predicted, and teach nothing.
    lines = pl.concat([labels + features(trial.context)[:, 0], features(trial.fresh)[:, 0]])
    with TemporaryDirectory() as folder:
        rows, chosen = Path(folder, "rows"), Path(folder, "chosen")
        lines.to_frame().write_csv(rows, include_header=False, quote_style="never")
        for setting in VW_SETTINGS:
            Workspace(f"--cb {trial.arms} {setting} -d {rows} -p {chosen} --quiet").finish()
            yield np.array(chosen.read_text().split()[-len(trial.fresh) :], int)  # from 0


class TrueLogger(ClassifierMixin, BaseEstimator):
    def __init__(self, chances):
        self.chances = chances

    def fit(self, x, arm):
        self.classes_ = np.unique(arm)
        return self

    def predict_proba(self, x):
        return self.chances(x)

    def predict(self, x):
        return self.chances(x).argmax(axis=1)


def policy_forest(trial, **setting):
    """With the true propensities, and LightGBM as the reward model."""
    forest = DRPolicyForest(
        model_regression=LGBMRegressor(n_estimators=60, num_leaves=15, n_jobs=1, verbose=-1),
        model_propensity=TrueLogger(trial.logger),
        n_jobs=1,
        random_state=0,
        **setting,
    )
    return forest.fit(trial.reward, trial.arm, X=matrix(trial.context))


def econml(trial):
    for setting in FOREST_SETTINGS:
        yield policy_forest(trial, **setting).predict(matrix(trial.fresh))


def trees_alone(trial):
    """LightGBM on outcomes, with the arm and the segment as categories, stopped early."""

    def inputs(context, arm):
        return context.select(pl.all().to_physical()).with_columns(arm=arm).to_numpy()

    x, y = inputs(trial.context, trial.arm), trial.outcome
    names, cut = [*trial.context.columns, "arm"], int(0.85 * len(y))
    for setting in TREE_SETTINGS:
        model = LGBMClassifier(n_estimators=400, max_bin=63, n_jobs=1, verbose=-1, **setting)
        model.fit(
            x[:cut],
            y[:cut],
            eval_set=[(x[cut:], y[cut:])],
            categorical_feature=[j for j, name in enumerate(names) if name in ("segment", "arm")],
            callbacks=[early_stopping(10, verbose=False)],
        )
        chances = (model.predict_proba(inputs(trial.fresh, arm)) for arm in range(trial.arms))
        yield np.argmax([each @ trial.revenue for each in chances], axis=0)
