"""What a policy may know before it has seen a row."""

from dataclasses import dataclass

import numpy as np

from replay.arrays import Floats
from replay.log.components import Components
from replay.log.features import FeatureMap


@dataclass(frozen=True, eq=False)
class Pricing:
    """How what an outcome pays departs from its usual revenue. `log/prices.py` works that out."""

    loading: Floats  # the columns of `Batch.prices` by outcomes: 1 where paid, -1 for a cost
    by_arm: Floats  # arms by outcomes, as known beforehand
    # Per outcome: how many of an arm's own rewards it takes to outweigh the usual revenue.
    # Infinite where arms pay alike.
    pooling: Floats
    learned: Floats  # arms by outcomes: zero, until a model has seen rewards
    settled: bool = False  # whether the outcome and the prices fix the reward

    @staticmethod
    def plain(arms: int, outcomes: int) -> "Pricing":
        none = np.zeros((arms, outcomes))
        return Pricing(np.zeros((0, outcomes)), none, np.full(outcomes, np.inf), none)


@dataclass(frozen=True, eq=False)
class Problem:
    """A log's arms, outcomes, revenues and features, without its rows."""

    arms: tuple[str, ...]
    outcomes: tuple[str, ...]  # outcome 0 is the model's reference, at logit 0
    revenue: Floats  # per outcome, at typical prices; that of outcome 0 need not be 0
    features: FeatureMap
    context_names: tuple[str, ...]  # one per column of an encoded context
    feature_norm: float  # the largest |x|
    reward_range: tuple[float, float]
    # False when the log has a reward column alone. Its outcomes are then the reward's signs.
    has_outcomes: bool = True
    pricing: Pricing | None = None  # None if an outcome pays alike in every row and slot
    candidate_names: tuple[str, ...] = ()  # one per column of `Batch.candidate_features`
    components: Components | None = None  # what built-in learners see of a wide context

    @property
    def slots_differ(self) -> bool:
        """Whether a row says more of an arm than that it is on offer."""
        return bool(self.candidate_names or (self.pricing and len(self.pricing.loading)))
