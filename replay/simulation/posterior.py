"""The environments that a fit leaves possible, for a simulation to draw from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from replay.arrays import Floats, Integers
from replay.log.batch import Batch
from replay.log.features import per_arm_features
from replay.log.problem import Problem
from replay.model.design import Design
from replay.model.likelihood import Weights
from replay.model.posterior import Posterior, Quadratic
from replay.model.shrinkage import Shrinkage, VarianceFit
from replay.simulation.environment import Contexts, Environment


@dataclass(frozen=True, eq=False)
class EnvironmentPosterior:
    problem: Problem
    design: Design
    quadratic: Quadratic
    shrinkage: Shrinkage
    variance_fit: VarianceFit
    mode: Weights
    revenue_error: Floats
    pool: Batch

    def draw(self, rng: np.random.Generator) -> Environment:
        """How much arms differ, then the weights, the revenues and the mix of contexts."""
        shrinkage = self.shrinkage.at_quantile(
            self.variance_fit, rng.random(len(self.shrinkage.size))
        )
        weights = Posterior.of(self.quadratic, shrinkage.prior).draw(rng)
        weights.common[:, 0] -= self._inflation(weights.plus(self.mode, -1))
        revenue = rng.normal(self.problem.revenue, self.revenue_error)
        problem = replace(self.problem, revenue=revenue.clip(*self.problem.reward_range))
        contexts = _Bootstrap(self.pool, int(rng.integers(2**63)))
        return fitted_environment(problem, self.design, weights, contexts)

    def _inflation(self, change: Weights) -> Floats:
        """How much scattering the logits raises each outcome's rate, as exp is convex.

        A normal posterior does not know this, and its draws would promise more clicks than the
        log has.
        """
        curvature, (others, d) = self.quadratic.curvature, change.common.shape
        odds = np.exp(self.shrinkage.mean[:, 0])
        inflation = np.zeros(others)
        for k, mask in enumerate(np.eye(others)[:, :, None]):
            part = Weights(change.common * mask, change.own * mask)
            pushed, total = curvature.times(part), curvature.common[k * d, k * d]
            inflation[k] = part.dot(pushed) / total - (pushed.common[k, 0] / total) ** 2
        return inflation * (0.5 - odds / (1 + odds.sum()))


def fitted_environment(
    problem: Problem, design: Design, weights: Weights, contexts: Contexts
) -> Environment:
    features = per_arm_features(len(problem.arms), len(problem.context_names))
    listed = design.candidate_weights(weights)
    return Environment(problem, design.arm_weights(weights), contexts, features, None, listed)


@dataclass(frozen=True, eq=False)
class _Bootstrap:
    """Draws rows from a bootstrap of the pool, which is itself only a sample of who comes."""

    pool: Batch
    seed: int

    def __call__(self, rows: int, rng: np.random.Generator) -> Batch:
        return self.pool.take(self._members[rng.integers(len(self.pool), size=rows)])

    @cached_property
    def _members(self) -> Integers:
        weight = self.pool.weight
        chances = weight / weight.sum() if np.ptp(weight) else None
        return np.random.default_rng(self.seed).choice(len(weight), len(weight), p=chances)
