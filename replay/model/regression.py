"""`replay.fit_mnl`: multinomial logistic regression on a matrix as given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import qr, solve_triangular

from replay.arrays import Flags, Floats, Integers
from replay.categorical import softmax
from replay.errors import InputError, listing
from replay.model.likelihood import Curvature, Observations, Weights, likelihood
from replay.model.newton import Point, Step, newton

MOST_WEIGHTS = 10_000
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
    ridge = penalty * to_given.T @ to_given
    rows = Observations.of(x, np.zeros(len(x), np.int32), outcome, np.ones(len(x)))
    start, guide = Weights(np.zeros((others, d)), np.zeros((1, others, 0))), None
    if len(x) > 4 * _SAMPLE_ROWS_PER_COLUMN * d * (others + 1):
        # A row's worth of ridge, as the sample may be separable or collinear where X is not.
        extra = np.kron(np.eye(others), gram / len(x))
        near, step = _maximised(_sample(rows), start, ridge + extra, 1e-5 * len(x))
        start = near.at.plus(step.change)
        guide = Curvature(others, near.seen.curvature.common + extra, near.seen.curvature.cross)
    end, step = _maximised(rows, start, ridge, 1e-6 if guide else 1e-12, guide)
    best = end.at.plus(step.change)
    # Curvature changes with the logits, so the guide holds only while they have moved little.
    if guide and np.abs(x @ (best.common - start.common).T).max() > 3:
        end, step = _maximised(rows, start, ridge, 1e-12)
        best = end.at.plus(step.change)
    if not penalty and (moving := _still_moving(step.change.common, gram)).any():
        raise InputError(
            f"X separates outcome {listing(np.flatnonzero(moving) + 1)} from another perfectly "
            "on some rows, so coefficients grow without end. Pass a penalty, such as penalty=1."
        )
    value, gradient, curvature = end.seen
    loglik = value + gradient.plus(curvature.times(step.change), -0.5).dot(step.change)

    def covariance() -> Floats:
        seen = likelihood([rows], best) if curvature is guide else end.seen
        if not np.isclose(seen.value, loglik, rtol=1e-10, atol=1e-2):
            raise InputError("X was changed after the fit. Read stderr first, or fit a copy of X.")
        return to_given @ _inverse(seen.curvature.common + ridge) @ to_given.T

    return Regression((to_given @ best.common.ravel()).reshape(others, d), loglik, covariance)


def _maximised(
    rows: Observations, at: Weights, ridge: Floats, tolerance: float, guide: Curvature | None = None
) -> tuple[Point, Step]:
    def penalty(weights: Weights) -> float:
        return float(weights.common.ravel() @ ridge @ weights.common.ravel()) / 2

    before: list[Floats] = []

    def step_from(point: Point) -> Step:
        theta = point.at.common.ravel()
        bend: Any = point.seen.curvature.common + ridge
        slope = point.seen.gradient.common.ravel() - ridge @ theta
        if before and point.seen.curvature is guide:  # BFGS corrects the guide along each step
            moved, turned, bend = theta - before[0], before[1] - slope, before[2]
            if moved @ turned > 0:
                pushed = bend @ moved
                bend = (
                    bend
                    + np.outer(turned, turned / (moved @ turned))
                    - np.outer(pushed, pushed / (moved @ pushed))
                )
        before[:] = theta, slope, bend
        change = _inverse(bend) @ slope
        last = float(change @ slope) / 2 < tolerance
        return Step(Weights(change.reshape(at.common.shape), at.own), penalty, last)

    return newton(lambda: [rows], at, step_from, guide, guided_passes=12)


def _sample(rows: Observations) -> Observations:
    """Keeps rare outcomes, and weights the others up."""
    x, arm, outcome, _ = rows
    chance = np.minimum(_SAMPLE_ROWS_PER_COLUMN * x.shape[1] / np.bincount(outcome).clip(1), 1)
    kept = np.flatnonzero(np.random.default_rng(0).random(len(x)) < chance[outcome])
    return Observations.of(x[kept], arm[kept], outcome[kept], 1 / chance[outcome[kept]])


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
    return np.einsum("ki,ij,kj->k", last_step, gram, last_step) > 0.25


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
