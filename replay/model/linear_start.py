"""The shrunk linear fits that trees start from, on as many columns as can be fitted quickly."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from replay.arrays import Floats, Integers
from replay.errors import InputError
from replay.log.batch import Batch
from replay.log.encoding import Encoding
from replay.log.problem import Problem
from replay.model.design import Design, design_for
from replay.model.fitting import fit_rows
from replay.model.likelihood import Curvature, Weights, likelihood
from replay.model.posterior import Posterior, Quadratic
from replay.model.predictors import spans
from replay.model.shrinkage import Shrinkage

# With w weights an arm, a pass costs rows * w^2, and an update of the variances arms * w^3.
_PASS_WORK, _UPDATE_WORK, _MOST_WEIGHTS = 4e9, 1e8, 400
_VARIANCE_UPDATES = 12
_SCREENED_CELLS = 1 << 20


def by_relevance(rows: Batch, arms: int) -> Integers:
    """The context's columns, those first whose value or size goes most with the arms' rewards."""
    total = np.bincount(rows.arm, rows.weight, arms).clip(1e-300)
    mean = np.bincount(rows.arm, rows.weight * rows.reward, arms) / total
    residual = rows.weight * (rows.reward - mean[rows.arm])
    residual = (residual / (np.abs(residual).max(initial=0) or 1)).astype(np.float32)
    width = rows.context.shape[1]
    head = rows.context[:: max(1, len(rows) // 10_000)]
    size = np.abs(head).mean(axis=0)
    scores, spreads = np.zeros((2, 2, arms, width))
    step = max(1, _SCREENED_CELLS // max(width, 1))
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        x, arm = rows.context[part], rows.arm[part]
        by_arm = csr_array((residual[part], (arm, np.arange(len(x)))), shape=(arms, len(x)))
        for kind, term in enumerate((x, np.abs(x) - size)):
            scores[kind] += by_arm @ term
            spreads[kind] += by_arm.power(2) @ term**2
    per_arm = (np.sum(scores**2 / spreads.clip(1e-30) - (spreads > 0), axis=1)) / np.sqrt(arms)
    common = scores.sum(axis=1) ** 2 / spreads.sum(axis=1).clip(1e-30) - 1
    return np.argsort(-np.maximum(per_arm, common).max(axis=0), kind="stable")


def most_features(problem: Problem, rows: int) -> int:
    blocks, others = problem.features.blocks, max(len(problem.outcomes) - 1, 1)
    weights = min((_PASS_WORK / max(rows, 1)) ** (1 / 2), (_UPDATE_WORK / blocks) ** (1 / 3))
    return max(int(min(weights, _MOST_WEIGHTS) / others), 1)


class Linear(NamedTuple):
    of_arms: Floats  # arms by outputs by weights on [1, context[columns]]
    of_candidates: Floats  # outputs by candidate features

    def times(self, factor: float) -> "Linear":
        return Linear(self.of_arms * factor, self.of_candidates * factor)


@dataclass(frozen=True, eq=False)
class LinearStart:
    problem: Problem
    encoding: Encoding
    columns: Integers

    @staticmethod
    def of(problem: Problem, encoding: Encoding, order: Integers, most: int) -> "LinearStart":
        """With at most `most` features, which take the context's columns in this order."""
        features = problem.features
        rank = np.append(0, 1 + np.argsort(order))[features.z_column]
        kept = np.sort(np.argsort(np.maximum(rank, features.arm_column), kind="stable")[:most])
        z_columns = np.union1d(0, features.z_column[kept])
        features = features._replace(
            arm_column=features.arm_column[kept],
            z_column=np.searchsorted(z_columns, features.z_column[kept]),
        )
        wanted = set(z_columns - 1)
        codes = [
            code.model_copy(
                update={"features": [code.features[j - span.start] for j in span if j in wanted]}
            )
            for code, span in spans(encoding)
        ]
        narrowed = encoding.model_copy(update={"context": codes})
        return LinearStart(replace(problem, features=features), narrowed, z_columns[1:] - 1)

    def logits(self, rows: Batch) -> Linear:
        """An output per outcome: the multinomial logit, or base rates if it has no fit."""
        outcomes = len(self.problem.outcomes)
        weights = np.zeros((len(self.problem.arms), outcomes, 1 + len(self.columns)))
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
        rows = replace(rows, context=rows.context[:, self.columns], table=None)
        return rows, design_for(problem, self.encoding, rows, True)
