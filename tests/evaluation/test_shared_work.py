"""Costly preparation is done once, however many methods use it."""

import numpy as np

import replay
from replay.model.cross_fitting import FOLDS
from replay.policies.frozen.trained import Trained
from tests.evaluation.logs import even_table, read


def test_a_policy_is_trained_once_per_block_however_many_methods_score_it(monkeypatch):
    trainings, train = [], Trained.train
    monkeypatch.setattr(Trained, "train", lambda *given: trainings.append(1) or train(*given))
    log, methods = read(even_table([0.1, 0.5], 3000)), ["snips", "dr", "progressive"]
    result = replay.evaluate(log, ["trained:policy=ucb1"], methods, workers=1)
    assert result.scores["value"].min() > 0.4
    assert len(trainings) == 4 + 1  # the last is handed over


def test_learners_and_frozen_policies_share_one_reward_model():
    fits = []

    class Mean:
        def fit(self, table, reward):
            fits.append(len(table))
            self.mean = reward.mean()

        def predict(self, table):
            return np.full(len(table), self.mean)

    log = read(even_table([0.1, 0.5], 3000))
    result = replay.evaluate(log, ["ucb1", "uniform"], ["dr-ns"], reward_model=Mean(), workers=1)
    assert result.scores["value"].null_count() == 0
    assert len(fits) == FOLDS


def test_a_policy_that_cannot_be_prepared_gives_its_reason_for_each_method():
    log = read(even_table([0.1, 0.5], 3000))
    ghost = lambda rows: ["unseen"] * len(rows)  # noqa: E731
    scores = replay.evaluate(log, [ghost, "uniform"], ["snips", "simulation"], workers=1).scores
    assert scores["value"].is_null().to_list() == [True, True, False, False]
