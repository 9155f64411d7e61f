"""From a policy's sums to each estimator's value, error and interval."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from replay.arrays import Floats
from replay.inference.intervals import MeanBounds
from replay.inference.sums import WeightedSums

Range = tuple[float, float]


class Mean(NamedTuple):
    value: float
    influence: Floats


def _ratio(top: Floats, bottom: Floats) -> Mean:
    total = bottom.sum()
    value = float(top.sum() / total)
    return Mean(value, (top - value * bottom) / total)


def ips(sums: WeightedSums, rewards: Range) -> MeanBounds:
    heavy = _heavy_score(sums)
    scores = min(heavy * rewards[0], 0.0), max(heavy * rewards[1], 0.0)
    return MeanBounds(*_ratio(sums.earned, sums.rows), 1 / sums.count, scores)


def snips(sums: WeightedSums, rewards: Range) -> MeanBounds:
    value, influence = _ratio(sums.earned, sums.weight)
    value = min(max(value, rewards[0]), rewards[1])  # it can leave the range by rounding alone
    return _over_matches(sums, Mean(value, influence), rewards)


def dr(sums: WeightedSums, rewards: Range) -> MeanBounds:
    mean = _ratio(sums.modelled + sums.residual, sums.rows)
    # An unseen row's reward may miss the model's by as much as the range allows.
    typical, heavy = direct(sums), _heavy_score(sums)
    low = min(mean.value, typical) + heavy * min(rewards[0] - typical, 0.0)
    high = max(mean.value, typical) + heavy * max(rewards[1] - typical, 0.0)
    return MeanBounds(*mean, 1 / sums.count, (low, high))


def sndr(sums: WeightedSums, rewards: Range) -> MeanBounds:
    model, correction = _ratio(sums.modelled, sums.rows), _ratio(sums.residual, sums.weight)
    mean = Mean(model.value + correction.value, model.influence + correction.influence)
    return _over_matches(sums, mean, rewards)


def direct(sums: WeightedSums) -> float:
    return _ratio(sums.modelled, sums.rows).value


def _heavy_score(sums: WeightedSums) -> float:
    """A heavy row's uw, counted in rows of average u."""
    return max(float(sums.heavy * sums.count / sums.rows.sum()), 1.0)


def _over_matches(sums: WeightedSums, mean: Mean, rewards: Range) -> MeanBounds:
    return MeanBounds(*mean, float(sums.heavy / sums.weight.sum()), rewards)


# A biased estimator's own spread says nothing of its bias, so it takes an unbiased one's interval.
INTERVAL_OF = {
    "ips": ips,
    "snips": snips,
    "replay": snips,
    "dm": sndr,
    "dr": dr,
    "dr-ns": dr,
    "sndr": sndr,
    "switch-dr": dr,
    "dros": dr,
}


@dataclass(frozen=True, eq=False)
class Reported:
    """Bounds that allow for choices the log does not cover, stay in range and hold the value."""

    bounds: Callable[[float], Range]
    value: float
    uncovered: float  # the share of the policy's choices that could earn anything
    rewards: Range

    def __call__(self, alpha: float) -> Range:
        lowest, highest = self.rewards
        low, high = (min(max(bound, lowest), highest) for bound in self.bounds(alpha))
        low, high = low + self.uncovered * (lowest - low), high + self.uncovered * (highest - high)
        return min(low, self.value), max(high, self.value)
