"""Fits boosted trees that start from the shrunk multinomial logit."""

from dataclasses import dataclass, replace

import numpy as np

from replay.arrays import Flags, Floats, Integers
from replay.log.batch import Batch
from replay.log.encoding import Encoding
from replay.log.prices import typical_rewards
from replay.log.problem import Problem
from replay.log.splitting import lottery
from replay.model.boosted import BOOSTED, BoostedModel
from replay.model.confounding import balancing_weights, weights_matter
from replay.model.design import plain_encoding
from replay.model.forest import NO_TREES, Forest
from replay.model.growing import Task, grow
from replay.model.linear_start import LinearStart, described, relevance
from replay.model.predictors import Predictors, all_levels, arm_predictors, source_columns
from replay.model.reward import logged_revenue
from replay.runtime.tasks import generator, one_blas_thread

__all__ = ["BOOSTED", "BoostedModel", "fit_boosted", "source_columns"]

HELD_OUT = 0.15
MOST_TREE_COLUMNS = 100
# Of the commoner class, trees see this many rows per row of the rarer, and at least the second.
_PER_EVENT, _LEAST_KEPT = 3, 20_000


def fit_boosted(
    problem: Problem, encoding: Encoding | None, rows: Batch, seed: int
) -> BoostedModel:
    """The fit to rows in memory, whose table holds the `source_columns`.

    Weighting by 1 / propensity wastes most of a greedy log, so it is done only if the plain fit's
    residuals show that the logger knew more than the context holds.
    """
    rows = rows.take(np.argsort(rows.row, kind="stable"))
    rows = rows if rows.weight.all() else rows.take(rows.weight > 0)
    rows = rows.offering(rows.arm) if problem.slots_differ else rows
    encoding = encoding or plain_encoding(problem)
    with one_blas_thread():
        model = _fit(problem, encoding, rows, seed)
        if np.ptp(rows.propensity if len(rows) else 0) and weights_matter(
            rows, logged_revenue(model, rows)
        ):
            model = _fit(problem, encoding, replace(rows, weight=balancing_weights(rows)), seed)
    return model


def _fit(problem: Problem, encoding: Encoding, rows: Batch, seed: int) -> BoostedModel:
    rng = generator(seed, "boosting")
    rows = replace(rows, reward=typical_rewards(problem, rows))
    held_out = lottery(rows.unit, int(rng.integers(2**63))) < HELD_OUT
    relevant = relevance(replace(rows, weight=rows.weight * ~held_out), len(problem.arms))
    linear = LinearStart.of(problem, encoding, rows, relevant)
    wanted = np.argsort(-relevant, kind="stable")[:MOST_TREE_COLUMNS]
    predictors = Predictors.of(encoding, rows, wanted)
    of_arms = arm_predictors(problem, rows)
    trees = _Trees(rows, predictors, of_arms, predictors.read(rows), held_out, rng)

    weights = [linear.logits(rows)]
    forests = trees.for_outcomes(linear.logged(weights[0], rows))
    outcomes = len(problem.outcomes)
    revenue, amount = np.array(problem.revenue, np.float64), np.full(outcomes, -1)
    revenue_range = np.column_stack([revenue, revenue])
    for group in _paid_alike(problem, rows):
        chosen = np.flatnonzero(np.isin(rows.outcome, group))
        reward, weight = rows.reward[chosen], rows.weight[chosen]
        revenue_range[group] = reward.min(), reward.max()
        revenue[group] = mean = np.average(reward, weights=weight).clip(reward.min(), reward.max())
        if reward.min() < reward.max():
            paid = rows.take(chosen)
            spread = np.average((reward - mean) ** 2, weights=weight) ** 0.5
            amount[group] = output = outcomes + len(weights) - 1
            weights.append(linear.amounts(paid, (reward - mean) / spread).times(spread))
            start = mean + linear.logged(weights[-1], paid)[0]
            forests.append(trees.for_amount(chosen, reward - start, output))

    forest = Forest.joined(forests)
    if forest.predictor.max(initial=0) < len(trees.levels) - len(predictors.sources):
        predictors = predictors.model_copy(update={"sources": []})
    stacked = np.concatenate([each.of_arms for each in weights], axis=1)
    listed = np.concatenate([each.of_candidates for each in weights])
    return BoostedModel(
        linear.terms,
        stacked,
        predictors,
        of_arms,
        forest,
        revenue,
        amount,
        revenue_range,
        listed,
        problem.pricing,
    )


def _paid_alike(problem: Problem, rows: Batch) -> list[list[int]]:
    """The outcomes seen, in groups that share a model of their amount.

    The signs of a continuous reward are one quantity, which is best fitted whole.
    """
    seen = np.flatnonzero(np.bincount(rows.outcome)).tolist()
    merged = [
        k for k in seen if not problem.has_outcomes and np.ptp(rows.reward[rows.outcome == k])
    ]
    return [[k] for k in seen if k not in merged] + ([merged] if merged else [])


@dataclass(frozen=True, eq=False)
class _Trees:
    """Grows the trees of each output, on one set of rows."""

    rows: Batch
    predictors: Predictors
    of_arms: Floats
    of_rows: Floats
    held_out: Flags
    rng: np.random.Generator

    @property
    def levels(self) -> list[int]:
        return all_levels(self.of_arms, self.rows.candidate_features.shape[2], self.predictors)

    def for_outcomes(self, logits: Floats) -> list[Forest]:
        """With the other logits fixed, the likelihood of one is that of its outcome or the rest.

        The commonest outcome goes first, so its trees find what all the others have in common.
        """
        counts = np.bincount(self.rows.outcome, minlength=len(logits))
        order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        order = order if len(order) > 2 else order[: len(order) - 1]
        forests = []
        for outcome in order:
            target = self.rows.outcome == outcome
            chosen, chance = self._thinned(target)
            others = np.logaddexp.reduce(np.delete(logits[:, chosen], outcome, axis=0))
            start = logits[outcome, chosen] - others
            forests.append(self._grown(chosen, target[chosen], start, 1 / chance, outcome))
            if outcome != order[-1]:
                logits[outcome] += self._logged(forests[-1], slice(None), outcome)
        return forests

    def for_amount(self, chosen: Integers, residual: Floats, output: int) -> Forest:
        noise = np.average(residual**2, weights=self.rows.weight[chosen]) ** 0.5 or 1.0
        forest = self._grown(chosen, residual / noise, np.zeros(len(chosen)), 1.0, output)
        scale = np.where(forest.predictor < 0, noise, 1).astype(np.float32)
        return forest._replace(value=forest.value * scale)

    def _thinned(self, target: Flags) -> tuple[Integers, Floats]:
        """Rows to grow trees on, and the chance that each had.

        Most rows of the commoner class tell little, unless the logger seldom chose as it did there.
        """
        common = target == (target.mean() > 0.5)
        wanted = max(_PER_EVENT * np.sum(~common), _LEAST_KEPT)
        if wanted >= common.sum():
            return np.arange(len(target)), np.ones(len(target))
        propensity = np.where(self.rows.propensity > 0, self.rows.propensity, 1)
        worth = self.rows.weight / np.sqrt(propensity)
        chance = np.where(common, np.minimum(worth * wanted / worth[common].sum(), 1), 1)
        chosen = np.flatnonzero(self.rng.random(len(chance)) < chance)
        return chosen, chance[chosen]

    def _grown(
        self,
        chosen: Integers,
        target: Flags | Floats,
        start: Floats,
        times: Floats | float,
        output: int,
    ) -> Forest:
        """Categories of many levels fit noise so well that they would crowd out the other
        predictors. So they join in only once those have had their say."""
        of_arms, of_slots = self.of_arms[self.rows.arm[chosen]], described(self.rows)[chosen]
        x = np.hstack([of_arms, of_slots, self.of_rows[chosen]])
        weight, held_out = self.rows.weight[chosen] * times, self.held_out[chosen]
        forest, levels = NO_TREES, self.levels
        for width in sorted({len(levels) - len(self.predictors.sources), len(levels)}):
            if width > 1:
                so_far = start + self._logged(forest, chosen, output)
                task = Task(x[:, :width], levels[:width], target, so_far, weight, held_out)
                forest = Forest.joined([forest, grow(task, output, int(self.rng.integers(2**31)))])
        return forest

    def _logged(self, forest: Forest, chosen: Integers | slice, output: int) -> Floats | float:
        if not len(forest.value):
            return 0.0
        arm, alone = self.rows.arm[chosen, None], forest._replace(output=forest.output * 0)
        of_slots = self.rows.candidate_features[chosen]
        return alone.sums(self.of_arms, of_slots, self.of_rows[chosen], arm, 1)[0, 0]
