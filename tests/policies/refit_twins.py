"""Slow NumPy versions of the policies that refit, written from their formulas.

They keep every round in a list, and leave the constrained programs to SciPy.
"""

from collections import defaultdict
from math import e, exp, log, sqrt

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from replay.model.constants import tight_curvature


class Data:
    """One block's rounds. theta is flat, outcome by outcome."""

    def __init__(self, outcomes, d):
        self.x, self.m = np.zeros((0, d)), np.zeros((0, outcomes))
        self.theta, self.fitted = np.zeros(outcomes * d), 0
        self.centre = np.zeros(outcomes * d)

    def logits(self, theta, x):
        return np.c_[np.zeros(len(x)), x @ theta.reshape(self.m.shape[1], -1).T]

    def p(self, theta, x):
        return softmax(self.logits(theta, x), axis=1)[:, 1:] if len(x) else self.m

    def loss(self, theta, ridge):
        u = self.logits(theta, self.x)
        fit = logsumexp(u, axis=1).sum() - (u[:, 1:] * self.m).sum() if len(u) else 0
        return fit + ridge / 2 * ((theta - self.centre) ** 2).sum()

    def gradient(self, theta, ridge):
        return ((self.p(theta, self.x) - self.m).T @ self.x).ravel() + ridge * (theta - self.centre)

    def hessian(self, theta, ridge):
        p = self.p(theta, self.x)
        a = p[:, :, None] * (np.eye(p.shape[1]) - p[:, None, :])
        total = np.einsum("skl,si,sj->kilj", a, self.x, self.x).reshape(len(theta), -1)
        return total + ridge * np.eye(len(theta))

    def estimate(self, ridge):
        theta = self.centre.copy()
        for _ in range(100):
            step = np.linalg.solve(self.hessian(theta, ridge), self.gradient(theta, ridge))
            theta -= step / max(1, np.abs(step).max())
            if np.abs(step).max() < 1e-10:
                return theta
        raise AssertionError("the twin's fit did not converge")


def least_in_ball(function, start, radius, jac=None, constraints=()):
    ball = {"type": "ineq", "fun": lambda v: radius**2 - v @ v, "jac": lambda v: -2 * v}
    constraints = [*constraints, ball] if radius < np.inf else constraints
    start = start / max(1, np.linalg.norm(start) / radius)
    settings = {"method": "SLSQP", "tol": 1e-13, "options": {"maxiter": 300}}
    return minimize(function, start, jac=jac, constraints=constraints, **settings).x


class Twin:
    """The history, the schedule and the scale of the features, which all seven share."""

    binary = False

    def __init__(self, environment, constants="practical", norm_bound=None, curvature="bound"):
        problem, self.T = environment.problem, len(environment.rounds.row)
        self.paper, self.tight = constants == "paper", curvature == "tight"
        self.rho = np.array([1.0]) if self.binary else problem.revenue[1:] - problem.revenue[0]
        self.K, self.d = len(self.rho), problem.features.dimension
        self.blocks, self.per_arm = problem.features.blocks, not problem.features.shared
        self.pace = 4 if problem.context_names else 128
        # The papers' arms lie in the unit ball. Practical constants scale by the mean square.
        self.X, table = problem.feature_norm, problem.features.arm_features
        if not self.paper:
            self.X = 1 if self.per_arm else sqrt((table**2).sum(axis=1).mean())
        self.S = (norm_bound or (6 if self.paper else np.inf)) * self.X
        self.delta = 0.05 / self.blocks if self.paper else 0.05
        self.data = defaultdict(lambda: Data(self.K, self.d))
        self.pooled = np.full(self.K + 1, 0.5)
        self.projections = 0

    def steady(self):
        return 0.4 * sqrt(log(self.T / self.delta))

    def growing(self, t):
        return 0.3 * sqrt(2 * log(1 / self.delta) + self.d * log(1 + t / self.d))

    def scores(self, blocks, xs, rng):
        pairs = zip(blocks, xs / self.X, strict=True)
        return [self.score(self.data[b], x, len(self.data[b].x) + 1) for b, x in pairs]

    def update(self, block, x, outcome, reward):
        data, outcome = self.data[block], int(reward > 0) if self.binary else outcome
        data.x = np.vstack([data.x, x / self.X])
        data.m = np.vstack([data.m, np.eye(self.K + 1)[outcome, 1:]])
        self.pooled[outcome] += 1
        rounds, centred = sum(len(each.x) for each in self.data.values()), self.per_arm
        centred &= not self.paper
        if centred and rounds.bit_count() == 1:
            due = range(self.blocks)
        else:
            stale = (len(data.x) - data.fitted) * self.pace >= len(np.unique(data.x, axis=0))
            due = [block] * stale
        for data in (self.data[each] for each in due):
            if centred:
                data.centre[:: self.d] = np.log(self.pooled[1:] / self.pooled[0])
            data.fitted = len(data.x)
            self.refit(data)


class MnlUcb(Twin):
    def ridge(self):
        return self.K * self.d * log(self.T) if self.paper else 0.5

    def curvature(self):
        if self.tight or self.binary:
            return tight_curvature(self.K, self.S)
        top = exp(self.S)
        return top * (1 + self.K * top) ** 2, top / (1 + top + (self.K - 1) / top)

    def gram(self, data):
        ridge = self.ridge() * (self.curvature()[0] if self.paper else 1)
        return ridge * np.eye(self.d) + data.x.T @ data.x

    def metric(self, data, theta):
        return data.hessian(theta, self.ridge())

    def refit(self, data):
        def distance(theta):
            gap = data.gradient(theta, self.ridge()) - data.gradient(hat, self.ridge())
            return gap @ np.linalg.solve(self.metric(data, theta), gap)

        data.theta = hat = data.estimate(self.ridge())
        if np.linalg.norm(hat) > self.S:
            data.theta = least_in_ball(distance, hat, self.S)
            self.projections += 1

    def beta(self, t):
        K, d, lam = self.K, self.d, self.ridge()
        first = K**1.5 * d / sqrt(lam) * log(1 + t / (d * lam)) + sqrt(lam / K) / 2
        return first + 2 * K**1.5 * d / sqrt(lam) * log(2 / self.delta) + sqrt(lam) * self.S

    def noise(self):
        return sqrt(np.cov(np.r_[0, self.rho], aweights=self.pooled, ddof=0))

    def width(self, t):
        if not self.paper:
            return self.noise() * self.steady()
        kappa, L = self.curvature()
        return 2 * np.linalg.norm(self.rho) * L * self.beta(t) * sqrt(kappa * (1 + 2 * self.S))

    def score(self, data, x, t):
        spread = sqrt(x @ np.linalg.solve(self.gram(data), x))
        return data.p(data.theta, x[None])[0] @ self.rho + self.width(t) * spread


class MnlUcbLoose(MnlUcb):
    def metric(self, data, theta):
        return np.kron(np.eye(self.K), self.gram(data))

    def width(self, t):
        if not self.paper:
            return self.noise() * self.growing(t)
        (kappa, L), K, d, lam = self.curvature(), self.K, self.d, self.ridge()
        inside = 2 * log(1 / self.delta) + K * d * log(1 + t / (kappa * lam * d))
        gamma = self.S * sqrt(lam / kappa) + sqrt(inside / (4 if K == 1 else 2))
        return 2 * np.linalg.norm(self.rho) * L * kappa * gamma


class MnlUcbImproved(MnlUcb):
    def refit(self, data):
        super().refit(data)
        data.h = data.hessian(data.theta, self.ridge())

    def score(self, data, x, t):
        p, span = data.p(data.theta, x[None])[0], np.ptp(np.r_[0, self.rho])
        slope = np.kron((np.diag(p) - np.outer(p, p)) @ self.rho, x)
        h = getattr(data, "h", self.ridge() * np.eye(len(slope)))
        first = sqrt(slope @ np.linalg.solve(h, slope))
        second = span * x @ np.linalg.solve(self.gram(data), x)
        if not self.paper:
            return p @ self.rho + self.steady() * first + 0.1 * self.steady() ** 2 * second
        (kappa, L), beta = self.curvature(), self.beta(t)
        return p @ self.rho + 2 * (1 + 2 * self.S) * (beta * first + L * kappa * beta**2 * second)


class LogisticUcb1(MnlUcb):
    binary = True

    def width(self, t):
        if not self.paper:
            return super().width(t)
        d, lam, kappa = self.d, self.ridge(), 2 + 2 * np.cosh(self.S)
        inside = log(2**d / self.delta * (1 + t / (4 * d * lam)) ** (d / 2))
        gamma = sqrt(lam) * (self.S + 1 / 2) + 2 / sqrt(lam) * inside
        return sqrt((4 + 8 * self.S) * kappa) / 4 * gamma


class GlmUcb(MnlUcbLoose):
    binary = True

    def ridge(self):
        return 1 / (2 + 2 * np.cosh(self.S)) if self.paper else 0.5

    def width(self, t):
        if not self.paper:
            return super().width(t)
        growth = 2 * self.d * log(1 + t) * log(2 * self.d * self.T / self.delta)
        return (1 + np.cosh(self.S)) * sqrt(3 + 2 * log(3)) * sqrt(growth)


class OfulogR(Twin):
    binary = True

    def __init__(self, *arguments, **settings):
        super().__init__(*arguments, **settings)
        self.pace = self.T

    def ridge(self, t):
        return self.d * log(max(t, 2)) if self.paper else 0.5

    def slack(self, t):
        if not self.paper:
            return self.steady() ** 2 / 2
        d, lam = self.d, self.ridge(t)
        gamma = sqrt(lam) * (self.S + 1 / 2)
        gamma += d / sqrt(lam) * log(4 / self.delta * (1 + t / (16 * d * lam)))
        return (gamma + gamma**2 / sqrt(lam)) ** 2

    def refit(self, data):
        data.theta = data.estimate(self.ridge(len(data.x) + 1))

    def score(self, data, x, t):
        ridge = self.ridge(t)
        level = data.loss(data.theta, ridge) + self.slack(t)
        inside = {"type": "ineq", "fun": lambda v: level - data.loss(v, ridge)}
        inside["jac"] = lambda v: -data.gradient(v, ridge)
        return x @ least_in_ball(lambda v: -x @ v, data.theta, self.S, lambda v: -x, [inside])


class Ofuglb(OfulogR):
    def ridge(self, t):
        return 0 if self.paper else 0.5

    def slack(self, t):
        if not self.paper:
            return self.growing(t) ** 2 / 2
        lipschitz = (1 + self.S / 2) * (t - 1)
        return log(1 / self.delta) + self.d * log(max(e, 2 * e * self.S * lipschitz / self.d))

    def refit(self, data):
        ridge = self.ridge(len(data.x) + 1)
        loss, gradient = (lambda v: data.loss(v, ridge)), (lambda v: data.gradient(v, ridge))
        data.theta = least_in_ball(loss, data.theta, self.S, gradient)


TWINS = {
    "mnl-ucb": MnlUcb,
    "mnl-ucb-loose": MnlUcbLoose,
    "mnl-ucb-improved": MnlUcbImproved,
    "logistic-ucb1": LogisticUcb1,
    "glm-ucb": GlmUcb,
    "ofulog-r": OfulogR,
    "ofuglb": Ofuglb,
}
