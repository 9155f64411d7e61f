"""Slow NumPy versions of the baselines and the online logistic policies, from their formulas.

They keep whole matrices and histories, and leave every optimisation to SciPy.
"""

from collections import defaultdict

import numpy as np
from numpy.linalg import inv, norm
from scipy.optimize import brentq, minimize
from scipy.special import expit, log_expit

DELTA = 0.05


def loss(logit, label):
    return -label * log_expit(logit) - (1 - label) * log_expit(-logit)


def slope(logit):
    return expit(logit) * expit(-logit)


def width(matrix, x):
    return np.sqrt(x @ inv(matrix) @ x)


def deviation(rewards, problem):
    squares = np.var(rewards) * len(rewards) if len(rewards) else 0
    return np.sqrt((squares + np.ptp(problem.reward_range) ** 2) / (len(rewards) + 1))


def ball(radius, d):
    return np.zeros(d), np.eye(d), radius**2


def inside(theta, sets):
    return all((theta - centre) @ shape @ (theta - centre) <= top for centre, shape, top in sets)


def constrained_minimum(objective, start, sets):
    """`objective` returns its value and gradient. Each set is (centre, shape, squared radius)."""
    constraints = [
        {
            "type": "ineq",
            "fun": lambda v, c=centre, m=shape / top: 1 - (v - c) @ m @ (v - c),
            "jac": lambda v, c=centre, m=shape / top: -2 * m @ (v - c),
        }
        for centre, shape, top in sets
    ]
    options = {"ftol": 1e-15, "maxiter": 500}
    return minimize(
        objective, start, jac=True, method="SLSQP", constraints=constraints, options=options
    ).x


def projection(point, matrix, sets):
    if inside(point, sets):
        return point
    unit = matrix / np.trace(matrix)
    return constrained_minimum(
        lambda v: ((v - point) @ unit @ (v - point), 2 * unit @ (v - point)), 0 * point, sets
    )


def solved_step(theta, matrix, x, labels, weight, sets, offset=0.0):
    """The ECOLog step by a general-purpose solver."""
    scale = np.trace(matrix) + weight

    def objective(v):
        logit, pull = offset + x @ v, matrix @ (v - theta)
        value = (v - theta) @ pull + weight * sum(loss(logit, label) for label in labels)
        push = weight * sum(expit(logit) - label for label in labels)
        return value / scale, (2 * pull + push * x) / scale

    return constrained_minimum(objective, theta, sets)


def ecolog_step(theta, matrix, x, labels, weight, sets, offset=0.0):
    direction = weight / 2 * inv(matrix) @ x

    def miss(push):
        return push - sum(expit(offset + x @ (theta - push * direction)) - y for y in labels)

    free = theta - brentq(miss, -2, 2, xtol=1e-14) * direction
    return (
        free if inside(free, sets) else solved_step(theta, matrix, x, labels, weight, sets, offset)
    )


class Twin:
    """Each block's attributes live in `self.of[block]`, and begin as `fresh()` makes them."""

    def __init__(self, environment, paper=False, norm_bound=None):
        self.problem, self.horizon = environment.problem, len(environment.rounds.row)
        features = self.problem.features
        self.d, self.shared, self.paper = features.dimension, features.shared, paper
        self.norm_bound, self.unit = norm_bound, self.problem.feature_norm**2
        self.sets = [ball(norm_bound, self.d)] if norm_bound else []
        if paper:
            self.S, self.delta = norm_bound * self.problem.feature_norm, DELTA / features.blocks
            self.kappa = 1 / slope(self.S)
        self.prior = np.mean(np.sum(features.arm_features**2, axis=1)) if self.shared else 1.0
        self.errors = 0.4 * np.sqrt(np.log(self.horizon / DELTA))
        self.rewards, self.offset = [], 0.0
        self.of = defaultdict(lambda: type("Block", (), self.fresh()))

    def fresh(self):
        return {"xs": [], "ys": []}

    def scores(self, blocks, xs, rng):
        return [self.score(self.of[block], x, rng) for block, x in zip(blocks, xs, strict=True)]

    def update(self, block, x, outcome, reward):
        self.rewards.append(reward)
        self.learn(self.of[block], x, reward)
        clicks = np.sum(np.array(self.rewards) > 0)
        others = len(self.rewards) - clicks
        if not (self.paper or self.shared) and min(clicks, others) < 20:
            self.offset = np.log((clicks + 0.5) / (others + 0.5))

    def learn(self, block, x, reward):
        block.xs.append(x)
        block.ys.append(reward)


class Greedy(Twin):
    def score(self, arm, x, rng):
        return np.mean(arm.ys) if arm.ys else np.inf


class Ucb1(Twin):
    def score(self, arm, x, rng):
        if not arm.ys:
            return np.inf
        span = np.ptp(self.problem.reward_range)
        unit = span if self.paper else deviation(self.rewards, self.problem) / 2
        return np.mean(arm.ys) + unit * np.sqrt(2 * np.log(len(self.rewards)) / len(arm.ys))


class Thompson(Twin):
    def score(self, arm, x, rng):
        low, high = self.problem.reward_range
        shares = np.r_[0, 1, (np.array(arm.ys) - low) / (high - low)]
        if set(shares) == {0, 1}:
            return rng.beta(shares.sum(), (1 - shares).sum())
        mean, variance = shares.mean(), shares.var() / (len(shares) + 1)
        strength = mean * (1 - mean) / variance - 1
        return rng.beta(mean * strength, (1 - mean) * strength)


class LinUcb(Twin):
    exploration = 2.0

    def fit(self, block):
        """The weights, the Gram matrix and the radius."""
        counted = self.rewards[: 2 ** len(self.rewards).bit_length() // 2]
        origin = np.mean(counted) if counted and not self.shared else 0.0
        xs = np.reshape(block.xs, (-1, self.d))
        gram = np.eye(self.d) + xs.T @ xs
        theta = inv(gram) @ xs.T @ (np.array(block.ys) - origin)
        return theta, gram, self.exploration * deviation(counted, self.problem)

    def score(self, block, x, rng):
        theta, gram, radius = self.fit(block)
        return theta @ x + radius * width(gram, x)


class RidgeGreedy(LinUcb):
    exploration = 0.0


class LinTs(LinUcb):
    exploration = 0.7

    def scores(self, blocks, xs, rng):
        if not self.shared:
            return super().scores(blocks, xs, rng)
        return xs @ drawn(*self.fit(self.of[0]), rng)

    def score(self, block, x, rng):
        theta, gram, radius = self.fit(block)
        return rng.normal(theta @ x, radius * width(gram, x))


def drawn(theta, matrix, radius, rng):
    return theta + radius * np.linalg.cholesky(inv(matrix)) @ rng.standard_normal(len(theta))


class SquareCb(RidgeGreedy):
    def scores(self, blocks, xs, rng):
        means = np.array(super().scores(blocks, xs, rng))
        rate = 3 * np.sqrt(len(xs) * len(self.rewards)) / deviation(self.rewards, self.problem)
        best = np.isclose(means, means.max(), rtol=0, atol=1e-14)
        chances = np.where(best, 0, 1 / (len(xs) + rate * (means.max() - means)))
        chances[best] = (1 - chances.sum()) / best.sum()
        return 1.0 * (np.arange(len(xs)) == np.searchsorted(chances.cumsum(), rng.random()))


class Ecolog(Twin):
    """Practical constants, and the parts that the papers' versions share."""

    def fresh(self):
        ridge = self.unit if self.paper else self.prior
        start = {"theta": np.zeros(self.d), "W": ridge * np.eye(self.d), "sets": self.sets, "t": 1}
        return super().fresh() | start | {"weight": 2 + 2 * self.S if self.paper else 2}

    def radius(self, block):
        return self.errors

    def score(self, block, x, rng):
        return block.theta @ x + self.radius(block) * width(block.W, x)

    def step(self, block, x, *labels):
        return ecolog_step(block.theta, block.W, x, labels, block.weight, block.sets, self.offset)

    def learn(self, block, x, reward):
        block.theta = self.step(block, x, 1.0 * (reward > 0))
        block.W = block.W + slope(self.offset + x @ block.theta) * np.outer(x, x)

    def nu(self, t):
        return 0.5 + 2 * np.log(2 * np.sqrt(1 + t / 4) / self.delta)

    def constants(self, t):
        ridge = self.d * np.log((4 + t / 4) / self.delta)
        gamma = (self.S + 1.5) ** 2 * ridge
        return ridge, gamma, (2.5 + (self.S + 1.5) ** 2 + self.S) ** 2 * gamma

    def gram(self, block, ridge):
        xs = np.reshape(block.xs, (-1, self.d))
        return ridge * self.unit * np.eye(self.d) + xs.T @ xs / self.kappa

    def shrink(self, block, penalty, ridge, beta):
        xs, labels = np.reshape(block.xs, (-1, self.d)), 1.0 * (np.array(block.ys) > 0)

        def objective(v):
            value = loss(xs @ v, labels).sum() + penalty * self.unit * v @ v / 2
            return value, xs.T @ (expit(xs @ v) - labels) + penalty * self.unit * v

        centre = minimize(objective, np.zeros(self.d), jac=True, tol=1e-10).x
        block.sets = [*self.sets, (centre, self.gram(block, ridge), beta)]


class AdaPaper(Ecolog):
    def radius(self, block):
        S, t, d = self.S, block.t, self.d
        eta = 4 + 4 * np.log(t) + 16 * S**2 + (2 + 2 * S) ** 2 * self.nu(t) / 2
        return np.sqrt(eta + 8 * (1 + S) * d * np.log(1 + t / d))

    def learn(self, block, x, reward):
        both, *each = (slope(x @ self.step(block, x, *ys)) for ys in ([0, 1], [0], [1]))
        if both <= 2 * min(each):
            super().learn(block, x, reward)
        else:
            Twin.learn(self, block, x, reward)
            if np.log2(len(block.ys)).is_integer():
                _, gamma, beta = self.constants(block.t)
                self.shrink(block, 2 * gamma, gamma, beta)
        block.t += 1


class Ofu(Ecolog):
    def __init__(self, environment, warmup=None, **settings):
        super().__init__(environment, **settings)
        weights = self.problem.features.blocks * self.d
        self.warmup = min(2 * weights, self.horizon // 10) if warmup is None else warmup
        if self.paper:
            self.delta /= 2
            self.ridge, _, self.beta = self.constants(warmup)

    @property
    def warming(self):
        return len(self.rewards) < self.warmup

    def radius(self, block):
        if not self.paper:
            return self.errors
        S, t, d = self.S, block.t, self.d
        sigma = 8 * S**2 + 6 + 4 * np.log(t) + 9 * self.nu(t)
        sigma += 18 * np.e * d * np.log(1 + t / (4 * d))
        return np.sqrt(sigma if block.weight <= 3 else block.square)

    def score(self, block, x, rng):
        if self.warming:
            return width(self.gram(block, self.ridge) if self.paper else block.W, x)
        return super().score(block, x, rng)

    def learn(self, block, x, reward):
        if not self.paper:
            return super().learn(block, x, reward)
        if len(self.rewards) <= self.warmup:
            Twin.learn(self, block, x, reward)
            for each in range(self.problem.features.blocks) if not self.warming else ():
                self.end_warm_up(self.of[each])
            return
        theta, W, label = block.theta, block.W, 1.0 * (reward > 0)
        forecast = x @ ecolog_step(theta, W, x, [0, 1], block.weight, [])
        super().learn(block, x, reward)
        block.square += block.weight * (loss(forecast, label) - loss(x @ block.theta, label))
        block.square -= (x @ (block.theta - theta) / width(W, x)) ** 2
        block.t += 1

    def end_warm_up(self, block):
        self.shrink(block, self.ridge, self.ridge, self.beta)
        centre, gram, _ = block.sets[-1]
        block.weight = 2 + 2 * min(self.S, np.sqrt(self.beta * np.trace(inv(gram)) * self.unit))
        block.theta = projection(centre, block.W, block.sets)
        farthest = self.unit * (self.norm_bound + norm(block.theta)) ** 2
        block.square = farthest + block.weight * np.log(1 / self.delta)


class Ts(Ofu):
    def radius(self, block):
        return super().radius(block) / (1 if self.paper else 2)

    def draw(self, block, rng):
        for attempt in range(24):
            theta = drawn(block.theta, block.W, self.radius(block) / 2 ** max(attempt - 7, 0), rng)
            if inside(theta, block.sets):
                return theta
        return block.theta

    def scores(self, blocks, xs, rng):
        if self.shared and not self.warming:
            return xs @ self.draw(self.of[0], rng)
        scores = super().scores(blocks, xs, rng)
        rng.random(np.sum(scores[1:] == np.maximum.accumulate(scores)[:-1]))  # a draw for each tie
        return scores

    def score(self, block, x, rng):
        if self.warming:
            return super().score(block, x, rng)
        if self.sets:
            return x @ self.draw(block, rng)
        return rng.normal(block.theta @ x, self.radius(block) * width(block.W, x))


class Ol2m(Twin):
    def fresh(self):
        self.ridge = self.d * self.unit if self.paper else self.prior
        return {"theta": np.zeros(self.d), "Z": self.ridge * np.eye(self.d), "t": 1}

    def curvature(self):
        if self.paper:
            return 1 / (4 * (1 + np.exp(self.S)))
        rate = (np.sum(np.array(self.rewards) > 0) + 0.5) / (len(self.rewards) + 1)
        return rate * (1 - rate)

    def score(self, block, x, rng):
        radius = self.errors
        if self.paper:
            S, t, beta = self.S, block.t, 2 * self.curvature()
            tau = np.log(2 * max(np.ceil(2 * np.log2(t)), 1) * t**2 / self.delta)
            volume = np.linalg.slogdet(block.Z / self.ridge)[1]
            square = 8 * S + self.d * S**2 + (8 / beta + 16 * S / 3) * tau + 2 / beta * volume
            radius = np.sqrt(square)
        return block.theta @ x + radius * width(block.Z, x)

    def learn(self, block, x, reward):
        block.Z = block.Z + self.curvature() * np.outer(x, x)
        gradient = (expit(self.offset + x @ block.theta) - (reward > 0)) * x
        block.theta = projection(block.theta - inv(block.Z) @ gradient, block.Z, self.sets)
        block.t += 1


class GlocPractical(Ol2m):
    def fresh(self):
        return super().fresh() | {"moment": np.zeros(self.d)}

    def score(self, block, x, rng):
        return x @ inv(block.Z) @ block.moment + self.errors * width(block.Z, x)

    def learn(self, block, x, reward):
        block.moment = block.moment + self.curvature() * (x @ block.theta) * x
        super().learn(block, x, reward)


class GlocPaper(Twin):
    def fresh(self):
        start = {"theta": np.zeros(self.d), "V": self.d * self.unit * np.eye(self.d)}
        sums = {"b": np.zeros(self.d), "squares": 0.0}
        return start | sums | {"B": 2 * self.d * self.S**2 / self.kappa}

    def score(self, block, x, rng):
        kappa, centre = self.kappa, inv(block.V) @ block.b
        root = np.sqrt(1 + 2 * kappa * block.B + 4 * (kappa / 2) ** 4 / self.delta**2)
        square = 1 + 4 * kappa * block.B + 8 * (kappa / 2) ** 2 * np.log(2 / self.delta * root)
        square += self.d * self.S**2 - (block.squares - block.b @ centre)
        return x @ centre + np.sqrt(square) * width(block.V, x)

    def learn(self, block, x, reward):
        logit = x @ block.theta
        gradient = (expit(logit) - (reward > 0)) * x
        block.V, block.b = block.V + np.outer(x, x), block.b + logit * x
        block.squares += logit**2
        block.B += self.kappa / 2 * width(block.V, gradient) ** 2
        moved = block.theta - self.kappa * inv(block.V) @ gradient
        block.theta = projection(moved, block.V, self.sets)
