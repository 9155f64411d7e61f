"""Small generated logs whose truth can be worked out by hand."""

import numpy as np
import polars as pl
from scipy.special import logit

import replay
from replay.log.batch import offers
from replay.log.features import per_arm_features
from replay.log.problem import Problem
from replay.policies.contract import Frozen
from replay.simulation.environment import Environment


def read(frame, **roles):
    return replay.read_log(
        frame, **{"action": "arm", "outcome": "click", "propensity": "p"} | roles
    )


def even_table(rates, rows, seed=0):
    """Uniform logging. `rates` holds one click rate per arm, or a row of them per log row."""
    rng = np.random.default_rng(seed)
    rates = np.broadcast_to(rates, (rows, np.shape(rates)[-1]))
    arm = rng.integers(rates.shape[1], size=rows)
    click = rng.random(rows) < rates[np.arange(rows), arm]
    return pl.DataFrame({"arm": arm, "click": click, "p": 1 / rates.shape[1], "t": np.arange(rows)})


def skewed_environment():
    """Two equal segments. Arm 0 is clicked at 0.5 and 0.1, and arm 1 at 0.38."""
    features = per_arm_features(2, 1)
    problem = Problem(("0", "1"), ("0", "1"), np.array([0.0, 1]), features, ("s",), 1.5, (0.0, 1.0))
    high, low = logit(0.5), logit(0.1)
    theta = np.array([[[(high + low) / 2, (high - low) / 2]], [[logit(0.38), 0]]])
    return Environment(problem, theta, lambda rows, rng: offers(rng.choice([-1.0, 1], (rows, 1))))


class SkewedLogger(Frozen):
    """Shows arm 0 at 0.9 where it is good, and at 0.1 where it is not."""

    name = "skewed"

    def distribution(self, problem, batch):
        return np.where(batch.context > 0, [0.9, 0.1], [0.1, 0.9])


def score(result, policy, method="replay"):
    return result.scores.filter(policy=policy, method=method).row(0, named=True)


class ExploreThenCommit:
    name = "explore-then-commit"

    def __init__(self, exploring):
        self.exploring, self.rounds, self.earned = exploring, 0, {}

    def choose(self, context, arms, rng):
        if self.rounds < self.exploring:
            return arms[self.rounds % len(arms)]
        return max(arms, key=lambda arm: (self.earned.get(arm, 0), rng.random()))

    def update(self, context, arm, outcome, reward):
        if self.rounds < self.exploring:
            self.earned[arm] = self.earned.get(arm, 0) + reward
        self.rounds += 1
