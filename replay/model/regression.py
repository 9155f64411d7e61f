"""`replay.fit_mnl`: multinomial logistic regression on a matrix as given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg import qr, solve_triangular

from replay.arrays import Flags, Floats, Integers
from replay.categorical import softmax
from replay.errors import InputError, listing
from replay.model.likelihood import Observations, Weights, likelihood

MOST_WEIGHTS = 10_000
MOST_STEPS = 100
_SAMPLE_ROWS_PER_COLUMN = 400  # of each outcome


@dataclass(frozen=True, eq=False)
class Regression:
    """Row k - 1 is for outcome k. Outcome 0 is the reference."""

    coef: Floats
    loglik: float  # without the penalty
    _covariance: Callable[[], Floats] = field(repr=False)

    @cached_property
    def stderr(self) -> Floats:
        """On many rows this costs about as much as the fit, so it waits until it is read."""
        return np.sqrt(self._covariance().diagonal()).reshape(self.coef.shape)

    def predict(self, X: Any) -> Floats:
        """The probability of each outcome 0..K, for each row."""
        logits = self.coef @ np.atleast_2d(np.asarray(X, np.float64)).T
        return softmax(np.vstack([np.zeros(logits.shape[1]), logits])).T

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled fit carries its covariance, not the rows."""
        return Regression, (self.coef, self.loglik, self._covariance().copy)


def fit_mnl(X: Any, y: Any, penalty: float = 0.0) -> Regression:
    """Maximise the log-likelihood less penalty / 2 times the sum of squared coefficients.

    No constant is added to X. `y` holds outcomes 0..K.
    """
    x, outcome = _checked(X, y, penalty)
    others, d = max(int(outcome.max()), 1), x.shape[1]
    basis, gram = _conditioned(x, penalty)
    if basis is not None:
        x = x @ basis
    to_given = np.kron(np.eye(others), np.eye(d) if basis is None else basis)
    objective = _Objective(x, outcome, np.ones(len(x)), penalty * to_given.T @ to_given)

    theta, value, inverse = np.zeros(others * d), None, None
    if len(x) > 4 * _SAMPLE_ROWS_PER_COLUMN * d * (others + 1):
        theta, value = _from_a_sample(objective, gram)
    if value is None:
        theta, step, value, inverse = _newton(objective, theta, 1e-12)
        if not penalty and (moving := _still_moving(step, gram)).any():
            raise InputError(
                f"X separates outcome {listing(np.flatnonzero(moving) + 1)} from another perfectly "
                "on some rows, so coefficients grow without end. Pass a penalty, such as penalty=1."
            )
    covariance = partial(_inverse_at, objective, theta, value) if inverse is None else inverse.copy
    return Regression(
        (to_given @ theta).reshape(others, d),
        value + objective.penalty(theta),
        lambda: to_given @ covariance() @ to_given.T,
    )


class _Objective:
    def __init__(self, x: Floats, outcome: Integers, weight: Floats, ridge: Floats) -> None:
        self.rows, self.ridge = (
            Observations.of(x, np.zeros(len(x), np.int32), outcome, weight),
            ridge,
        )

    def penalty(self, theta: Floats) -> float:
        return float(theta @ self.ridge @ theta) / 2

    def at(self, theta: Floats, curvature: bool) -> tuple[float, Floats, Any]:
        """The value, its gradient and, if asked, the inverse of minus its Hessian."""
        common = theta.reshape(-1, self.rows.x.shape[1])
        found = likelihood([self.rows], Weights(common, np.zeros((1, len(common), 0))), curvature)
        inverse = found.curvature and _inverse(found.curvature.common + self.ridge)
        gradient = found.gradient.common.ravel() - self.ridge @ theta
        return found.value - self.penalty(theta), gradient, inverse

    def climb(
        self, theta: Floats, step: Floats, value: float, curvature: bool
    ) -> tuple[Floats, float, Floats, Any]:
        """Take the step, halved until it does no harm."""
        for _ in range(MOST_STEPS):
            reached = self.at(theta + step, curvature)
            if reached[0] >= value - 1e-11 * abs(value):
                return theta + step, *reached
            step = step / 2
        raise _no_convergence()


def _newton(
    objective: _Objective, theta: Floats, tolerance: float
) -> tuple[Floats, Floats, float, Floats]:
    """The optimum, the last step to it, its value and its inverse curvature."""
    value, gradient, inverse = objective.at(theta, curvature=True)
    for _ in range(MOST_STEPS):
        step = inverse @ gradient
        if (gain := float(step @ gradient) / 2) < tolerance:
            return theta + step, step, value + gain, inverse
        theta, value, gradient, inverse = objective.climb(theta, step, value, curvature=True)
    raise _no_convergence()


def _from_a_sample(objective: _Objective, gram: Floats) -> tuple[Floats, float | None]:
    """Newton on a sample that keeps rare outcomes, then BFGS from its curvature on all rows.

    That needs no Hessian of all rows. Returns the optimum and its value or, where the sample was
    too poor a guide to be sure of it, a good start and None.
    """
    x, _, outcome, _ = objective.rows
    size = len(objective.ridge)
    chance = np.minimum(_SAMPLE_ROWS_PER_COLUMN * x.shape[1] / np.bincount(outcome).clip(1), 1)
    kept = np.flatnonzero(np.random.default_rng(0).random(len(x)) < chance[outcome])
    # A row's worth of ridge, as the sample may be separable or collinear where the data are not.
    ridge = objective.ridge + np.kron(np.eye(size // len(gram)), gram / len(x))
    sample = _Objective(x[kept], outcome[kept], 1 / chance[outcome[kept]], ridge)
    start, _, _, inverse = _newton(sample, np.zeros(size), 1e-5 * len(x))

    theta = start
    value, gradient, _ = objective.at(theta, curvature=False)
    for _ in range(30):
        step = inverse @ gradient
        if (gain := float(step @ gradient) / 2) < 1e-6:
            # Curvature changes with the logits, so it holds only while they have moved little.
            if np.abs(x @ (theta - start).reshape(-1, len(gram)).T).max() > 3:
                break
            return theta + step, None if _still_moving(step, gram).any() else value + gain
        before, slope_before = theta, gradient
        theta, value, gradient, _ = objective.climb(theta, step, value, curvature=False)
        moved, turned = theta - before, slope_before - gradient
        if (bend := moved @ turned) > 0:
            pushed = inverse @ turned
            half = np.outer(moved, moved * (1 + turned @ pushed / bend) / 2 - pushed) / bend
            inverse = inverse + half + half.T
    return start, None


def _inverse_at(objective: _Objective, theta: Floats, value: float) -> Floats:
    found, _, inverse = objective.at(theta, curvature=True)
    if not np.isclose(found, value, rtol=1e-10, atol=1e-4):
        raise InputError("X was changed after the fit. Read stderr first, or fit a copy of X.")
    return inverse


def _inverse(matrix: Floats) -> Floats:
    """Of a positive semi-definite matrix, whatever the scales of its columns."""
    scale = 1 / np.sqrt(np.maximum(matrix.diagonal(), 1e-150))
    scales = np.outer(scale, scale)
    return np.linalg.inv(matrix * scales + 1e-15 * np.eye(len(matrix))) * scales


def _conditioned(x: Floats, penalty: float) -> tuple[Floats | None, Floats]:
    """A change of basis, if columns are too alike to square, and the Gram matrix after it."""
    d = x.shape[1]
    with np.errstate(invalid="ignore", over="ignore"):
        gram = x.T @ x + penalty * np.eye(d)
    if not np.isfinite(gram).all():
        row, column = np.argwhere(~(np.abs(x) < 1e140))[0]
        raise InputError(
            f"X holds {x[row, column]} at row {row + 1}, column {column + 1}. Fill or drop "
            "values that are missing or out of range."
        )
    norms = np.sqrt(gram.diagonal())
    if norms.all() and np.linalg.eigvalsh(gram / np.outer(norms, norms))[0] > 1e-7:
        return None, gram
    upper = qr(np.vstack([x, np.sqrt(penalty) * np.eye(d)]), mode="raw")[1]
    redundant = np.flatnonzero(np.abs(upper.diagonal()) <= 1e-11 * norms)
    if len(redundant):
        raise InputError(
            f"Column {redundant[0] + 1} of X is zero, or a combination of earlier columns (such "
            "as a second constant), so the coefficients are not determined. Drop it, or raise "
            "the penalty."
        )
    return solve_triangular(upper, np.eye(d)), np.eye(d)


def _still_moving(last_step: Floats, gram: Floats) -> Flags:
    """Under separation the likelihood levels off while each step still moves logits by about 1."""
    by_outcome = last_step.reshape(-1, len(gram))
    return np.einsum("ki,ij,kj->k", by_outcome, gram, by_outcome) > 0.25


def _no_convergence() -> InputError:
    return InputError("The fit did not converge. Pass a larger penalty, or rescale X's columns.")


def _checked(X: Any, y: Any, penalty: float) -> tuple[Floats, Integers]:
    try:
        x, labels = np.require(X, np.float64, ["C", "W", "E"]), np.asarray(y, np.float64)
    except (TypeError, ValueError):
        raise InputError("X and y must hold numbers. Encode labels first, y as 0..K.") from None
    if x.ndim != 2 or not x.size or labels.shape != x.shape[:1]:
        raise InputError(
            f"X must be rows by columns and y one outcome per row, not of shapes {x.shape} and "
            f"{labels.shape}."
        )
    if not 0 <= penalty < np.inf:
        raise InputError(f"penalty must be a number of at least 0, not {penalty}.")
    if (wrong := ~((labels >= 0) & (labels == np.floor(labels)))).any():
        row = wrong.argmax()
        raise InputError(f"y must hold whole numbers 0..K, and row {row + 1} is {labels[row]}.")
    if labels.max() * x.shape[1] > MOST_WEIGHTS:
        raise InputError(
            f"Outcomes up to {labels.max():,.0f} and {x.shape[1]:,} columns need more than "
            f"{MOST_WEIGHTS:,} coefficients, which is the limit. Number the outcomes 0..K, or "
            "drop columns."
        )
    outcome = labels.astype(np.int16)
    unseen = np.flatnonzero(np.bincount(outcome, minlength=2) == 0)
    if len(unseen) and not penalty:
        raise InputError(
            f"y never takes the value {listing(unseen)}, so there is no finite fit. Number the "
            "outcomes 0..K without gaps, or pass a penalty."
        )
    return x, outcome
