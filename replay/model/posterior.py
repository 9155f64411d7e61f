"""The Gaussian (Laplace) posterior of common and own weights.

Arms meet only through the common weights, so each arm's block is eliminated apart, and the cost is
linear in the number of arms.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from replay.arrays import Floats
from replay.model.likelihood import Curvature, Weights


class Quadratic(NamedTuple):
    """The log-likelihood near the fit, as score . w - w' curvature w / 2. It holds no row."""

    score: Weights
    curvature: Curvature


class Prior(NamedTuple):
    """Independent normals. Own weights have mean 0, and the same variances in every arm."""

    mean: Floats  # K by d
    common_variance: Floats  # K by d
    own_variance: Floats  # K by m

    def penalty(self, weights: Weights) -> float:
        common = np.sum((weights.common - self.mean) ** 2 / self.common_variance)
        return float(common + np.sum(weights.own**2 / self.own_variance)) / 2


@dataclass(frozen=True, eq=False)
class Posterior:
    prior: Prior
    mode: Weights
    common_covariance: Floats  # Kd by Kd
    # Given the common weights, an arm's own have this covariance, and move by -pull times theirs.
    conditional_covariance: Floats  # arms by Km by Km
    pull: Floats  # arms by Km by Kd

    @staticmethod
    def of(quadratic: Quadratic, prior: Prior) -> "Posterior":
        (score, curvature), cross = quadratic, quadratic.curvature.cross
        conditional = np.linalg.inv(curvature.own + np.diag(1 / prior.own_variance.ravel()))
        pull = conditional @ cross
        flat_pull = pull.reshape(-1, cross.shape[2])
        precision = curvature.common - cross.reshape(flat_pull.shape).T @ flat_pull
        precision = (precision + precision.T) / 2 + np.diag(1 / prior.common_variance.ravel())
        covariance = np.linalg.inv(precision)
        common_score = (score.common + prior.mean / prior.common_variance).ravel()
        common = covariance @ (common_score - score.own.ravel() @ flat_pull)
        own = (conditional @ score.own.reshape(len(cross), -1, 1))[..., 0] - pull @ common
        mode = Weights(common.reshape(score.common.shape), own.reshape(score.own.shape))
        return Posterior(prior, mode, covariance, conditional, pull)

    @cached_property
    def _pulled_covariance(self) -> Floats:
        flat = self.pull.reshape(-1, self.pull.shape[2]) @ self.common_covariance
        return flat.reshape(self.pull.shape)

    @cached_property
    def own_covariance(self) -> Floats:
        """Arms by Km by Km."""
        return self.conditional_covariance + self._pulled_covariance @ self.pull.transpose(0, 2, 1)

    def moments_of(self, common: Floats, own: Floats | None) -> tuple[Floats, Floats]:
        """Means and variances of linear forms of one outcome's weights: arms by K by forms.

        Row i of the matrices is form i. Without `own`, there is one set for all arms.
        """
        arms, others, m = self.mode.own.shape
        d = common.shape[1]

        def forms(left: Floats, blocks: Floats, right: Floats) -> Floats:
            return np.sum((left @ np.einsum("akikj->akij", blocks)) * right, axis=-1)

        mean = self.mode.common[None] @ common.T
        variance = forms(common, self.common_covariance.reshape(1, others, d, others, d), common)
        if own is None:
            return mean, variance
        between = forms(own, self._pulled_covariance.reshape(arms, others, m, others, d), common)
        within = forms(own, self.own_covariance.reshape(arms, others, m, others, m), own)
        return mean + self.mode.own @ own.T, variance - 2 * between + within

    @cached_property
    def _factors(self) -> tuple[Floats, Floats]:
        common, own = self.common_covariance, self.conditional_covariance
        return np.linalg.cholesky(common), np.linalg.cholesky(own)

    def draw(self, rng: np.random.Generator) -> Weights:
        arms, height, width = self.pull.shape
        common = self._factors[0] @ rng.standard_normal(width)
        noise = rng.standard_normal((arms, height, 1))
        own = (self._factors[1] @ noise)[..., 0] - self.pull @ common
        shapes = self.mode.common.shape, self.mode.own.shape
        return self.mode.plus(Weights(common.reshape(shapes[0]), own.reshape(shapes[1])))
