"""The methods for logs that name their displays. `terms` has the formulas."""

from dataclasses import replace

from replay.estimators.displays import terms
from replay.estimators.doubly_robust import dr
from replay.estimators.importance import ips
from replay.estimators.method import Method, Reading
from replay.inference.assumptions import Assumption
from replay.inference.sums import WeightedSums


def signed(sums: WeightedSums) -> Reading:
    """IPS with weights that may be negative, so that an unseen row may pull either way."""
    bounds = ips(sums).unbiased
    most = max(map(abs, bounds.reward_range))
    return Reading(replace(bounds, reward_range=(-most, most)))


METHODS = tuple(
    Method(
        name,
        f"{how} It assumes {assumes.in_words}.",
        rank=10 + assumes,
        read=read,
        weigh=weigh,
        assumes=assumes,
    )
    for name, assumes, weigh, read, how in (
        (
            "slate-ips",
            Assumption.NOTHING,
            terms.slate_ips,
            ips,
            "Weights each display by the policy's chance of all of it, over the logger's.",
        ),
        (
            "rips",
            Assumption.FROM_THE_TOP,
            terms.rips,
            ips,
            "Weights each position by the chances of the arms down to it.",
        ),
        (
            "cascade-dr",
            Assumption.FROM_THE_TOP,
            terms.cascade_dr,
            dr,
            "RIPS, applied to the errors of a model of the revenue from each position down.",
        ),
        (
            "pseudo-inverse",
            Assumption.ADDITIVE,
            terms.pseudo_inverse,
            signed,
            "Weights each display by the arms and positions that it shares with the policy's.",
        ),
        (
            "cascade",
            Assumption.CASCADE,
            terms.cascade,
            dr,
            "A model of a reader who may stop, corrected by its errors in each position.",
        ),
        (
            "iips",
            Assumption.INDEPENDENT,
            terms.iips,
            ips,
            "Weights each position by the chances of its own arm.",
        ),
        (
            "pbm",
            Assumption.POSITION_BASED,
            terms.pbm,
            ips,
            "Counts a reaction wherever the policy would put that arm, with the positions' "
            "effects estimated from the log.",
        ),
    )
)
