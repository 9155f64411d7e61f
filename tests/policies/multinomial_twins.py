"""Slow versions of the online multinomial policies, on whole Kd by Kd precision matrices."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_softmax, logsumexp, softmax
from scipy.stats import multivariate_normal

from replay.policies.multinomial.variances import LEVELS, first_prior


def chances(logits):
    return softmax(np.r_[0.0, logits])


def curvature(logits):
    p = chances(logits)[1:]
    return np.diag(p) - np.outer(p, p)


def residual(logits, outcome):
    return (np.eye(len(logits) + 1)[outcome] - chances(logits))[1:]


def damped(longest):
    return 1.0 if longest <= 0.5 else np.log1p(2 * longest) / (2 * longest)


class Gaussian:
    def __init__(self, problem, variance, follows_base_rate=False):
        self.revenue, self.shared = problem.revenue, problem.features.shared
        self.outcomes = len(self.revenue) - 1
        blocks, size = problem.features.blocks, self.outcomes * problem.features.dimension
        self.mean = np.zeros((blocks, size))
        self.precision = np.tile(np.eye(size) / variance, (blocks, 1, 1))
        self.counts, self.offset = np.full(self.outcomes + 1, 0.5), np.zeros(self.outcomes)
        self.follows = follows_base_rate

    def design(self, x):
        return np.kron(np.eye(self.outcomes), x)

    def at(self, block, x):
        """The mean and covariance of the logits."""
        design = self.design(x)
        spread = design @ np.linalg.solve(self.precision[block], design.T)
        return self.offset + design @ self.mean[block], spread

    def count(self, outcome):
        self.counts[outcome] += 1
        moving = self.follows & (np.minimum(self.counts[0], self.counts[1:]) < 20)
        self.offset[moving] = np.log(self.counts[1:] / self.counts[0])[moving]

    def update(self, block, x, outcome, reward):
        design, weights, longest = self.design(x), self.mean[block].copy(), np.inf
        while longest >= 0.01:
            logits = self.offset + design @ weights
            hessian = self.precision[block] + design.T @ curvature(logits) @ design
            pull = design.T @ residual(logits, outcome)
            pull -= self.precision[block] @ (weights - self.mean[block])
            step = np.linalg.solve(hessian, pull)
            longest = abs(design @ step).max()
            weights += damped(longest) * step
        self.mean[block], self.precision[block] = weights, hessian
        self.count(outcome)


class Thompson(Gaussian):
    def scores(self, blocks, xs, rng):
        def drawn(mean, covariance):
            return mean + np.linalg.cholesky(covariance) @ rng.standard_normal(len(mean))

        if self.shared:
            weights = drawn(self.mean[0], np.linalg.inv(self.precision[0]))
            logits = [self.offset + self.design(x) @ weights for x in xs]
        else:
            logits = [drawn(*self.at(block, x)) for block, x in zip(blocks, xs, strict=True)]
        return [self.revenue @ chances(each) for each in logits]


class Mlogb(Gaussian):
    def __init__(self, problem, *, ridge, eta, bound, beta_squared, paper):
        super().__init__(problem, 1 / ridge, not paper and not problem.features.shared)
        self.eta, self.bound, self.paper, self.projections = eta, bound, paper, 0
        self.beta_squared = np.full(len(self.mean), beta_squared)

    def scores(self, blocks, xs, rng):
        scores, gains = [], self.revenue[1:] - self.revenue[0]
        for block, x in zip(blocks, xs, strict=True):
            (logits, spread), square = self.at(block, x), self.beta_squared[block]
            gradient = curvature(logits) @ gains
            bonus = np.sqrt(square * gradient @ spread @ gradient)
            bonus += self.paper * 3 * np.linalg.norm(gains) * square * np.linalg.norm(spread, 2)
            scores.append(self.revenue @ chances(logits) + bonus)
        return scores

    def update(self, block, x, outcome, reward):
        design, before = self.design(x), self.at(block, x)[0]
        metric = self.precision[block] + self.eta * design.T @ curvature(before) @ design
        free = metric @ self.mean[block] + self.eta * design.T @ residual(before, outcome)

        def point(nu):
            return np.linalg.solve(metric + nu * np.eye(len(metric)), free)

        outside = np.linalg.norm(point(0)) > self.bound
        nu = brentq(lambda nu: np.linalg.norm(point(nu)) - self.bound, 0, 1e6) if outside else 0
        self.mean[block], self.projections = point(nu), self.projections + outside
        after = self.at(block, x)[0]
        self.precision[block] += design.T @ curvature(after) @ design
        if self.paper:
            saved = (log_softmax(np.r_[0, after]) - log_softmax(np.r_[0, before]))[outcome]
            error = (chances(after) - chances(before))[1:] - curvature(before) @ (after - before)
            worst = error @ after + self.bound * np.linalg.norm(x) * np.linalg.norm(error)
            self.beta_squared[block] += 2 * self.eta * (saved + worst)
        self.count(outcome)


class Bayes(Gaussian):
    def __init__(self, problem, horizon, stored):
        self.prior = first_prior(problem.features, len(problem.outcomes) - 1)
        super().__init__(problem, self.prior.variance)
        self.variance, self.common = self.prior.variance, self.prior.common
        self.horizon, self.stored, self.rounds, self.next_refit = horizon, stored, [], 1

    def scores(self, blocks, xs, rng):
        scores, left = [], self.horizon - len(self.rounds) - 1
        for block, x in zip(blocks, xs, strict=True):
            logits, spread = self.at(block, x)
            gains, own = self.revenue[1:] - self.revenue[0], np.diag(spread)
            logits = logits / (1 + own * (gains >= 0) / (2 * np.maximum(abs(logits), 2.5)))
            p = chances(logits)
            gradient = curvature(logits) @ gains
            doubt = gradient @ (np.diag(own) if p[0] >= 0.6 else spread) @ gradient
            noise = p @ (self.revenue - p @ self.revenue) ** 2
            z = (1 if self.shared else 0.6) * np.sqrt(2 * np.log1p(0.03 * left * doubt / noise))
            parts = gradient**2 * own
            rises = np.maximum(z * gradient * own / np.sqrt(parts.sum()), 0)
            growth = 1 if self.shared else 1 + np.average(rises**2, weights=parts)
            scores.append(p @ self.revenue + z * np.sqrt(doubt) * growth)
        return scores

    def update(self, block, x, outcome, reward):
        super().update(block, x, outcome, reward)
        self.rounds.append((block, self.design(x), outcome))
        if len(self.rounds) < self.next_refit:
            return
        self.next_refit = int(len(self.rounds) * 1.3) + 1
        matrices = self.precision - np.diag(1 / self.variance)
        vectors = np.einsum("bij,bj->bi", self.precision, self.mean) - self.common / self.variance
        self.learn_variances()
        if len(self.rounds) > self.stored:
            self.newton_step(matrices, vectors, [])
            return
        for _ in range(5):
            matrices, vectors = np.zeros_like(matrices), np.zeros_like(vectors)
            for each, design, seen in self.rounds:
                logits = design @ self.mean[each]
                matrices[each] += design.T @ curvature(logits) @ design
                vectors[each] += design.T @ (residual(logits, seen) + curvature(logits) @ logits)
            if self.newton_step(matrices, vectors, self.rounds) == 1:
                break

    def newton_step(self, matrices, vectors, rounds):
        """On all weights at once, with the common ones last."""
        blocks, size = self.mean.shape
        apart = np.kron(np.c_[np.eye(blocks), -np.ones(blocks)], np.eye(size))
        hessian = apart.T @ np.diag(np.tile(1 / self.variance, blocks)) @ apart
        for i, matrix in enumerate([*matrices, np.diag(1 / self.prior.common_variance)]):
            hessian[i * size : (i + 1) * size, i * size : (i + 1) * size] += matrix
        target = np.linalg.solve(hessian, np.r_[vectors.ravel(), np.zeros(size)]).reshape(-1, size)
        step = target[:-1] - self.mean
        share = damped(max((abs(design @ step[b]).max() for b, design, _ in rounds), default=0))
        self.mean += share * step
        self.common += share * (target[-1] - self.common)
        self.precision = matrices + np.diag(1 / self.variance)
        return share

    def learn_variances(self):
        """Each block's data amount to one noisy reading of each of its weights."""
        prior, marginal = self.prior, np.einsum("bii->bi", np.linalg.inv(self.precision))
        information = 1 / marginal - 1 / self.variance
        pulls = self.mean / marginal - self.common / self.variance
        scores = np.zeros((len(self.variance), len(LEVELS)))
        tied, trust = (prior.kind == 1) & (not self.shared), 1.0
        for j, level in np.ndindex(scores.shape):
            if prior.kind[j] == 0:
                each = information[:, j].clip(1e-300)
                trust = 1 / (1 + 1.5 / max(np.average(each, weights=each), 1e-300))
            heard = information[:, j] > 1e-9
            root = np.sqrt(information[heard, j])  # each reading is scaled to unit noise
            variance = prior.unit[j] * LEVELS[level]
            among = variance * np.eye(len(root)) + (
                variance if tied[j] else prior.common_variance[j]
            )
            covariance = np.eye(len(root)) + among * np.outer(root, root)
            scores[j, level] = multivariate_normal.logpdf(pulls[heard, j] / root, cov=covariance)
            scores[j, level] *= trust
        for _ in range(10):
            posterior = scores + np.log(prior.shares[prior.kind])
            posterior = np.exp(posterior - logsumexp(posterior, axis=1, keepdims=True))
            for kind in (0, 1):
                counts = 3 * prior.first_shares[kind] + posterior[prior.kind == kind].sum(axis=0)
                prior.shares[kind] = counts / counts.sum()
        self.variance = np.minimum(prior.unit * (posterior @ LEVELS), 2 * self.variance)
        prior.common_variance[tied] = self.variance[tied]
