"""Functions and scikit-learn models, as policies and as reward models."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from replay import InputError, read_log
from replay.model.cross_fitting import cross_fitted
from replay.policies.specs import as_policies
from tests.frozen.logs import METHODS, SKEWED, BySegment, log_of, score, scores

ARRAYS = SKEWED.log(np.random.default_rng(0), 20_000)
FRAME = pl.DataFrame(
    {
        "ad": np.array(["b", "a"])[ARRAYS.stored.arm],
        "click": ARRAYS.stored.outcome,
        "p": ARRAYS.stored.propensity,
        "device": np.array(["phone", "desk"])[ARRAYS.stored.context[:, 0].astype(int)],
        "segment": ARRAYS.stored.context[:, 0],
    }
)
ROLES = {"action": "ad", "outcome": "click", "propensity": "p"}
LOG = read_log(FRAME, **ROLES, context=["device"])


def same_as(table):
    return pytest.approx(score(ARRAYS, BySegment(table)).interval)


def best(rows):
    return np.where(rows["device"] == "phone", "b", "a")


@pytest.mark.parametrize("kind", [np.asarray, list, pl.Series, pd.Series])
def test_a_function_may_return_an_arm_per_row(kind):
    assert score(LOG, lambda rows: kind(best(rows))).interval == same_as([[1, 0], [0, 1]])


@pytest.mark.parametrize("kind", [dict, pl.DataFrame, pd.DataFrame])
def test_a_function_may_return_probabilities_by_arm(kind):
    def mixed(rows):
        b = np.where(rows["device"] == "phone", 0.8, 0.3)
        return kind({"b": b, "retired": 0 * b, "a": 1 - b})

    assert score(LOG, mixed).interval == same_as([[0.8, 0.2], [0.3, 0.7]])


def test_a_function_sees_the_context_or_the_columns_that_it_names():
    seen = set()

    def watching(rows):
        seen.add(tuple(rows.columns))
        return {"a": 0.5, "b": 0.5}

    score(LOG, watching)
    score(read_log(FRAME, **ROLES), watching)
    score(ARRAYS, lambda rows: watching(rows) and {0: 1.0})
    watching.columns = ["segment"]
    score(LOG, watching)
    assert seen == {("device",), (), ("x0",), ("segment",)}


def test_a_function_sees_candidates_and_must_keep_to_them():
    frame = pl.DataFrame({"ad": [1, 3], "click": [1, 0], "p": 0.5, "on": [[1, 2], [2, 3]]})
    log = read_log(frame, **ROLES, candidates="on")
    assert score(log, lambda rows: rows["on"].list.first()).value == 1
    assert score(log, lambda rows: {1: 0.1, 2: 0.3, 3: 0.6}, "ips").value == pytest.approx(0.25)
    with pytest.raises(InputError, match="picks arm '1' in row 2, where it is not eligible"):
        score(log, lambda rows: [1] * len(rows))


def test_thousands_of_arms_never_make_an_array_of_rows_by_arms():
    rows, arms, asked = 4000, 4000, []
    candidates = (np.arange(rows)[:, None] + np.arange(2)) % arms
    log = log_of(candidates[:, 0], 1.0, 0.5, candidates=candidates)

    def even(table):
        asked.append(len(table))
        return pd.DataFrame(np.full((len(table), arms), 1 / arms))

    assert score(log, even, "ips").value == pytest.approx(1)
    assert max(asked) <= 100


def test_a_pipeline_fitted_on_pandas_picks_by_predict_or_mixes_by_predict_proba():
    lessons = pd.DataFrame({"device": ["phone"] * 5 + ["desk"] * 10})
    picks = ["b"] * 4 + ["a"] * 8 + ["b"] * 3
    encoder = make_column_transformer((OneHotEncoder(), ["device"]))
    model = make_pipeline(encoder, DecisionTreeClassifier()).fit(lessons, picks)
    log = read_log(FRAME, **ROLES)
    assert score(log, model).interval == same_as([[1, 0], [0, 1]])
    assert score(log, model.predict_proba).interval == same_as([[0.8, 0.2], [0.3, 0.7]])


def test_a_model_fitted_on_an_array_gets_the_context_as_one():
    forest = RandomForestClassifier(3, bootstrap=False).fit([[0], [1]], ["b", "a"])
    (policy,) = as_policies(forest)
    log = read_log(FRAME, **ROLES, context=["segment"])
    assert score(log, policy).interval == same_as([[1, 0], [0, 1]])


def test_a_policy_may_not_read_what_happened():
    model = DecisionTreeClassifier().fit(pd.DataFrame({"click": [0, 1]}), ["a", "b"])
    with pytest.raises(InputError, match="reads 'click', the log's outcome"):
        score(LOG, model)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rows: "a", "returned a single value for"),
        (lambda rows: np.full((len(rows), 2), 0.5), "shape .*a column of probabilities per arm"),
        (lambda rows: {"a": [1.0]}, r"shape \(1,\)"),
        (lambda rows: ["a", None] * (len(rows) // 2), "row 2: its choice is empty"),
        (lambda rows: np.full(len(rows), np.nan), "row 1: its choice is empty or NaN"),
        (lambda rows: {"a": np.nan, "b": 1}, "row 1: probabilities must"),
        (lambda rows: {"a": 0.1, "b": 0.3}, "the sum 0.4"),
        (lambda rows: {"a": -1, "b": 2}, "the least is -1"),
        (lambda rows: {"a": 0.5, "a ": 0.5}, "two columns for one arm"),
    ],
)
def test_what_a_function_returns_is_never_guessed_at(function, message):
    with pytest.raises(InputError, match=f"Policy '<lambda>'.*{message}"):
        score(LOG, function)


@pytest.mark.parametrize("function", [lambda rows: ["z"] * len(rows), lambda rows: {"z": 1}])
def test_a_function_that_picks_an_unknown_arm_gets_no_estimate(function):
    assert "arm 'z', which the log never shows" in score(LOG, function).note


def test_a_function_written_for_one_row_is_told_what_it_got():
    with pytest.raises(TypeError, match="polars frame of 100 rows"):
        score(LOG, lambda row: "a" if row["device"] == "phone" else "b")


@pytest.mark.parametrize("model", [None, DecisionTreeRegressor(), DecisionTreeClassifier()])
def test_every_method_finds_the_truth_with_a_fitted_reward_model(model):
    for estimate in scores(LOG, "fixed:arm=b", *METHODS, reward_model=model):
        assert estimate.interval.low < 0.3 < estimate.interval.high
        assert estimate.value == pytest.approx(0.3, abs=0.015)
    assert not hasattr(model, "tree_")


def test_a_reward_model_never_sees_the_row_that_it_predicts():
    rng = np.random.default_rng(0)
    log = log_of([0] * 3000, rng.random(3000) < 0.5, 1.0, context=rng.random((3000, 1)))
    predicted = cross_fitted(log, DecisionTreeRegressor()).expected_revenue(log.stored)[:, 0]
    assert abs(np.corrcoef(predicted, log.stored.reward)[0, 1]) < 0.1  # 1 on its own rows


def test_a_reward_model_copes_with_candidates_weights_and_a_fold_without_clicks():
    candidates = np.tile([[2, 0], [1, -1]], (30, 1))
    weight, propensity = [1, 3] * 30, [0.5, 1] * 30
    arm, reward = [2, 1, 0, 1] * 15, np.arange(60) == 0
    log = log_of(arm, reward, propensity, candidates=candidates, weight=weight)
    for model in (None, LogisticRegression()):
        assert 0 < score(log, "uniform", "dm", reward_model=model).value < 0.05


def test_a_log_too_small_for_a_reward_model_keeps_its_other_scores():
    snips, dr = scores(log_of([0, 1], 1.0, 0.5), "uniform", "snips", "dr")
    assert (snips.value, dr.value) == (1, None)
    assert "too few rows" in dr.note


def test_a_reward_model_needs_fit_and_predict():
    with pytest.raises(InputError, match="A function is not a reward model"):
        score(LOG, best, "dr", reward_model=best)


def test_a_reward_model_that_predicts_nan_is_refused():
    with pytest.raises(InputError, match=r"prediction for row \d+ is not a finite number"):
        score(ARRAYS, "uniform", "dr", reward_model=BySegment([[0, 0], [0, np.nan]]))
