"""A logit's expected revenue, and a drawn outcome, for every arm of a row, eight arms at a time."""

from typing import Any

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import borrowed, plain_entry
from replay.runtime.lanes import TERMS_AT_ONCE, combined, exp, get, larger, load, put, step, store

_ARMS = 8


def side_by_side(weights: Floats) -> Floats:
    """Arm weights as groups by their weights by arms, padded with zeros."""
    arms, _, width = weights.shape
    padded = np.pad(weights, ((0, -arms % _ARMS), (0, 0), (0, -width % TERMS_AT_ONCE)))
    groups = padded.reshape(len(padded) // _ARMS, _ARMS, -1)
    return np.ascontiguousarray(groups.transpose(0, 2, 1), np.float64)


def every_arm(
    table: Floats, arms: int, revenue: Floats, context: Floats, luck: Floats | None = None
) -> tuple[Floats, Integers, Floats]:
    """Rows by arms: the expected revenue, and the outcome and reward at a row's uniform `luck`."""
    luck, others = np.zeros(0) if luck is None else luck, len(revenue) - 1
    width = 1 + context.shape[1]
    z = np.zeros((len(context), width + -width % TERMS_AT_ONCE))
    if table.shape[1] != others * z.shape[1]:  # compiled code checks no index
        raise ValueError("The weights do not fit the context and the outcomes.")
    z[:, 0], z[:, 1:width] = 1, context
    drawn = np.empty((len(luck), arms), np.int16), np.empty((len(luck), arms))
    results = np.empty((len(z), arms)), *drawn
    scratch = np.empty((others, _ARMS)), np.empty(arms)
    _fill(table, np.array(revenue, np.float64), z, luck, scratch, results)
    return results


@plain_entry
def _fill(
    table: Floats, revenue: Floats, z: Floats, luck: Floats, space: Any, results: Any
) -> None:
    expected, outcomes, rewards = borrowed(results)
    odds, passed = borrowed(space)
    zeros = load(passed, len(passed))
    for i in range(len(z)):
        for group in range(len(table)):
            peak = zeros
            for k in range(len(odds)):
                logit = combined(table[group], k * z.shape[1], z[i])
                put(odds, k, logit)
                peak = larger(logit, peak)
            total = outside = exp(0.0 - peak)
            earned = outside * revenue[0]
            for k in range(len(odds)):
                each = exp(get(odds, k) - peak)
                put(odds, k, each)
                total, earned = total + each, earned + each * revenue[k + 1]
            store(expected[i], group * _ARMS, earned / total)
            if len(luck):
                left, count = total * luck[i] - outside, zeros
                for k in range(len(odds)):
                    count, left = count + step(left, 0.0), left - get(odds, k)
                store(passed, group * _ARMS, count)
        for arm in range(len(passed) if len(luck) else 0):
            outcome = np.uint16(np.int32(passed[arm]))
            outcomes[i, arm], rewards[i, arm] = outcome, revenue[outcome]
