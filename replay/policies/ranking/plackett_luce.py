"""Plackett-Luce rankings: each position draws from the slots left, by their logits' softmax."""

from dataclasses import dataclass
from functools import cached_property
from math import exp, log, sqrt

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import entry, kernel
from replay.policies.ranking.laws import Law, by_score, unused

SURE_LEAD = 40.0  # a logit that is this far ahead comes first, to within rounding
_FIRST_TIME = 1e-4  # in mean waits for the first arrival. What lies before it is of order 1e-8.
_NEGLIGIBLE = 1e-11


@dataclass(frozen=True, eq=False)
class PlackettLuce(Law):
    logits: Floats  # displays by slots; minus infinity for a slot that is never shown
    length: int

    @cached_property
    def marginals(self) -> Floats:
        logits = np.ascontiguousarray(self.logits, np.float64)
        marginals = np.zeros((len(logits), self.length, logits.shape[1]))
        _fill_marginals(logits, np.argsort(-logits, axis=1), marginals)
        return marginals

    def conditionals(self, shown: Integers) -> Floats:
        logits = np.where(unused(self.logits > -np.inf, shown), self.logits[:, None], -np.inf)
        best = logits.max(axis=2, keepdims=True)
        liking = np.exp(logits - np.where(best > -np.inf, best, 0))
        return liking / liking.sum(axis=2, keepdims=True).clip(1)

    def drawn(self, rng: np.random.Generator) -> Integers:
        behind = self.logits - self.logits.max(axis=1, keepdims=True)
        return by_score(behind + rng.gumbel(size=behind.shape), self.length)


@entry
def _fill_marginals(logits: Floats, order: Integers, marginals: Floats) -> None:
    length, slots = marginals.shape[1], marginals.shape[2]
    lead, found = np.empty(slots), np.empty((length, slots))
    count, by_slot, by_position = 0, np.empty((2, slots)), np.empty((2, length))
    for i in range(len(logits)):
        alike = i > 0
        for j in range(slots):
            alike = alike and logits[i, j] == logits[i - 1, j]
        if not alike:
            count, lead[0] = 1, 0.0
            while count < slots and logits[i, order[i, count]] > -np.inf:
                gap = logits[i, order[i, count - 1]] - logits[i, order[i, count]]
                lead[count] = lead[count - 1] - min(gap, SURE_LEAD)
                count += 1
            _integrate(lead[:count], min(length, count), found, by_slot, by_position)
        for k in range(min(length, count)):
            for j in range(count):
                marginals[i, k, order[i, j]] = found[k, j]


@kernel
def _integrate(
    logits: Floats, length: int, found: Floats, by_slot: Floats, by_position: Floats
) -> None:
    """Let each slot arrive at an exponential time, at the rate exp(logit). The ranking is the order
    of arrival, so a slot is in position k if exactly k others arrived before it.

    This integrates over its time of arrival, by the trapezoid rule in log time, which converges
    exponentially. The logits fall from 0.
    """
    count, total = len(logits), 0.0
    due, absent = by_slot[0][:count], by_slot[1][:count]
    everyone, others = by_position[0][:length], by_position[1][:length]
    for j in range(count):
        total += exp(logits[j])
        for k in range(length):
            found[k, j] = 0.0
    step = 0.8 / sqrt(length + 3.0)  # later positions have narrower peaks
    time, waiting = log(_FIRST_TIME / total), 1.0
    while waiting > _NEGLIGIBLE:
        for j in range(count):
            due[j] = exp(min(time + logits[j], 6.0))
            absent[j] = exp(-due[j])
        _arrivals(absent, -1, everyone)
        for j in range(count):
            density = step * due[j] * absent[j]
            if absent[j] > 0.3:  # only then is it stable to divide this slot out of the count
                chance, inverse = 0.0, 1 / absent[j]
                for k in range(length):
                    chance = max(everyone[k] - (1 - absent[j]) * chance, 0.0) * inverse
                    found[k, j] += density * chance
            elif density > _NEGLIGIBLE:
                _arrivals(absent, j, others)
                for k in range(length):
                    found[k, j] += density * others[k]
        time, waiting = time + step, 0.0
        for k in range(length):
            waiting += everyone[k]
    for j in range(count):
        found[0, j] = exp(logits[j]) / total


@kernel
def _arrivals(absent: Floats, without: int, chances: Floats) -> None:
    """The chance that exactly 0, 1, ... slots have arrived."""
    for k in range(len(chances)):
        chances[k] = 0.0
    chances[0] = 1.0
    for j in range(len(absent)):
        if j != without:
            for k in range(len(chances) - 1, 0, -1):
                chances[k] = chances[k] * absent[j] + chances[k - 1] * (1 - absent[j])
            chances[0] *= absent[j]
