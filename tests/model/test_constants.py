import numpy as np
import pytest

from replay.model.constants import (
    kappa_at,
    least_kappa,
    norm_bound,
    paper_curvature,
    tight_curvature,
)


def eigenvalues(logits):
    p = np.exp(logits) / (1 + np.exp(logits).sum(axis=1, keepdims=True))
    return np.linalg.eigvalsh(p[:, :, None] * (np.eye(p.shape[1]) - p[:, None, :]))


@pytest.mark.parametrize(
    ("outcomes", "reach"), [(1, 3.0), (2, 0.3), (2, 3.0), (3, 1.0), (3, 6.0), (4, 0.5), (4, 2.5)]
)
def test_tight_constants_are_the_extremes_of_a_dense_sample(outcomes, reach):
    directions = np.random.default_rng(0).normal(size=(20_000, outcomes))
    logits = reach * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    logits[:1000] *= np.linspace(0, 1, 1000)[:, None]
    sample = eigenvalues(logits)
    tight, bound = tight_curvature(outcomes, reach), paper_curvature(outcomes, reach)
    assert 1 - 1e-9 <= tight.kappa * sample.min() <= 1.02
    assert 1 - 1e-9 <= tight.largest / sample.max() <= 1.02
    assert least_kappa(outcomes, reach) <= tight.kappa <= bound.kappa
    assert tight.largest <= bound.largest


def test_values_worked_by_hand():
    assert paper_curvature(2, np.log(2)) == pytest.approx((2 * 25, 2 / 3.5))
    assert tight_curvature(1, 3.0) == pytest.approx((2 + 2 * np.cosh(3), 0.25))
    assert tight_curvature(2, 0.0) == pytest.approx((9, 1 / 3))
    assert norm_bound(np.array([[3.0, 0], [0, 4]])) == 5


def test_kappa_at_given_logits():
    logits = np.random.default_rng(1).normal(size=(5, 3))
    assert kappa_at(logits) == pytest.approx(1 / eigenvalues(logits)[:, 0])
    assert kappa_at(np.array([50.0])) == pytest.approx(np.exp(50))


def test_huge_logits_give_infinity_not_an_overflow():
    assert kappa_at(np.array([1000.0, -1000.0])) == np.inf
    assert tight_curvature(3, 1000.0) == (np.inf, 0.5)
    assert paper_curvature(3, 1000.0).kappa == np.inf
    assert np.log(tight_curvature(3, 150.0).kappa) == pytest.approx(150 * np.sqrt(2))
