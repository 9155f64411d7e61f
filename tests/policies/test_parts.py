import numpy as np
import pytest
from numba import njit
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from replay import simd
from replay.errors import InputError
from replay.log.features import per_arm_features
from replay.policies.contract import Offer
from replay.policies.parts import linalg
from replay.policies.parts.blocks import identities
from replay.policies.parts.link import logistic, logistic_loss, logistic_slope
from replay.policies.parts.projection import project_on_ball, projection_scratch
from replay.policies.parts.rules import highest


def positive_definite(size, rng, spread=3):
    rotation = np.linalg.qr(rng.normal(size=(size, size)))[0]
    return rotation * np.logspace(0, spread, size) @ rotation.T


@njit
def compiled_arithmetic(matrix, x, target):
    simd.add_scaled(target, x, 0.5)
    return simd.dot(x, target), simd.quadratic_form(matrix, x)


@pytest.mark.parametrize("size", [1, 2, 7, 8, 9, 11, 16, 17, 24, 25, 40])
def test_vector_instructions_match_numpy_and_stay_in_bounds(size):
    rng = np.random.default_rng(size)
    matrix, x = positive_definite(size, rng), rng.normal(size=size)
    padded = np.r_[np.ones(size), np.full(16, np.inf)]
    product, form = compiled_arithmetic(matrix, x, padded[:size])
    assert padded == pytest.approx(np.r_[1 + x / 2, np.full(16, np.inf)])
    assert (product, form) == pytest.approx((x @ (1 + x / 2), x @ matrix @ x))


@pytest.mark.parametrize("size", [1, 2, 9])
def test_factor_solve_and_inverse_match_numpy(size):
    rng = np.random.default_rng(size)
    matrix, x = positive_definite(size, rng), rng.normal(size=size)
    factor, solved, inverse = matrix.copy(), x.copy(), np.empty_like(matrix)
    assert linalg.cholesky(factor)
    linalg.solve(factor, solved)
    linalg.invert(factor, inverse)
    assert np.tril(factor) == pytest.approx(np.linalg.cholesky(matrix))
    assert solved == pytest.approx(np.linalg.solve(matrix, x))
    assert inverse == pytest.approx(np.linalg.inv(matrix))
    linalg.add_outer_to_inverse(inverse, x, 0.3, np.empty(size))
    assert inverse == pytest.approx(np.linalg.inv(matrix + 0.3 * np.outer(x, x)))


def test_cholesky_reports_an_indefinite_matrix():
    assert not linalg.cholesky(np.array([[1.0, 2.0], [2.0, 1.0]]))


@pytest.mark.parametrize(("size", "length"), [(1, 3), (2, 1.01), (5, 4), (5, 300), (5, 0.9)])
def test_projection_matches_a_general_solver(size, length):
    rng = np.random.default_rng(size)
    matrix, point = positive_definite(size, rng, 2), rng.normal(size=size)
    point *= length / np.linalg.norm(point)
    expected = minimize(
        lambda v: (v - point) @ matrix @ (v - point) / (point @ matrix @ point),
        np.zeros(size),
        jac=lambda v: 2 * matrix @ (v - point) / (point @ matrix @ point),
        constraints={"type": "ineq", "fun": lambda v: 1 - v @ v, "jac": lambda v: -2 * v},
        tol=1e-15,
    ).x
    project_on_ball(point, np.linalg.inv(matrix), 1.0, projection_scratch(size))
    assert point == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("logit", [-1000.0, -30.0, -1.0, 0.0, 2.0, 30.0, 1000.0])
def test_the_link_is_accurate_at_any_logit(logit):
    assert logistic(logit) == pytest.approx(expit(logit), rel=1e-14, abs=0)
    assert logistic_slope(logit) == pytest.approx(expit(logit) * expit(-logit), rel=1e-14, abs=0)
    assert logistic_loss(logit, 1.0) == pytest.approx(-log_expit(logit))
    assert logistic_loss(logit, 0.0) == pytest.approx(-log_expit(-logit))


def test_identities_stop_at_the_size_limit():
    assert (identities(2, 3, 0.5) == 0.5 * np.eye(3)).all()
    with pytest.raises(InputError, match="10,000 x 500 x 500"):
        identities(10_000, 500)


def test_replay_scores_few_of_a_thousand_equal_arms_and_accepts_each_alike():
    """A chance of 1 in 1,000 over 10,000 rounds falls outside 2 to 22 once in 1,300 seeds."""
    scored, rng = [], np.random.default_rng(0)
    arms, features = np.arange(1000), per_arm_features(1000, 0)
    offer = Offer(features, np.ones(1), arms, 7, np.ones(1), np.zeros(1, int))

    def score(state, block, x, rng):
        scored.append(block)
        return 0.0

    accepted = sum(highest(score, None, offer, rng)[0] == 7 for _ in range(10_000))
    assert 2 <= accepted <= 22
    assert len(scored) < 20 * 10_000
