import numpy as np
import pytest
from scipy import special
from scipy.optimize import approx_fprime

from replay.policies.parts.softmax import fill_logits, fill_revenue_gradient, softmax


@pytest.mark.parametrize("scale", [0, 1, 1000])
def test_probabilities_match_scipy(scale):
    rng = np.random.default_rng(0)
    for _ in range(20):
        theta, x, p = scale * rng.normal(size=(3, 5)), rng.normal(size=5), np.empty(3)
        fill_logits(theta.ravel(), x, p)
        outside = softmax(p, p)
        assert [outside, *p] == pytest.approx(special.softmax([0, *theta @ x]))


def test_revenue_gradient_matches_finite_differences():
    revenue, logits = np.array([0.5, 1, -2, 0.2]), np.array([-1, 0.3, 2])

    def mean(logits):
        return revenue @ special.softmax([0, *logits])

    p = np.empty(3)
    softmax(logits, p)
    assert fill_revenue_gradient(revenue, p, p) == pytest.approx(mean(logits))
    assert p == pytest.approx(approx_fprime(logits, mean), abs=1e-6)
