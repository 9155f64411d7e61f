"""Rough scores of sixteen arms at a time, in single precision, which rule most arms out.

It serves where every arm has the same x. A policy gives each arm's score a floor and a ceiling, and
only the arms whose ceiling reaches the highest floor get their true score.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from replay.arrays import Floats, Integers
from replay.compiled import inline_kernel, kernel
from replay.log.features import x_varies
from replay.log.problem import Problem
from replay.policies.contract import NO_SLOT, Offer
from replay.policies.parts.rules import Score, highest
from replay.runtime.lanes import (
    TERMS_AT_ONCE,
    Lanes,
    combined,
    exp,
    get,
    larger,
    load,
    put,
    store,
    top,
)
from replay.simd import keep_small

ARMS = 16  # in a group
_FEWEST_ARMS = 6
# Among more arms, it is quicker to find the first that beats the one asked about.
_MOST_IF_ASKED = 64
_LEAST_SHARE = 4  # one arm in this many must be on offer
# Rounding moves a score by far less than these shares of its sum's terms, and of its bonus.
_ROUNDING, _BONUS_ROUNDING = 2e-4, 2e-3


class Screen(NamedTuple):
    """A group's rows are each logit's weights, and then each form's, on the products of x."""

    table: Floats  # groups by rows by arms; no groups where it cannot serve
    gains: Floats  # each outcome's revenue over that of outcome 0, in units
    unit: float
    scratch_x: Floats
    scratch_products: Floats
    scratch_chances: Floats  # outcomes 1..K by arms; logits at first
    scratch_forms: Floats
    scratch_floors: Floats
    scratch_ceilings: Floats
    scratch_slots: Integers
    scratch_arms: Integers


def screen_for(problem: Problem, diagonals: Floats) -> Screen:
    """With zero weights. `diagonals` are those of each form's matrix, for every arm."""
    arms, gains, (forms, d) = len(problem.arms), problem.revenue[1:], diagonals.shape
    gains = gains - problem.revenue[0]
    serves = arms >= _FEWEST_ARMS and not x_varies(problem.features) and not problem.pricing
    x, products = (np.zeros(n + -n % TERMS_AT_ONCE, "f4") for n in (d, d * (d + 1) // 2))
    first, unit = len(gains) * len(x), float(np.abs(gains).max(initial=0)) or 1.0
    table = np.zeros((-(-arms // ARMS) * serves, first + forms * len(products), ARMS), "f4")
    squares = np.arange(d) * (np.arange(d) + 3) // 2
    table[:, first + np.arange(forms)[:, None] * len(products) + squares] = diagonals[:, :, None]
    lanes = np.zeros((len(gains), ARMS), "f4"), np.zeros((forms, ARMS), "f4")
    scores, places = np.zeros((2, arms), "f4"), np.zeros((2, arms), np.int32)
    return Screen(table, (gains / unit).astype("f4"), unit, x, products, *lanes, *scores, *places)


@kernel
def enter(screen: Screen, arm: int, theta: Floats, matrix: Floats, scale: float) -> None:
    """An arm's weights, and as its forms the diagonal blocks of `scale` times the matrix."""
    if not len(screen.table):
        return
    rows, lane, outcomes = screen.table[arm // ARMS], arm % ARMS, len(screen.gains)
    d, width = len(theta) // outcomes, len(screen.scratch_x)
    keep_small()
    for k in range(outcomes):
        for i in range(d):
            rows[k * width + i, lane] = theta[k * d + i]
    for form in range(len(screen.scratch_forms)):
        place, corner = outcomes * width + form * len(screen.scratch_products), form * d
        for i in range(d):
            entries = matrix[corner + i, corner:]
            for j in range(i + 1):
                rows[np.uint64(place + j), lane] = scale * entries[np.uint64(j)]
            place += i + 1


@inline_kernel
def groups_for(screen: Screen, offer: Offer) -> int:
    """How many groups to score: none, if that would not pay."""
    arms, z, products = len(screen.scratch_arms), offer.z, screen.scratch_products
    few = arms <= _MOST_IF_ASKED or offer.asked == NO_SLOT
    if not (len(screen.table) and few and 1 < len(offer.arms) >= arms // _LEAST_SHARE):
        return 0
    x, place = screen.scratch_x, 0
    for i in range(len(z)):
        x[i] = z[i]
    for i in range(len(z)):
        for j in range(0, i, ARMS):  # what spills over is overwritten by the next row
            store(products, place + j, load(x, j) * (2 * z[i]))
        products[place + i] = z[i] * z[i]
        place += i + 1
    return len(screen.table)


@inline_kernel
def logit_of(screen: Screen, group: int, k: int) -> Lanes:
    return combined(screen.table[group], k * len(screen.scratch_x), screen.scratch_x)


@inline_kernel
def form_of(screen: Screen, group: int, form: int) -> Lanes:
    products = screen.scratch_products
    first = len(screen.gains) * len(screen.scratch_x) + form * len(products)
    return larger(combined(screen.table[group], first, products), 0.0)


@inline_kernel
def to_chances(screen: Screen) -> tuple[Lanes, Lanes, Lanes]:
    """From the logits in `scratch_chances`. Returns outcome 0's, the mean gain, and its size."""
    rows = screen.scratch_chances
    peak = larger(get(rows, 0), 0.0)
    for k in range(1, len(rows)):
        peak = larger(get(rows, k), peak)
    total = outside = exp(0.0 - peak)
    for k in range(len(rows)):
        odds = exp(get(rows, k) - peak)
        put(rows, k, odds)
        total = total + odds
    share = 1.0 / total
    mean = size = share * 0.0
    for k in range(len(rows)):
        chance = get(rows, k) * share
        put(rows, k, chance)
        mean, size = mean + chance * screen.gains[k], size + chance * abs(screen.gains[k])
    return outside * share, mean, size


@inline_kernel
def bracket(
    screen: Screen, group: int, mean: Lanes, size: Lanes, least: Lanes, most: Lanes
) -> None:
    """Note the scores of a group whose bonuses are from `least` to `most`."""
    slack = size * _ROUNDING + most * _BONUS_ROUNDING + 1e-30
    store(screen.scratch_floors, group * ARMS, mean + least - slack)
    store(screen.scratch_ceilings, group * ARMS, mean + most + slack)


@inline_kernel
def highest_screened(
    score: Score, state: Any, screen: Screen, groups: int, offer: Offer, rng: Generator
) -> tuple[int, float]:
    """`highest`, once that many groups have been bracketed."""
    arms, asked, slots = offer.arms, offer.asked, screen.scratch_slots
    if groups:
        floors, ceilings = screen.scratch_floors, screen.scratch_ceilings
        bar, whole = -np.inf, (groups - 1) * ARMS if len(arms) == len(floors) else 0
        for first in range(0, whole, ARMS):
            bar = max(bar, top(load(floors, first)))
        for slot in range(whole, len(arms)):
            floor = floors[slot if whole else arms[slot]]
            bar = floor if floor > bar else bar
        if asked != NO_SLOT and ceilings[arms[asked]] < bar:
            return NO_SLOT, np.nan
        count = 0
        for slot in range(len(arms)):
            if not ceilings[np.uint32(arms[slot])] < bar:
                asked = count if slot == offer.asked else asked
                slots[count], screen.scratch_arms[count] = slot, arms[slot]
                count += 1
        if count == 1 and abs(ceilings[arms[slots[0]]]) < np.inf:
            return int(slots[0]), 1.0
        arms = screen.scratch_arms[:count]
    rest = Offer(offer.features, offer.z, arms, asked, offer.scratch, offer.rival)
    best, share = highest(score, state, rest, rng)
    return int(slots[best]) if groups and best != NO_SLOT else best, share
