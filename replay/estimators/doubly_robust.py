"""Estimators with a reward model. `WeightedSums` explains the symbols."""

from functools import partial

import numpy as np

from replay.arrays import Floats
from replay.estimators.importance import ratio
from replay.estimators.method import PROPENSITIES, REWARD_MODEL, Method, Reading
from replay.inference.intervals import MeanBounds
from replay.inference.sums import WeightedSums

BOTH = PROPENSITIES, REWARD_MODEL


def dr(sums: WeightedSums) -> Reading:
    value, influence = ratio(sums.modelled + sums.residual, sums.rows)
    # An unseen row's reward may miss the model's by as much as the range allows.
    (lowest, highest), (typical, _) = sums.reward_range, ratio(sums.modelled, sums.rows)
    low = min(value, typical) + sums.heavy_score * min(lowest - typical, 0.0)
    high = max(value, typical) + sums.heavy_score * max(highest - typical, 0.0)
    return Reading(MeanBounds(value, influence, 1 / sums.count, (low, high)))


def sndr(sums: WeightedSums) -> Reading:
    model, correction = ratio(sums.modelled, sums.rows), ratio(sums.residual, sums.weight)
    value, influence = model[0] + correction[0], model[1] + correction[1]
    return Reading(MeanBounds(value, influence, sums.heavy_share, sums.reward_range))


def dm(sums: WeightedSums) -> Reading:
    value, _ = ratio(sums.modelled, sums.rows)
    return Reading(sndr(sums).unbiased, value, "This rests on the reward model alone.")


def switched(w: Floats, threshold: float) -> Floats:
    """Wang, Agarwal and Dudik (2017): above the threshold, trust the model alone."""
    return w * (w <= threshold)


def shrunk(w: Floats, threshold: float) -> Floats:
    """Su et al. (2020), with lambda the square of the threshold."""
    return w / (1 + (w / threshold) ** 2)


def tamed(name: str, sums: WeightedSums) -> Reading:
    value, threshold = sums.tamed[name].best(sums.rows.sum(), sums.products[0, 0])
    note = f"Weights are tamed at {threshold:,.0f}, which adds some bias."
    return Reading(dr(sums).unbiased, value, note) if np.isfinite(threshold) else dr(sums)


METHODS = (
    Method(
        "dm",
        "Averages a model's predicted revenue for the policy's choices. Its interval is that of "
        "sndr, stretched to hold its value. Without propensities, that does not cover a wrong "
        "model.",
        rank=9,
        basis="model",
        needs=(REWARD_MODEL,),
        read=dm,
    ),
    Method(
        "dr",
        "A model's prediction, corrected by its weighted errors on the log. Right if either the "
        "propensities or the model is.",
        rank=4,
        needs=BOTH,
        read=dr,
    ),
    Method("sndr", "DR with the correction divided by the mean weight.", 3, "log", BOTH, sndr),
    *(
        Method(
            name,
            f"{how}: less noise, some bias.",
            rank,
            "approximate",
            BOTH,
            partial(tamed, name),
            rule,
        )
        for name, rule, rank, how in (
            ("switch-dr", switched, 7, "DR that trusts the model alone on rows with large weights"),
            ("dros", shrunk, 8, "DR with large weights shrunk smoothly"),
        )
    ),
)
