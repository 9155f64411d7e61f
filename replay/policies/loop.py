"""The one loop that runs every learner, in replay and in simulation, compiled or not."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import copy_start, inline_kernel, spliced
from replay.log.batch import no_slots
from replay.policies.contract import NO_SLOT

EVERY_SLOT = -2


class Rounds(NamedTuple):
    """Decisions to put to a learner. A round is *kept*, and learned from, if its outcome is known.

    `known` is the slot whose outcome is known: the logged one in replay, NO_SLOT to only ask, or
    EVERY_SLOT in simulation, where `outcome` and `reward` have a column per slot instead of one.
    """

    row: Integers  # int64, for error messages
    context: Floats  # float32
    candidates: Integers  # int32, as in a Batch
    known: Integers  # int32
    outcome: Integers  # int16
    reward: Floats  # float64
    prices: Floats = no_slots(0)  # these two as in a Batch
    candidate_features: Floats = no_slots(0)

    def take(self, rows: Any) -> "Rounds":
        return Rounds._make(column[rows] if len(column) else column for column in self)


class Backlog(NamedTuple):
    """Kept rounds that wait, in a ring, for their delay to pass and their batch to fill."""

    batch_size: int
    delay: int
    counts: Integers  # rounds kept, rounds learned from
    context: Floats
    arm: Integers
    outcome: Integers
    reward: Floats
    prices: Floats  # these two of the chosen slot
    candidate_features: Floats


class Played(NamedTuple):
    kept: Integers  # indices of the kept rounds
    slot: Integers  # the choice in each round: sure only if it was kept, or `complete` was set
    probability: Floats  # of that choice; NaN without a closed form


@inline_kernel
def _add_to_backlog(backlog: Backlog, rounds: Rounds, i: int, slot: int) -> None:
    column = slot if rounds.known[i] == EVERY_SLOT else 0
    place = backlog.counts[0] % len(backlog.arm)
    copy_start(backlog.context[place], rounds.context[i])
    backlog.arm[place] = rounds.candidates[i, slot] if rounds.candidates.shape[1] else slot
    backlog.outcome[place] = rounds.outcome[i, column]
    backlog.reward[place] = rounds.reward[i, column]
    price_slots = rounds.prices.shape[1]
    if price_slots:
        copy_start(backlog.prices[place], rounds.prices[i, min(slot, price_slots - 1)])
    if rounds.candidate_features.shape[1]:
        copy_start(backlog.candidate_features[place], rounds.candidate_features[i, slot])
    backlog.counts[0] += 1


@spliced
def play(
    ask: Callable[..., tuple[int, float]],
    teach: Callable[..., None],
    learner: Any,
    rng: np.random.Generator,
    places: Iterable[int],
    rounds: Rounds,
    backlog: Backlog,
    played: Played,
    horizon: int,
    complete: bool,
    same_offer: bool,
) -> tuple[int, int]:
    """Play until the rounds run out or `horizon` are kept. Returns how many were read and kept.

    `places` are the rounds' indices, in order. It may skip those that it knows will not be kept.
    With `same_offer` every round looks alike to the learner, so a choice stands until it is kept.
    With `complete`, `played.slot` comes in holding the slot to ask about in each round, or NO_SLOT.
    """
    counts, ring = backlog.counts, len(backlog.arm)
    knowns, slots, probabilities = rounds.known, played.slot, played.probability
    wanted, kept = horizon - counts[0], 0
    slot, probability = NO_SLOT, np.nan
    if wanted <= 0:
        return 0, 0
    for i in places:
        known = knowns[i]
        if slot == NO_SLOT or not same_offer:
            asked = slots[i] if complete else NO_SLOT if same_offer or known < 0 else known
            slot, probability = ask(learner, rounds, i, asked, rng)
        if known != EVERY_SLOT and (slot != known or known == NO_SLOT):
            if complete:
                slots[i], probabilities[i] = slot, probability
            continue

        slots[i], probabilities[i] = slot, probability
        _add_to_backlog(backlog, rounds, i, slot)
        if counts[0] - counts[1] >= backlog.batch_size + backlog.delay:
            for _ in range(backlog.batch_size):
                teach(learner, backlog, counts[1] % ring)
                counts[1] += 1

        played.kept[kept] = i
        kept += 1
        slot = NO_SLOT
        if kept == wanted:
            return i + 1, kept
    return len(knowns), kept
