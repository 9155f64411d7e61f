"""How far weights are shrunk: variances learned from the log (empirical Bayes), and their error.

A *component* is the weights of one outcome and one group of columns, either common or the arms'
own. It has one prior variance, which maximises the Laplace marginal likelihood under a weak
exponential prior. Weights seen with noise s behave like `freedom` draws of variance + s.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from replay.arrays import Floats, Integers
from replay.model.design import Design
from replay.model.posterior import Posterior, Prior, Quadratic

_INTERCEPT_VARIANCE = 4.0  # about the base rate; matters only for an outcome hardly ever seen
_WIDE_VARIANCE = 1e4  # without shrinking: enough to keep separated and collinear columns finite
# In units of the variance that a component adds to a logit:
_START, _PRIOR_MEAN, _UNSEEN = 0.1, 1.0, 0.25


class VarianceFit(NamedTuple):
    """What the log says of each component's variance."""

    total: Floats  # the variance plus the noise, as estimated
    noise: Floats
    freedom: Floats


@dataclass(frozen=True, eq=False)
class Shrinkage:
    mean: Floats  # K by d: the base rates' logits, then zeros
    common: Integers  # K by d: each weight's component, or -1 for a fixed variance
    own: Integers  # K by m
    fixed_variance: float
    size: Floats  # per component: the sum of its columns' mean squares
    least: Floats  # stands for a variance of 0
    variance: Floats

    @staticmethod
    def start(design: Design, mean: Floats, quadratic: Quadratic, shrink: bool) -> "Shrinkage":
        others, groups = len(mean), design.group.max() + 1
        label = np.arange(others)[:, None] * groups + design.group
        labels = np.hstack([label, label[:, : design.own] + others * groups])
        learned = np.full(labels.shape, shrink)
        learned[:, 0] = False
        component = np.full(labels.shape, -1)
        component[learned] = np.unique(labels[learned], return_inverse=True)[1]

        information = quadratic.curvature.common.diagonal().reshape(mean.shape)
        information = np.hstack([information, information[:, : design.own]])
        size: Floats = np.zeros(component.max() + 1)
        np.add.at(size, component[learned], (information / information[:, :1])[learned])
        size = size.clip(1e-6)
        least = 1e-4 / (size + np.bincount(component[learned], information[learned]))
        fixed = _INTERCEPT_VARIANCE if shrink else _WIDE_VARIANCE
        common, own = np.hsplit(component, [mean.shape[1]])
        return Shrinkage(mean, common, own, fixed, size, least, _START / size)

    @property
    def learns(self) -> bool:
        return self.fixed_variance < _WIDE_VARIANCE

    @property
    def prior(self) -> Prior:
        variances = np.append(self.variance, self.fixed_variance)
        return Prior(self.mean, variances[self.common], variances[self.own])

    def variance_fit(self, posterior: Posterior) -> VarianceFit:
        """From the marginal likelihood's slope in each variance, and its expected curvature."""
        arms, prior, mode = len(posterior.pull), posterior.prior, posterior.mode
        common = self._sums(
            self.common, prior.common_variance, mode.common, posterior.common_covariance[None]
        )
        own = self._sums(self.own, prior.own_variance, mode.own, posterior.own_covariance)
        own[2] *= arms / max(arms - 1, 1)  # for the blocks between arms, which are not formed
        observed, expected, information = (common + own).clip(1e-12)
        scale = np.maximum(expected / information, self.variance)
        resistance = 2 * self.size / _PRIOR_MEAN
        # The exponent makes this Newton's step whether the data or the prior resists more.
        exponent = (expected + resistance) / (expected + 2 * resistance)
        total = scale * (observed / (expected + resistance)) ** exponent
        return VarianceFit(total, scale - self.variance, (expected * scale).clip(1))

    def _sums(
        self, component: Integers, variance: Floats, mode: Floats, covariance: Floats
    ) -> Floats:
        component, precision = component.ravel(), 1 / variance.ravel()
        marginal = np.diag(precision) - covariance * np.outer(precision, precision)
        observed = np.sum(mode.reshape(len(covariance), -1) ** 2, axis=0) * precision**2
        expected = np.einsum("aii->i", marginal)
        squares = np.einsum("aij,aij->ij", marginal, marginal)
        information = np.sum(squares * (component[:, None] == component), axis=1)
        member = component[:, None] == np.arange(len(self.variance))
        return np.array([observed, expected, information]) @ member

    def step(self, variance_fit: VarianceFit) -> Floats:
        """The change that brings each variance to its best value."""
        most = 10 * self.variance + _PRIOR_MEAN / self.size
        return np.clip(variance_fit.total - variance_fit.noise, self.least, most) - self.variance

    def at_quantile(self, variance_fit: VarianceFit, level: Floats) -> "Shrinkage":
        """Each variance at a quantile of its confidence distribution, which is 0 below some level.

        A log that says next to nothing would allow any size, so an exponential tail caps it.
        """
        plausible = (
            variance_fit.total * variance_fit.freedom / chdtri(variance_fit.freedom, level)
            - variance_fit.noise
        )
        most = self.variance - (self.variance + _UNSEEN / self.size) * np.log1p(-level)
        return replace(self, variance=np.clip(plausible, self.least, most))
