"""Importance weighting. `WeightedSums` explains the symbols."""

from replay.arrays import Floats
from replay.estimators.method import Method, Reading
from replay.inference.intervals import MeanBounds
from replay.inference.sums import WeightedSums


def ratio(top: Floats, bottom: Floats) -> tuple[float, Floats]:
    """Its value, and each group's influence on it."""
    total = bottom.sum()
    value = float(top.sum() / total)
    return value, (top - value * bottom) / total


def ips(sums: WeightedSums) -> Reading:
    (lowest, highest), heavy = sums.reward_range, sums.heavy_score
    scores = min(heavy * lowest, 0.0), max(heavy * highest, 0.0)
    return Reading(MeanBounds(*ratio(sums.earned, sums.rows), 1 / sums.count, scores))


def snips(sums: WeightedSums) -> Reading:
    (lowest, highest), (value, influence) = sums.reward_range, ratio(sums.earned, sums.weight)
    value = min(max(value, lowest), highest)  # it can leave the range by rounding alone
    return Reading(MeanBounds(value, influence, sums.heavy_share, sums.reward_range))


METHODS = (
    Method(
        "ips",
        "Weights each row by the policy's probability of the logged arm over its propensity. "
        "Unbiased if the propensities are right; noisy when a few weights are large.",
        rank=5,
        read=ips,
    ),
    Method(
        "snips",
        "IPS divided by the mean weight. Steadier, with a bias that fades as the log grows.",
        rank=2,
        read=snips,
    ),
)
