"""The constants of a multinomial-logit problem that the papers' bounds depend on.

A = diag(p) - pp' is the curvature of the loss in the K logits. With |theta| <= S and |x| <= X the
logits fill the ball of radius `reach` = S X. Over that ball, L is the largest eigenvalue of A and
1 / kappa is the smallest (Amani and Thrampoulidis 2021, Assumption 2).
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from replay.arrays import Floats

MOST_REACH = 200.0  # past this, kappa is reported as infinite rather than left to overflow


class CurvatureBounds(NamedTuple):
    kappa: float
    largest: float  # L


def norm_bound(theta: Floats) -> float:
    """S: the norm of all K rows of weights, stacked."""
    return float(np.linalg.norm(theta))


def kappa_at(logits: Floats) -> Floats:
    """1 / (smallest eigenvalue of A) for logits of shape (..., K). At the best arm, kappa*."""
    logits = np.asarray(logits, np.float64)
    tame = np.abs(logits).max(axis=-1) <= MOST_REACH
    inverse = _inverse_curvature(np.where(tame[..., None], logits, 0.0))
    return np.where(tame, np.linalg.eigvalsh(inverse)[..., -1], np.inf)


def paper_curvature(outcomes: int, reach: float) -> CurvatureBounds:
    """The paper's upper bounds: eq. 26 for kappa, and section 3 for L. `outcomes` is K."""
    if reach > MOST_REACH:
        return CurvatureBounds(np.inf, 1.0)
    odds = float(np.exp(reach))
    return CurvatureBounds(
        odds * (1 + outcomes * odds) ** 2, odds / (1 + odds + (outcomes - 1) / odds)
    )


def least_kappa(outcomes: int, reach: float) -> float:
    """The paper's lower bound on kappa (eq. 26), which is exact for K = 1."""
    if reach > MOST_REACH:
        return np.inf
    odds = float(np.exp(reach / np.sqrt(outcomes)))
    return odds * (1 + outcomes / odds) ** 2


@lru_cache(maxsize=256)
def tight_curvature(outcomes: int, reach: float) -> CurvatureBounds:
    """kappa and L themselves: in closed form for K = 1, otherwise by search over the logits."""
    if outcomes == 1:
        return CurvatureBounds(least_kappa(1, reach), 0.25)
    if reach > MOST_REACH:
        return CurvatureBounds(np.inf, 0.5)
    return CurvatureBounds(
        _highest(_log_kappa, outcomes, reach), _highest(_log_largest, outcomes, reach)
    )


def _inverse_curvature(logits: Floats) -> Floats:
    """A^-1 = diag(1 / p) + 11' / p_0, whose top eigenvalue is accurate where A's least is not."""
    odds = np.exp(logits)
    total = 1 + odds.sum(axis=-1)
    return total[..., None, None] * (np.eye(logits.shape[-1]) / odds[..., None] + 1)


def _log_kappa(logits: Floats) -> tuple[float, Floats]:
    p = np.exp(logits) / (1 + np.exp(logits).sum())
    values, vectors = np.linalg.eigh(_inverse_curvature(logits))
    return np.log(values[-1]), p - vectors[:, -1] ** 2 / p / values[-1]


def _log_largest(logits: Floats) -> tuple[float, Floats]:
    p = np.exp(logits) / (1 + np.exp(logits).sum())
    values, vectors = np.linalg.eigh(np.diag(p) - np.outer(p, p))
    value, v = max(values[-1], 1e-300), vectors[:, -1]
    return np.log(value), p * ((v - p @ v) ** 2 / value - 1)


def _highest(
    log_and_gradient: Callable[[Floats], tuple[float, Floats]], outcomes: int, reach: float
) -> float:
    """The maximum over the ball. Outcomes are exchangeable, so a few starts cover its peaks."""
    from scipy.optimize import minimize  # slow to import, and seldom needed

    def negated(unit: Floats) -> tuple[float, Floats]:
        value, gradient = log_and_gradient(reach * unit / max(1.0, float(np.linalg.norm(unit))))
        return -value, -reach * gradient

    ball = {"type": "ineq", "fun": lambda unit: 1 - unit @ unit, "jac": lambda unit: -2 * unit}
    best = -np.inf
    for first, second, rest in ((-1, 1, 0), (-1, 0.3, 0.3), (1, 1, 1), (1, 1, -0.1), (1, 0, -0.1)):
        start = np.array([first, second] + [rest] * (outcomes - 2), np.float64)
        start /= np.linalg.norm(start)
        found = minimize(negated, start, jac=True, method="SLSQP", constraints=ball, tol=1e-12)
        best = max(best, -negated(found.x)[0], -negated(start)[0])
    return float(np.exp(best))
