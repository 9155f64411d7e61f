"""Predictions for rows that the model making them did not see, and how good they are."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import betainc, betaincinv

from replay.arrays import Floats, Integers
from replay.log.batch import Batch
from replay.log.problem import Problem
from replay.log.splitting import by_group, fold_of
from replay.model.fitted import FittedLogit
from replay.model.fitting import Solution, fit_rows
from replay.model.logit import outcome_probabilities

FOLDS = 4
BINS = 10
MOST_ARMS = 40


class HeldOut(NamedTuple):
    batch: Batch
    predicted: Floats  # rows by outcomes
    base: Floats  # the same from the other folds' outcome rates alone

    @property
    def seen(self) -> Floats:
        return np.eye(self.predicted.shape[1])[self.batch.outcome]

    @property
    def design_effect(self) -> float:
        """The variance of the summed errors, over what independent rows would give."""
        batch = self.batch
        if not batch.has_users:
            return 1.0
        errors = batch.weight * (self.seen - self.predicted).T
        by_user = sum((by_group(batch.unit, each) ** 2).sum() for each in errors)
        return max(float(by_user / (errors**2).sum().clip(1e-300)), 1.0)

    def losses(self, predicted: Floats) -> Floats:
        return -np.log(predicted[np.arange(len(self.batch)), self.batch.outcome].clip(1e-300))


def held_out(truth: FittedLogit, batch: Batch) -> HeldOut:
    """Refit without each fold in turn."""
    outcomes = len(truth.problem.outcomes)
    fold = fold_of(batch.unit, FOLDS)
    predicted, base = np.empty((2, len(batch), outcomes))
    near = Solution(truth.posterior.mode, truth.quadratic, truth.shrinkage, 0)
    for number in np.unique(fold):
        inside = fold == number
        train, test = batch.take(~inside), batch.take(inside)
        mode = fit_rows(truth.problem, truth.design, train, near=near).mode
        weights = truth.design.arm_weights(mode), truth.design.candidate_weights(mode)
        predicted[inside] = outcome_probabilities(*weights, test.offering(test.arm))[..., 0].T
        counts = np.bincount(train.outcome, train.weight, outcomes) + train.weight.min() / 2
        base[inside] = counts / counts.sum()
    return HeldOut(batch, predicted, base)


def calibration(problem: Problem, held: HeldOut) -> pl.DataFrame:
    """Predicted against observed rates, by size of prediction and for the commonest arms.

    `surprise` is the two-sided chance of a gap as large, were the prediction right.
    """
    arms, place = commonest(held.batch.arm, MOST_ARMS)
    arm_names = [problem.arms[arm] for arm in arms]
    parts, effect = [], held.design_effect
    for k in range(1, len(problem.outcomes)):
        predicted = held.predicted[:, k]
        edges = np.unique(np.quantile(predicted, np.arange(1, BINS) / BINS))
        bins = np.searchsorted(edges, predicted), [str(i + 1) for i in range(len(edges) + 1)]
        for by, (group, names) in (("outcome", bins), ("arm", (place, arm_names))):
            seen = held.batch.outcome == k
            rates = _rates(held.batch.weight, predicted, seen, group, names, effect)
            parts.append(
                rates.select(
                    pl.lit(by).alias("by"), pl.lit(problem.outcomes[k]).alias("outcome"), pl.all()
                )
            )
    return pl.concat(parts)


def commonest(arm: Integers, most: int) -> tuple[Integers, Integers]:
    """The commonest arms, and each row's place among them. The other arms share the next place."""
    counts = np.bincount(arm)
    arms = np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]
    place = np.full(len(counts), len(arms))
    place[arms] = np.arange(len(arms))
    return arms, place[arm]


def _rates(
    weight: Floats,
    predicted: Floats,
    seen: Floats,
    group: Integers,
    names: list[str],
    effect: float,
) -> pl.DataFrame:
    rows = np.bincount(group, minlength=len(names))[: len(names)]
    filled = np.flatnonzero(rows)
    total, squares, expected, found = (
        np.bincount(group, weight * values)[filled] for values in (1, weight, predicted, seen)
    )
    rate, observed, size = expected / total, found / total, total**2 / squares / effect
    hits, misses = (observed * size).clip(1e-300), ((1 - observed) * size).clip(1e-300)
    tails = betainc(hits, misses + 1, rate), betainc(misses, hits + 1, 1 - rate)
    return pl.DataFrame(
        {
            "group": [names[i] for i in filled],
            "rows": rows[filled],
            "predicted": rate,
            "observed": observed,
            "low": np.where(observed > 0, betaincinv(hits, misses + 1, 0.025), 0),
            "high": np.where(observed < 1, betaincinv(hits + 1, misses, 0.975), 1),
            "surprise": (2 * np.minimum(*tails)).clip(0, 1),
        }
    )
