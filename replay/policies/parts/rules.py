"""Exploration rules: from a score for each arm to a choice and its probability.

A score is a kernel `score(state, block, x, rng)`. One that is given as `paying`, in place of
`score`, takes the slot's row of `Offer.revenue` as a fifth argument.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.log.features import block_and_x
from replay.policies.contract import NO_SLOT, Offer

Score = Callable[..., float]
_MOST_FLOORS = 64  # among more arms, a few full scores cost less than every arm's floor


@inline_kernel
def paid(chance: float, revenue: Floats) -> float:
    """For a chance of success, and the revenue of failure and of success."""
    return revenue[0] + chance * (revenue[1] - revenue[0])


@inline_kernel
def highest_paying(score: Score, state: Any, offer: Offer, rng: Generator) -> tuple[int, float]:
    """`highest`, at the offer's prices."""
    return highest(None, state, offer, rng, None, None, False, score)


@inline_kernel
def highest(
    score: Score | None,
    state: Any,
    offer: Offer,
    rng: Generator,
    floor: Score | None = None,
    below: Callable[..., bool] | None = None,
    count_ties: bool = False,
    paying: Score | None = None,
) -> tuple[int, float]:
    """The arm with the highest score. Ties break at random.

    Two optional shortcuts change no choice. `floor` is a cheaper score that never exceeds the true
    one, such as the mean without its bonus: it lets replay reject most rows without any rival's
    bonus. `below(state, arm, block, x, value)` is true only if the arm's score is under `value`.
    With `count_ties`, an asked slot that loses a draw among equals still gets its probability.
    """
    count, asked = len(offer.arms), offer.asked
    rival = offer.rival[0] if offer.rival[0] < count and asked != NO_SLOT else 0
    best, best_score, ties = max(asked, 0), -np.inf, 0
    # The asked slot goes first, then the rest from the last winner on: most rows end in two scores.
    for step in range(-1, count):
        slot = asked if step < 0 else rival + step
        if slot >= count:
            slot -= count
        if slot == NO_SLOT or (slot == asked and step >= 0):
            continue
        block, x = block_and_x(offer.features, offer.z, offer.arms[slot], offer.scratch)
        if below is not None and below(state, offer.arms[slot], block, x, best_score):
            continue
        if score is not None:  # Numba drops a branch only on an argument that is None
            value = score(state, block, x, rng)
        if paying is not None:
            value = paying(state, block, x, rng, offer.revenue[slot])
        if value != value:
            raise FloatingPointError(
                "it scored an arm as NaN. Check that its settings are not extreme"
            )
        if value < best_score:
            continue
        ties = ties + 1 if value == best_score else 1
        if ties == 1 and step >= 0 and asked != NO_SLOT:
            offer.rival[0] = slot
            return NO_SLOT, np.nan
        if ties == 1 or rng.random() * ties < 1:
            if step >= 0 and asked != NO_SLOT and not count_ties:
                return NO_SLOT, np.nan  # or a thousand untried arms would all be scored
            best, best_score = slot, value
        if floor is not None and step < 0 and count <= _MOST_FLOORS:
            highest_floor = -np.inf
            for other in range(count):
                block, x = block_and_x(offer.features, offer.z, offer.arms[other], offer.scratch)
                least = floor(state, block, x, rng)
                if least > value and other != asked:
                    return NO_SLOT, np.nan
                if least > highest_floor:
                    rival, highest_floor = other, least
    return best, 1 / ties


@inline_kernel
def highest_draw(score: Score, state: Any, offer: Offer, rng: Generator) -> tuple[int, float]:
    """`highest` for scores that are random, which leaves the probability unknown."""
    return highest(score, state, offer, rng)[0], np.nan


@inline_kernel
def mostly_highest(
    score: Score | None,
    epsilon: float,
    state: Any,
    offer: Offer,
    rng: Generator,
    paying: Score | None = None,
) -> tuple[int, float]:
    """Any arm with probability `epsilon`, and otherwise the highest."""
    count = len(offer.arms)
    slot = int(rng.random() * count) if rng.random() < epsilon else NO_SLOT
    if slot != NO_SLOT and offer.asked != NO_SLOT and slot != offer.asked:
        return NO_SLOT, np.nan
    # An arm drawn at random may also be the highest, which its probability must count.
    asked = offer.asked if slot == NO_SLOT else slot
    again = Offer(
        offer.features, offer.z, offer.arms, asked, offer.scratch, offer.rival, offer.revenue
    )
    best, share = highest(score, state, again, rng, None, None, slot != NO_SLOT, paying)
    greedy = 0.0 if best == NO_SLOT else share
    return best if slot == NO_SLOT else slot, epsilon / count + (1 - epsilon) * greedy
