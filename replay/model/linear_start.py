"""The shrunk linear fits that trees start from, on as many columns as can be fitted quickly."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy.sparse import csr_array

from replay.arrays import Floats, Integers
from replay.errors import InputError
from replay.log.batch import Batch
from replay.log.encoding import ColumnCode, Encoding, Feature
from replay.log.problem import Problem
from replay.model.design import Design, design_for
from replay.model.fitting import fit_rows
from replay.model.likelihood import Curvature, Weights, likelihood
from replay.model.posterior import Posterior, Quadratic
from replay.model.predictors import spans
from replay.model.shrinkage import Shrinkage

# With w weights an arm, a pass costs rows * w^2, and an update of the variances arms * w^3.
_PASS_WORK, _UPDATE_WORK, _MOST_WEIGHTS = 4e9, 1e8, 200
_VARIANCE_UPDATES = 12
_PIECE_CELLS = 1 << 20
MOST_BENT, LEAST_ROWS_TO_BEND = 16, 1_000
_FEW_COLUMNS, _STANDS_OUT = 16, 4.0
_BENDS = 3  # for each number
_REACH = 2.4  # in standard deviations; bends are level beyond it
_MEASURED_ROWS = 10_000


def relevance(rows: Batch, arms: int) -> Floats:
    """For each column of the context, how far its value or size goes with rewards, as a z score."""
    if not rows.context.size:
        return np.zeros(rows.context.shape[1])
    total = np.bincount(rows.arm, rows.weight, arms).clip(1e-300)
    mean = np.bincount(rows.arm, rows.weight * rows.reward, arms) / total
    residual = rows.weight * (rows.reward - mean[rows.arm])
    residual = (residual / (np.abs(residual).max(initial=0) or 1)).astype(np.float32)
    width = rows.context.shape[1]
    head = rows.context[:: max(1, len(rows) // _MEASURED_ROWS)]
    size = np.abs(head).mean(axis=0)
    scores, spreads = np.zeros((2, 2, arms, width))
    step = max(1, _PIECE_CELLS // max(width, 1))
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        x, arm = rows.context[part], rows.arm[part]
        by_arm = csr_array((residual[part], (arm, np.arange(len(x)))), shape=(arms, len(x)))
        for kind, term in enumerate((x, np.abs(x) - size)):
            scores[kind] += by_arm @ term
            spreads[kind] += by_arm.power(2) @ term**2
    per_arm = np.sum(scores**2 / spreads.clip(1e-30), axis=1), np.sum(spreads > 0, axis=1).clip(1)
    common = scores.sum(axis=1) ** 2 / spreads.sum(axis=1).clip(1e-30)
    return np.maximum(_as_normal(*per_arm), _as_normal(common, 1)).max(axis=0)


def _as_normal(chi_squared: Floats, freedom: Integers | int) -> Floats:
    """Wilson and Hilferty's transform, which keeps the order where a p-value would underflow."""
    variance = 2 / (9 * freedom)
    return (np.cbrt(chi_squared / freedom) - 1 + variance) / np.sqrt(variance)


def most_features(problem: Problem, rows: int) -> int:
    blocks, others = problem.features.blocks, max(len(problem.outcomes) - 1, 1)
    weights = min((_PASS_WORK / max(rows, 1)) ** (1 / 2), (_UPDATE_WORK / blocks) ** (1 / 3))
    return max(int(min(weights, _MOST_WEIGHTS) / others), 1)


def described(rows: Batch) -> Floats:
    """Rows by candidate features, for rows that offer their logged arm alone."""
    return rows.candidate_features.reshape(len(rows), rows.candidate_features.shape[2])


class Linear(NamedTuple):
    of_arms: Floats  # arms by outputs by weights on [1, terms]
    of_candidates: Floats  # outputs by candidate features

    def times(self, factor: float) -> "Linear":
        return Linear(self.of_arms * factor, self.of_candidates * factor)


class Terms(BaseModel):
    """What the linear model weighs: some columns of the context, and then the bends of some.

    Trees need many rows to find a smooth curve for each arm, which a few shrunk weights hold.
    """

    columns: list[int]
    bent: list[int] = []
    centres: list[float] = []  # of the bent columns
    scales: list[float] = []
    means: list[float] = []  # of the bends

    @staticmethod
    def of(columns: Integers, bent: Integers, context: Floats) -> "Terms":
        if not len(bent):
            return Terms(columns=columns.tolist())
        numbers = context[:, bent].astype(np.float64)
        terms = Terms(
            columns=columns.tolist(),
            bent=bent.tolist(),
            centres=numbers.mean(axis=0).tolist(),
            scales=numbers.std(axis=0).tolist(),
            means=[0.0] * (_BENDS * len(bent)),
        )
        means = terms.read(context)[:, len(columns) :].mean(axis=0, dtype=np.float64)
        return terms.model_copy(update={"means": means.tolist()})

    def read(self, context: Floats) -> Floats:
        """Rows by terms. Bends are ever smaller Chebyshev polynomials of a squashed number."""
        if not self.bent:
            return context[:, self.columns]
        centres, scales, means = (
            np.array(each, "f4") for each in (self.centres, self.scales, self.means)
        )
        t = ((context[:, self.bent] - centres) / (scales * _REACH)).clip(-1, 1)
        u = t * (1.5 - 0.5 * t * t)
        second = 2 * u * u - 1
        bends = second, 0.8 * u * (2 * second - 1), second * second - 0.5
        terms = np.concatenate([context[:, self.columns], *bends], axis=1)
        terms[:, len(self.columns) :] -= means
        return terms


@dataclass(frozen=True, eq=False)
class LinearStart:
    """Its problem and encoding are those of the terms."""

    problem: Problem
    encoding: Encoding
    terms: Terms
    kind: Integers  # of the constant and each term: those of a kind share their prior variances

    @staticmethod
    def of(problem: Problem, encoding: Encoding, rows: Batch, relevant: Floats) -> "LinearStart":
        """With as many features as are quick to fit, the most relevant first."""
        order = np.argsort(-relevant, kind="stable")
        features, most = problem.features, most_features(problem, len(rows))
        rank = np.append(0, 1 + np.argsort(order))[features.z_column]
        kept = np.sort(np.argsort(np.maximum(rank, features.arm_column), kind="stable")[:most])
        arm_column, z_column = features.arm_column[kept], features.z_column[kept]
        columns = np.setdiff1d(z_column, 0) - 1

        sample = rows.context[:: max(1, len(rows) // _MEASURED_ROWS)]
        numbers = order[np.isin(order, columns)] if len(rows) >= LEAST_ROWS_TO_BEND else order[:0]
        bent = numbers[np.array([len(np.unique(sample[:, j])) > 2 for j in numbers], bool)]
        added = _BENDS * np.cumsum(np.sum(z_column == bent[:, None] + 1, axis=1))
        bent = np.sort(bent[len(kept) + added <= most][:MOST_BENT])
        # A bend is crossed with the same arm features as its number is.
        which, feature = np.nonzero(z_column == np.tile(bent, _BENDS)[:, None] + 1)
        features = features._replace(
            arm_column=np.append(arm_column, arm_column[feature]),
            z_column=np.append(np.searchsorted(columns, z_column), 1 + len(columns) + which),
        )

        wanted = set(columns.tolist())
        codes = [
            code.model_copy(
                update={"features": [code.features[j - span.start] for j in span if j in wanted]}
            )
            for code, span in spans(encoding)
        ]
        bend = Feature(name="bend", column="bends", kind="number", centre=0)
        codes.append(
            ColumnCode(column="bends", kind="list", features=[bend] * (_BENDS * len(bent)))
        )
        # Kept apart, bends vanish where effects are straight, and idle columns drown no others.
        stands_out = (relevant > _STANDS_OUT) & (len(columns) > _FEW_COLUMNS)
        kind = np.concatenate([[0], stands_out[columns], 2 + np.tile(stands_out[bent], _BENDS)])
        return LinearStart(
            replace(problem, features=features),
            encoding.model_copy(update={"context": codes}),
            Terms.of(columns, bent, sample),
            kind,
        )

    def logged(self, linear: Linear, rows: Batch) -> Floats:
        """Outputs by rows: a fit at the logged arms, for rows that offer no other."""
        weights = linear.of_arms
        sums = weights[:, :, 0].T.take(rows.arm, axis=1)
        step = max(1, _PIECE_CELLS // weights[0].size)
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            terms = self.terms.read(rows.context[part])
            sums[:, part] += np.einsum("roj,rj->or", weights[rows.arm[part], :, 1:], terms)
        return sums + linear.of_candidates @ described(rows).T

    def logits(self, rows: Batch) -> Linear:
        """An output per outcome: the multinomial logit, or base rates if it has no fit."""
        outcomes = len(self.problem.outcomes)
        width = 1 + len(self.terms.columns) + len(self.terms.means)
        weights = np.zeros((len(self.problem.arms), outcomes, width))
        listed = np.zeros((outcomes, len(self.problem.candidate_names)))
        if len(np.unique(rows.outcome)) > 1:
            try:
                rows, design = self._design(self.problem, rows)
                mode = fit_rows(self.problem, design, rows).mode
                weights[:, 1:], listed[1:] = (
                    design.arm_weights(mode),
                    design.candidate_weights(mode),
                )
                return Linear(weights, listed)
            except InputError:
                pass
        weight = rows.weight * len(rows) / (rows.weight.sum() or 1)
        weights[:, :, 0] = np.log(np.bincount(rows.outcome, weight, outcomes) + 0.5)
        return Linear(weights, listed)

    def amounts(self, rows: Batch, amount: Floats) -> Linear:
        """One output: least squares for an amount of mean 0 and variance 1, shrunk alike."""
        problem = replace(self.problem, outcomes=("below", "above"))
        rows, design = self._design(problem, replace(rows, outcome=(amount > 0).astype(np.int16)))
        weight = rows.weight * rows.weight.sum() / np.sum(rows.weight**2)
        mean = np.zeros((1, design.width))
        zero = Weights(mean, np.zeros((len(problem.arms), 1, design.own)))
        # At zero a logit has the curvature X'WX / 4, and under these weights the slope X'Wy / 2.
        seen = likelihood([design.rows(replace(rows, weight=weight), 4)], zero).curvature
        signed = design.rows(replace(rows, weight=weight * np.abs(amount)), 2)
        slope = likelihood([signed], zero, seen).gradient
        assert seen is not None
        shrinkage, noise = Shrinkage.start(design, mean, Quadratic(slope, seen), True), 1.0
        for _ in range(_VARIANCE_UPDATES):
            curvature = Curvature(1, seen.common / noise, seen.cross / noise)
            posterior = Posterior.of(
                Quadratic(zero.plus(slope, 1 / noise), curvature), shrinkage.prior
            )
            step = shrinkage.step(shrinkage.variance_fit(posterior))
            shrinkage = replace(shrinkage, variance=shrinkage.variance + 0.6 * step)
            noise = max(1 - posterior.mode.dot(slope) / weight.sum(), 1e-3)
        return Linear(design.arm_weights(posterior.mode), design.candidate_weights(posterior.mode))

    def _design(self, problem: Problem, rows: Batch) -> tuple[Batch, Design]:
        rows = replace(rows, context=self.terms.read(rows.context), table=None)
        design = design_for(problem, self.encoding, rows, True)
        group = 4 * design.group
        group[: len(design.z_column)] += self.kind[design.z_column]
        return rows, replace(design, group=np.unique(group, return_inverse=True)[1])
