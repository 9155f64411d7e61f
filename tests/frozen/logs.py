"""Small generated logs whose truth is known."""

from dataclasses import dataclass

import numpy as np

from replay.estimators import registry, scoring
from replay.estimators.method import Scoring
from replay.log.batch import Batch
from replay.log.features import per_arm_features
from replay.log.log import Log
from replay.log.problem import Problem
from replay.policies.contract import Frozen
from replay.policies.specs import as_policy
from replay.study.settings import Settings

METHODS = [
    name for name, method in registry.METHODS.items() if method.read and name != "progressive"
]


def log_of(arm, reward, propensity, arms=None, kind="column", rewards=None, **optional):
    """A log whose outcomes are no revenue, positive revenue and negative revenue."""
    reward = np.broadcast_to(np.asarray(reward, float), len(arm))
    batch = Batch.of(arm, np.sign(reward).astype(int) % 3, reward, propensity, **optional)
    arms, width = arms or int(np.max(arm)) + 1, batch.context.shape[1]
    rewards = rewards or (min(reward.min(), 0.0), max(reward.max(), 1.0))
    outcomes = 3 if rewards[0] < 0 else 2
    problem = Problem(
        arms=tuple(str(arm) for arm in range(arms)),
        outcomes=("none", "click", "hide")[:outcomes],
        revenue=np.array([0.0, rewards[1], rewards[0]])[:outcomes],
        features=per_arm_features(arms, width),
        context_names=tuple(f"x{j}" for j in range(width)),
        feature_norm=float(np.sqrt(1 + (batch.context**2).sum(axis=1).max())),
        reward_range=rewards,
    )
    return Log(problem, batch, kind)


def draw(rng, probabilities):
    """One column per row."""
    below = probabilities.cumsum(axis=1) < rng.random((len(probabilities), 1))
    return np.minimum(below.sum(axis=1), probabilities.shape[1] - 1)


def segments(batch):
    return batch.context[:, 0].astype(int)


@dataclass
class Environment:
    """Equally common segments. Both tables are segments by arms."""

    clicks: np.ndarray
    logger: np.ndarray

    def log(self, rng, rows, **settings):
        segment = rng.integers(len(self.clicks), size=rows)
        arm = draw(rng, self.logger[segment])
        reward = rng.random(rows) < self.clicks[segment, arm]
        propensity, arms = self.logger[segment, arm], self.clicks.shape[1]
        return log_of(arm, reward, propensity, arms, context=segment[:, None], **settings)

    def value(self, table):
        return float((self.clicks * table).sum(axis=1).mean())


SKEWED = Environment(np.array([[0.5, 0.38], [0.1, 0.38]]), np.array([[0.9, 0.1], [0.1, 0.9]]))


class BySegment(Frozen):
    """A policy, or a reward model, given as a table of segments by arms."""

    name = "by segment"

    def __init__(self, table):
        self.table = np.asarray(table, float)

    def distribution(self, problem, batch):
        return self.table[segments(batch)]

    def expected_revenue(self, batch):
        return self.table[segments(batch)[:, None], batch.offered(self.table.shape[1])]


def scores(log, policy, *methods, seed=0, **settings):
    policies = [as_policy(policy)]
    return scoring.score(Scoring(log, Settings.among({"seed": seed} | settings)), policies, methods)


def score(log, policy, method="snips", **settings):
    return scores(log, policy, method, **settings)[0]
