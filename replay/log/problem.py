"""What a policy may know before it has seen a row."""

from dataclasses import dataclass

from replay.arrays import Floats
from replay.log.features import FeatureMap


@dataclass(frozen=True, eq=False)
class Problem:
    arms: tuple[str, ...]
    outcomes: tuple[str, ...]  # outcome 0 is the model's reference, at logit 0
    revenue: Floats  # per outcome; that of outcome 0 need not be 0
    features: FeatureMap
    context_names: tuple[str, ...]  # one per column of an encoded context
    feature_norm: float  # the largest |x|
    reward_range: tuple[float, float]
    # False when the log has a reward column alone. Its outcomes are then the reward's signs.
    has_outcomes: bool = True
