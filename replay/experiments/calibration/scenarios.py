"""The kinds of log in the calibration study, and how each is generated."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import logit, ndtri

from replay.arrays import Floats
from replay.estimators.replay.forecast import Forecast
from replay.log.batch import Batch, offers
from replay.log.features import per_arm_features
from replay.log.log import Log
from replay.log.problem import Problem
from replay.policies.contract import Frozen
from replay.policies.frozen.uniform import Uniform
from replay.policies.specs import Policy, as_policy
from replay.runtime.tasks import generator
from replay.simulation.environment import Environment
from replay.simulation.logs import generated_log

_EXPLORED = 0.3  # the share of rows on which a skewed or learning logger chooses uniformly
_REVENUE = {"none": 0.0, "click": 1.0, "later": 0.3, "hide": -2.0}
_RATE_AGAINST_CLICKS = (1.0, 0.5, 0.15)


class Skewed(Frozen):
    """Favours the first arms where the first context column is positive, and the last elsewhere."""

    name = "skewed"

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        arms = len(problem.arms)
        taste = 0.5 ** (np.arange(arms) * min(3.0, 12 / arms))
        taste = _EXPLORED / arms + (1 - _EXPLORED) * taste / taste.sum()
        return np.where(batch.context[:, :1] > 0, taste, taste[::-1])


@dataclass(frozen=True)
class Scenario:
    arms: int
    clicks: float  # the rate of a middling arm
    rows: int
    logger: Literal["uniform", "skewed", "learning"] = "uniform"
    gaps: Literal["spread", "one leads", "equal"] = "spread"
    lead: float = 2.0  # the leading arm's rate, over the others'
    outcomes: int = 2
    # Rows offer arm 0 and up to half of the arms: more of them where clicks are likely.
    candidates: bool = False
    learners: tuple[str, ...] = ("epsilon-greedy", "thompson")
    frozen: tuple[str, ...] = ("uniform", "fixed:arm=0")
    every_method: bool = False  # also those that need a fitted model

    @property
    def name(self) -> str:
        gaps = {"spread": "", "one leads": " (one leads)", "equal": " (equal)"}[self.gaps]
        parts = [
            f"{self.arms} arms{gaps}",
            f"{self.clicks * 100:g}% clicks",
            f"{self.logger} logger",
        ]
        parts += [f"{self.outcomes} outcomes"] * (self.outcomes > 2) + [
            "candidates"
        ] * self.candidates
        return ", ".join([*parts, f"{self.rows:,} rows"])

    @property
    def horizon(self) -> int:
        """The default horizon of a log that shows the logger's least propensity."""
        least = 1 / self._most_offered * (1 if self.logger == "uniform" else _EXPLORED)
        return Forecast(self.rows, least, least * self.rows).horizon

    @cached_property
    def environment(self) -> Environment:
        rng, others = generator(0, self.name), self.outcomes - 1
        labels = tuple(_REVENUE)[: self.outcomes]
        revenue = np.array([_REVENUE[label] for label in labels])
        problem = Problem(
            arms=tuple(map(str, range(self.arms))),
            outcomes=labels,
            revenue=revenue,
            features=per_arm_features(self.arms, 2, 0.5**0.5),
            context_names=("first", "second"),
            feature_norm=2.0,
            reward_range=(revenue.min(), revenue.max()),
        )
        theta = np.zeros((self.arms, others, 3))
        theta[:, :, 0] = logit(self.clicks) + np.log(_RATE_AGAINST_CLICKS[:others])
        if self.gaps == "one leads":
            theta[0, 0, 0] = logit(self.clicks * self.lead)
        elif self.gaps == "spread":
            theta[:, 0, 0] -= 0.4 * ndtri((np.arange(self.arms) + 0.5) / self.arms)
            theta[:, 1:, 0] += rng.normal(0, 0.4, (self.arms, others - 1))
            theta[:, :, 1:] = rng.normal(0, 0.5, (self.arms, others, 2))
            theta[:, 0, 1] += 0.6  # so that what the logger acts on matters
        return Environment(problem, theta, self._contexts)

    def log(self, seed: int) -> Log:
        return generated_log(self.environment, self.rows, seed, self._logging_policy)

    @property
    def _logging_policy(self) -> Policy:
        if self.logger == "learning":
            return as_policy(f"epsilon-greedy:epsilon={_EXPLORED}")
        return Skewed() if self.logger == "skewed" else Uniform()

    @property
    def _most_offered(self) -> int:
        return self.arms // 2 if self.candidates else self.arms

    def _contexts(self, rows: int, rng: np.random.Generator) -> Batch:
        context = rng.uniform(-(3**0.5), 3**0.5, (rows, 2))
        if not self.candidates:
            return offers(context)
        most = self._most_offered
        sizes = 2 + ((context[:, :1] / 12**0.5 + 0.5) * (most - 1)).astype(int)
        rivals = rng.permuted(np.tile(np.arange(1, self.arms), (rows, 1)), axis=1)[:, : most - 1]
        candidates = np.where(np.arange(most) < sizes, np.insert(rivals, 0, 0, axis=1), -1)
        return offers(context, candidates=candidates)


_WITH_CONTEXT = ("epsilon-greedy", "linucb", "mnl-bayes")
GRID = (
    Scenario(2, 0.3, 4_000, learners=_WITH_CONTEXT),
    Scenario(2, 0.004, 20_000, "skewed"),
    Scenario(4, 0.05, 8_000, gaps="one leads"),
    Scenario(4, 0.1, 10_000, "learning", gaps="one leads", lead=1.3),
    Scenario(5, 0.1, 12_000, "skewed", learners=_WITH_CONTEXT, every_method=True),
    Scenario(10, 0.05, 20_000, gaps="equal"),
    Scenario(10, 0.1, 20_000, gaps="one leads"),
    Scenario(10, 0.02, 20_000, "learning"),
    Scenario(20, 0.03, 20_000, "skewed"),
    Scenario(20, 0.1, 12_000, candidates=True, learners=("epsilon-greedy", "linucb")),
    Scenario(80, 0.004, 10_000, learners=("thompson", "linucb")),
    Scenario(80, 0.004, 20_000, "skewed"),
    Scenario(80, 0.3, 40_000, gaps="equal"),
    Scenario(6, 0.1, 12_000, outcomes=4, learners=_WITH_CONTEXT),
    Scenario(6, 0.01, 20_000, "skewed", outcomes=4),
    Scenario(80, 0.004, 10_000, gaps="equal", learners=()),
)

_SIX_ARMS = tuple(f"fixed:arm={arm}" for arm in range(6))
_LEARNING, _FROZEN = ("epsilon-greedy", "thompson", "ucb1"), ("uniform", *_SIX_ARMS[:2])
VERDICTS = (
    Scenario(6, 0.1, 12_000, gaps="equal", learners=(), frozen=_SIX_ARMS),
    Scenario(6, 0.004, 12_000, "skewed", gaps="equal", learners=(), frozen=_SIX_ARMS),
    Scenario(4, 0.05, 8_000, gaps="equal", learners=_LEARNING, frozen=_FROZEN),
    Scenario(6, 0.1, 12_000, gaps="one leads", lead=1.52, learners=(), frozen=_SIX_ARMS),
    Scenario(6, 0.1, 12_000, gaps="one leads", lead=1.4, learners=_LEARNING, frozen=_FROZEN),
)
