"""Rough scores of 32 arms at a time, in single precision, which rule most arms out.

It serves where every arm has the same x. A policy gives each arm's score a floor and a ceiling, and
only the arms whose ceiling reaches the highest floor get their true score.

It holds a copy of each arm's weights and matrix, which is brought up to date only when it is used.
"""

from collections.abc import Callable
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
    Lanes,
    aligned_zeros,
    exp,
    get,
    lane_sum,
    larger,
    load,
    put,
    step,
    store,
    top,
)
from replay.simd import keep_small

ARMS = 32  # in a group
_FEWEST_ARMS = 6
# Past this many arms times features, it is quicker to find an arm that beats the one asked about.
_MOST_IF_ASKED = 700
_LEAST_SHARE = 4  # one arm in this many must be on offer
# Rounding moves a score by far less than these shares of its sum's terms, and of its bonus.
_ROUNDING, _BONUS_ROUNDING = 2e-4, 2e-3
_SLOTS, _ARMS, _OUTDATED, _IS_OUTDATED = range(4)
_FLOORS, _CEILINGS, _ABSENT, _NUMBERS = range(4)
_LOWEST: Any = np.float32(-np.inf)


class Screen(NamedTuple):
    """It has a sum for each arm and logit, and then one for each arm and quadratic form."""

    table: Floats  # a row for each group of sums and each of their terms; none if it cannot serve
    arms: int
    logits: int
    forms: int
    gains: Floats  # each outcome's revenue over that of outcome 0, in units
    unit: float
    x: Floats
    sums: Floats
    work: Floats  # a row of lanes for each logit, and then for each form
    scores: Floats  # four rows of lanes for each group, named above
    places: Integers  # four rows, named above; the last place counts the outdated arms


def screen_for(problem: Problem, logits: int, forms: int) -> Screen:
    arms, d = len(problem.arms), problem.features.dimension
    serves = arms >= _FEWEST_ARMS and not x_varies(problem.features) and not problem.pricing
    linear, quadratic = (_groups(arms * count) for count in (logits, forms))
    table = aligned_zeros(serves * (linear * d + quadratic * d * (d + 1) // 2), "f4")
    gains = problem.revenue[1:] - problem.revenue[0]
    unit = float(np.abs(gains).max(initial=0)) or 1.0
    sums = aligned_zeros(linear + quadratic + 1, "f4").ravel()
    numbers = np.arange(arms + -arms % ARMS).reshape(-1, ARMS)
    scores = aligned_zeros(4 * len(numbers), "f4")
    scores[_ABSENT::4], scores[_NUMBERS::4] = np.where(numbers < arms, 0, np.inf), numbers
    places = np.ones((4, arms + 1), np.int32)
    places[_OUTDATED] = np.arange(arms + 1)
    x, work = np.zeros(d, "f4"), aligned_zeros(logits + forms, "f4")
    gains = (gains / unit).astype("f4")
    return Screen(table, arms, logits, forms, gains, unit, x, sums, work, scores, places)


@inline_kernel
def outdate(screen: Screen | None, first: int, last: int) -> None:
    """Note that the arms in this range have changed."""
    if screen is None:
        return
    places = screen.places
    for arm in range(first, last if len(screen.table) else first):
        if not places[_IS_OUTDATED, arm]:
            places[_IS_OUTDATED, arm] = 1
            places[_OUTDATED, places[_OUTDATED, screen.arms]] = arm
            places[_OUTDATED, screen.arms] += 1


@inline_kernel
def _groups(count: int) -> int:
    return (count + ARMS - 1) // ARMS


@kernel
def _renew(screen: Screen, weights: Floats, matrices: Floats, radii: Floats) -> None:
    keep_small()
    table, places, arms, d = screen.table, screen.places, screen.arms, len(screen.x)
    for outdated in range(places[_OUTDATED, arms]):
        arm = places[_OUTDATED, outdated]
        places[_IS_OUTDATED, arm], scale = 0, radii[arm] * radii[arm] if len(radii) else 1.0
        for k in range(screen.logits + screen.forms):
            form = k - screen.logits
            number = arms * (k if form < 0 else form) + arm
            row, lane = number // ARMS * d, np.uint64(number % ARMS)
            if form < 0:
                for i in range(d):
                    table[np.uint64(row + i), lane] = weights[arm, k * d + i]
                continue
            row = _groups(arms * screen.logits) * d + row * (d + 1) // 2
            for i in range(d):
                entries = matrices[arm, form * d + i, form * d :]
                for j in range(i):
                    table[np.uint64(row + j), lane] = 2 * scale * entries[np.uint64(j)]
                table[np.uint64(row + i), lane] = scale * entries[i]
                row += i + 1
    places[_OUTDATED, arms] = 0


@inline_kernel
def groups_for(
    screen: Screen, offer: Offer, weights: Floats, matrices: Floats, radii: Floats
) -> int:
    """Work out the sums, and return the count of groups: none, if that would not pay.

    An arm's forms are the diagonal blocks of its matrix, times its radius squared if there is one.
    """
    table, arms, x, z = screen.table, screen.arms, screen.x, offer.z
    few = arms * len(z) <= _MOST_IF_ASKED or offer.asked == NO_SLOT
    if not (len(table) and few and 1 < len(offer.arms) >= arms // _LEAST_SHARE):
        return 0
    if screen.places[_OUTDATED, arms]:
        _renew(screen, weights, matrices, radii)
    for i in range(len(z)):
        x[i] = z[i]
    linear, row, zeros = _groups(arms * screen.logits), 0, load(x, len(x))
    for group in range(linear + _groups(arms * screen.forms)):
        total = zeros
        for i in range(len(z) - 1 if group < linear else 0, len(z)):
            part = zeros
            for j in range(i + 1):
                part = part + get(table, row + j) * x[j]
            row += i + 1
            total = total + part * (np.float32(1) if group < linear else x[np.uint64(i)])
        store(screen.sums, group * ARMS, total)
    return len(screen.scores) // 4


@inline_kernel
def logit_of(screen: Screen, group: int, k: int) -> Lanes:
    return load(screen.sums, k * screen.arms + group * ARMS)


@inline_kernel
def form_of(screen: Screen, group: int, form: int) -> Lanes:
    first = _groups(screen.arms * screen.logits) * ARMS + form * screen.arms
    return larger(load(screen.sums, first + group * ARMS), 0.0)


@inline_kernel
def to_chances(screen: Screen) -> tuple[Lanes, Lanes, Lanes]:
    """From the logits in `work`. Returns outcome 0's chance, the mean gain, and its size."""
    rows = screen.work
    peak = larger(get(rows, 0), 0.0)
    for k in range(1, screen.logits):
        peak = larger(get(rows, k), peak)
    total = outside = exp(0.0 - peak)
    for k in range(screen.logits):
        odds = exp(get(rows, k) - peak)
        put(rows, k, odds)
        total = total + odds
    share = 1.0 / total
    mean = size = share * 0.0
    for k in range(screen.logits):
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
    mean = mean - get(screen.scores, 4 * group + _ABSENT)
    put(screen.scores, 4 * group + _FLOORS, mean + least - slack)
    put(screen.scores, 4 * group + _CEILINGS, mean + most + slack)


@inline_kernel
def _score(screen: Screen, arm: int, kind: int) -> float:
    return screen.scores[np.uint64(arm // ARMS * 4 + kind), np.uint64(arm % ARMS)]


@inline_kernel
def _sifted(screen: Screen, groups: int, offer: Offer) -> tuple[int, Offer]:
    """How many slots may still be the highest, and an offer of those.

    None may be, if the slot asked about is beaten. If one may, its arm needs no true score.
    """
    arms, asked, scores, places = offer.arms, offer.asked, screen.scores, screen.places
    count = -1
    if groups:
        count, bar = 0, _LOWEST
        if len(arms) == screen.arms:
            floors = get(scores, _NUMBERS) + bar
            for group in range(groups):
                floors = larger(floors, get(scores, 4 * group + _FLOORS))
            bar = top(floors)
        else:
            for slot in range(len(arms)):
                floor = _score(screen, arms[slot], _FLOORS)
                bar = floor if floor > bar else bar
        if asked == NO_SLOT or not _score(screen, arms[asked], _CEILINGS) < bar:
            tally = numbers = load(screen.x, len(screen.x))
            for group in range(groups if len(arms) == screen.arms else 0):
                stays = 1.0 - step(bar, get(scores, 4 * group + _CEILINGS))
                tally, numbers = tally + stays, numbers + stays * get(scores, 4 * group + _NUMBERS)
            best = int(lane_sum(numbers)) if lane_sum(tally) == 1 else -1
            alone = 0 <= best < len(arms) and arms[best] == best
            for slot in range(best if alone else 0, best + 1 if alone else len(arms)):
                if not _score(screen, arms[slot], _CEILINGS) < bar:
                    asked = count if slot == offer.asked else asked
                    places[_SLOTS, count], places[_ARMS, count] = slot, arms[slot]
                    count += 1
        arms = places[_ARMS][:count]
        if count == 1 and not abs(_score(screen, arms[0], _CEILINGS)) < np.inf:
            count = 2  # its true score may be no number, which must be reported
    return count, Offer(offer.features, offer.z, arms, asked, offer.scratch, offer.rival)


@inline_kernel
def highest_screened(
    score: Score,
    state: Any,
    screen: Screen,
    groups: int,
    offer: Offer,
    rng: Generator,
    floor: Score | None = None,
    below: Callable[..., bool] | None = None,
) -> tuple[int, float]:
    """`highest`, once that many groups have been bracketed."""
    count, rest = _sifted(screen, groups, offer)
    if count == 0:
        return NO_SLOT, np.nan
    slot, share = 0, 1.0
    if count != 1:
        slot, share = highest(score, state, rest, rng, floor, below)
    return int(screen.places[_SLOTS, slot]) if groups and slot != NO_SLOT else slot, share
