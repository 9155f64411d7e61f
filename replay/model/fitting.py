"""Fits the multinomial logit to a log's batches, learning the shrinkage as it goes."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from replay.arrays import Floats
from replay.errors import InputError
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.prices import typical_rewards, with_learned_pay
from replay.log.problem import Problem
from replay.model.design import Design, design_for, plain_encoding
from replay.model.fitted import FittedLogit
from replay.model.likelihood import Curvature, Observations, Weights
from replay.model.newton import Point, Step, newton
from replay.model.posterior import Posterior, Quadratic
from replay.model.shrinkage import Shrinkage
from replay.runtime.tasks import generator

SAMPLE_ROWS = 262_144  # a longer log is fitted on a sample first, and then streamed
_SAMPLE_CELLS = 1 << 24
_PASSES_THAT_LEARN = 30
_UPDATES_PER_PASS = 4
_TOLERANCE = 0.01  # in squared standard errors, over all weights
_SHORT_STEP = 0.03  # in logits


class Solution(NamedTuple):
    mode: Weights
    quadratic: Quadratic
    shrinkage: Shrinkage
    passes: int


def fit_logit(log: Log, shrink: bool = True) -> FittedLogit:
    problem = log.problem
    most = min(SAMPLE_ROWS, _SAMPLE_CELLS // problem.features.dimension)
    sample = log.sample(most, generator(0, "fit"))
    if not len(sample) or len(problem.outcomes) < 2:
        raise InputError("A fit needs a log with rows, and at least two outcomes.")
    problem = with_learned_pay(problem, sample)
    encoding = log.encoding or plain_encoding(problem)
    design = design_for(problem, encoding, sample, shrink)
    solution, rows = fit_rows(problem, design, sample, shrink), len(log)
    if rows > most:
        scale = _weight_scale(problem, sample)
        chunks = lambda: (design.rows(batch, scale) for batch in log.batches())  # noqa: E731
        grown = replace(solution.shrinkage, least=solution.shrinkage.least * most / rows)
        seen = solution.quadratic.curvature
        guide = replace(seen, common=seen.common * rows / most, cross=seen.cross * rows / most)
        solution = _climb(chunks, solution.mode, lambda _: grown, guide)
    return FittedLogit(
        problem=problem,
        encoding=encoding,
        design=design,
        quadratic=solution.quadratic,
        shrinkage=solution.shrinkage,
        rows=rows,
        passes=solution.passes,
        revenue_error=_revenue_error(problem, sample) * np.sqrt(len(sample) / rows),
    )


def fit_rows(
    problem: Problem,
    design: Design,
    batch: Batch,
    shrink: bool = True,
    near: Solution | None = None,
) -> Solution:
    """The fit to rows in memory."""
    rows = design.rows(batch, _weight_scale(problem, batch))
    counts = np.bincount(rows.outcome, rows.weight, len(problem.outcomes)) + 0.5
    mean = np.zeros((len(counts) - 1, design.width))
    mean[:, 0] = np.log(counts[1:] / counts[0])
    if near:
        return _climb(lambda: [rows], near.mode, lambda _: near.shrinkage)
    start = Weights(mean, np.zeros((len(problem.arms), len(mean), design.own)))
    return _climb(lambda: [rows], start, lambda seen: Shrinkage.start(design, mean, seen, shrink))


def _climb(
    chunks: Callable[[], Iterable[Observations]],
    at: Weights,
    first_shrinkage: Callable[[Quadratic], Shrinkage],
    guide: Curvature | None = None,
) -> Solution:
    search = _VarianceSearch(first_shrinkage, guide)
    end, step = newton(chunks, at, search.step, guide, guided_passes=1)
    return Solution(end.at.plus(step.change), _quadratic(end), search.shrinkage, end.passes)


def _error_after(step: Weights, quadratic: Quadratic) -> float:
    """A bound on the squared error, in standard errors, that Newton's step would leave.

    That is the step itself, but a step that is short in logits leaves only its square. On a long
    log this saves the pass that would merely confirm it.
    """
    common, own = (np.linalg.norm(part, axis=-1).max() for part in step)
    length = step.dot(quadratic.curvature.times(step))
    return float(length * (common + own) ** 2 if common + own < _SHORT_STEP else length)


def _quadratic(point: Point) -> Quadratic:
    _, gradient, curvature = point.seen
    return Quadratic(gradient.plus(curvature.times(point.at)), curvature)


class _VarianceSearch:
    """Improves the variances between passes, which needs no rows."""

    def __init__(self, first: Callable[[Quadratic], Shrinkage], guide: Curvature | None) -> None:
        self.first, self.guide = first, guide

    def step(self, point: Point) -> Step:
        quadratic = _quadratic(point)
        if point.passes == 1:
            self.shrinkage = self.first(quadratic)
            self.pace = np.ones_like(self.shrinkage.variance)
            self.last = np.zeros_like(self.pace)
        posterior = self.update(quadratic, _UPDATES_PER_PASS * (point.passes <= _PASSES_THAT_LEARN))
        change = posterior.mode.plus(point.at, -1)
        # Unshrunk weights of separated columns creep while the likelihood hardly moves.
        tolerance = _TOLERANCE if len(self.pace) else _TOLERANCE**3
        sure = self.settled and quadratic.curvature is not self.guide
        return Step(
            change, posterior.prior.penalty, sure and _error_after(change, quadratic) < tolerance
        )

    def update(self, quadratic: Quadratic, most: int) -> Posterior:
        posterior, self.settled = Posterior.of(quadratic, self.shrinkage.prior), not most
        for _ in range(most):
            variance_fit = self.shrinkage.variance_fit(posterior)
            step, variance = self.shrinkage.step(variance_fit), self.shrinkage.variance
            error = (variance + variance_fit.noise) * np.sqrt(2 / variance_fit.freedom)
            if (np.abs(step) < 0.05 * np.minimum(error, variance + 1 / self.shrinkage.size)).all():
                self.settled = True
                break
            # Components that compete overshoot together, so a reversal slows one down.
            self.pace = np.minimum(self.pace * np.where(step * self.last < 0, 0.6, 1.3), 1)
            self.last = step
            self.shrinkage = replace(self.shrinkage, variance=variance + self.pace * step)
            posterior = Posterior.of(quadratic, self.shrinkage.prior)
        return posterior


def _weight_scale(problem: Problem, batch: Batch) -> float:
    """Scales weights so that they count the information in the rows, not the rows they stand for.

    It is the ratio of the likelihood's curvature to its score's variance, at the base rates.
    """
    total = np.bincount(batch.outcome, batch.weight, len(problem.outcomes))
    squares = np.bincount(batch.outcome, batch.weight**2, len(total))
    rates = (total + batch.weight.min() / 2) / (total.sum() + len(total) * batch.weight.min() / 2)
    surprise = 1 - 2 * rates + rates @ rates
    return float(total @ surprise / (squares @ surprise))


def _revenue_error(problem: Problem, batch: Batch) -> Floats:
    """The standard error of each outcome's revenue, where a reward column varies within it."""
    outcomes = len(problem.outcomes)
    errors = batch.weight * (typical_rewards(problem, batch) - problem.revenue[batch.outcome])
    total = np.bincount(batch.outcome, batch.weight, outcomes)
    return np.sqrt(np.bincount(batch.outcome, errors**2, outcomes)) / np.where(total, total, 1)
