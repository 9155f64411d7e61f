import json
import pickle

import numpy as np
import polars as pl
import pytest
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from replay import InputError, fit_mnl
from replay.model.likelihood import Observations, Weights, likelihood


def sample(rows, columns=3, others=2, seed=0):
    rng = np.random.default_rng(seed)
    x = np.column_stack([np.ones(rows), rng.normal(size=(rows, columns - 1))])
    logits = np.column_stack([np.zeros(rows), x @ rng.normal(size=(columns, others)) / 2])
    return x, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def test_anes96_matches_stata(data):
    table = pl.read_csv(data / "anes96/anes96.csv").with_columns(const=1.0)
    reference = json.loads((data / "anes96/reference.json").read_text())
    fitted = fit_mnl(table[reference["terms"]], table["PID"])
    np.testing.assert_allclose(fitted.coef, reference["coef"], atol=1e-6)
    np.testing.assert_allclose(fitted.stderr, reference["se"], atol=1e-6)
    assert fitted.loglik == pytest.approx(-1461.922747, abs=1e-6)


def test_hillstrom_matches_statsmodels(data):
    reference = json.loads((data / "hillstrom/reference.json").read_text())["mnl_main_effects"]
    table = pl.read_csv(data / "hillstrom/hillstrom.csv", infer_schema_length=None).with_columns(
        const=1.0,
        log_history=pl.col("history").log(),
        mens_mail=pl.col("segment") == "Mens E-Mail",
        womens_mail=pl.col("segment") == "Womens E-Mail",
    )
    fitted = fit_mnl(table[reference["terms"]], table["visit"] + table["conversion"])
    np.testing.assert_allclose(fitted.coef, reference["coef"], atol=1e-5)
    np.testing.assert_allclose(fitted.stderr, reference["se"], atol=1e-5)
    assert fitted.loglik == pytest.approx(reference["loglik"], abs=1e-6)


@pytest.mark.parametrize("m", [0, 1, 2, 4])
def test_derivatives_match_finite_differences(m):
    rng = np.random.default_rng(m)
    x, y = sample(300, columns=4, others=3)
    arm, weight = np.sort(rng.integers(2, size=300)), rng.uniform(0.5, 2, 300)
    arm[-20:] = rng.integers(3, size=20)
    at, way = (Weights(rng.normal(size=(3, 4)), rng.normal(size=(3, 3, m))) for _ in range(2))
    rows = [Observations.of(x, arm, y, weight)]

    def naive(weights):
        logits = x @ weights.common.T + np.einsum("ikj,ij->ik", weights.own[arm], x[:, :m])
        return weight @ log_softmax(np.insert(logits, 0, 0, axis=1), axis=1)[np.arange(300), y]

    value, gradient, curvature = likelihood(rows, at)
    ahead, behind = at.plus(way, 1e-5), at.plus(way, -1e-5)
    assert value == pytest.approx(naive(at))
    assert gradient.dot(way) == pytest.approx((naive(ahead) - naive(behind)) / 2e-5)
    turn = likelihood(rows, behind, curvature).gradient.plus(likelihood(rows, ahead).gradient, -1)
    for found, expected in zip(curvature.times(way), turn, strict=True):
        np.testing.assert_allclose(found, expected / 2e-5, atol=1e-5)


def test_the_path_for_many_rows_reaches_the_same_optimum():
    x, y = sample(40_000)
    x *= [1, 1e-3, 1e4]
    fitted = fit_mnl(x, y)
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", fit_intercept=False, tol=1e-12)
    coef = peer.fit(x / [1, 1e-3, 1e4], y).coef_ / [1, 1e-3, 1e4]
    assert np.abs((fitted.coef - (coef[1:] - coef[0])) / fitted.stderr).max() < 1e-3
    chances = fitted.predict(x)
    assert fitted.loglik == pytest.approx(np.log(chances[np.arange(len(y)), y]).sum(), abs=1e-5)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fitted)).stderr, fitted.stderr)


def test_errors_are_not_computed_from_a_changed_matrix():
    x, y = sample(40_000)
    fitted = fit_mnl(x, y)
    x *= 2
    with pytest.raises(InputError, match="changed after the fit"):
        _ = fitted.stderr


def test_the_penalty_is_half_the_squared_norm():
    x, y = sample(200, others=1)
    peer = LogisticRegression(C=1 / 7, fit_intercept=False, tol=1e-10).fit(x, y)
    np.testing.assert_allclose(fit_mnl(x, y, penalty=7).coef, peer.coef_, atol=1e-6)


def test_a_column_far_from_zero_keeps_its_slope():
    x, y = sample(2000)
    plain, shifted = fit_mnl(x, y), fit_mnl(x + np.array([0, 1e8, 0]), y)
    np.testing.assert_allclose(shifted.coef[:, 1:], plain.coef[:, 1:], atol=1e-6)
    np.testing.assert_allclose(shifted.stderr[:, 1:], plain.stderr[:, 1:], rtol=1e-5)


@pytest.mark.parametrize(("rows", "flagged"), [(300, 10), (40_000, 1), (40_000, 5), (40_000, 4000)])
def test_separation_is_refused_or_penalised(rows, flagged):
    x, y = sample(rows)
    flag = np.arange(rows) < flagged
    x, y = np.column_stack([x, flag]), np.where(flag, 0, y)
    with pytest.raises(InputError, match="separates outcome"):
        fit_mnl(x, y)
    assert np.abs(fit_mnl(x, y, penalty=1).coef).max() < 10


def test_extreme_logits_give_probabilities():
    chances = fit_mnl(*sample(200)).predict([[1, 1e4, -1e4], [1, -1e4, 1e4]])
    np.testing.assert_allclose(chances.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda x, y: (np.column_stack([x, x[:, 1] - x[:, 2]]), y), "Column 4"),
        (lambda x, y: (x * [1, 0, 1], y), "Column 2"),
        (lambda x, y: (np.where(x == x[4, 2], np.nan, x), y), "row 5, column 3"),
        (lambda x, y: (x, y * 2), "never takes the value '1', '3'"),
        (lambda x, y: (x, y * 0), "never takes the value '1'"),
        (lambda x, y: (x, y - 0.5), "row 1"),
        (lambda x, y: (x, y * 10**6), "limit"),
        (lambda x, y: (x, y[1:]), "shapes"),
        (lambda x, y: (x, ["click"] * len(y)), "numbers"),
    ],
)
def test_bad_input_is_named(spoil, words):
    with pytest.raises(InputError, match=words):
        fit_mnl(*spoil(*sample(100)))
