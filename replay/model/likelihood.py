"""The multinomial logit's log-likelihood and its derivatives, in one pass over rows.

Row i has logits (common + own[arm]) x. An arm's own weights cover the first m columns of x: all of
them per arm, the constant alone with shared features, and none in a plain regression.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import borrowed, entry
from replay.simd import add_scaled, dot


class Rows(NamedTuple):
    x: Floats  # float64, rows by d
    arm: Integers  # int32
    outcome: Integers  # int16
    weight: Floats  # float64

    @staticmethod
    def of(x: Floats, arm: Integers, outcome: Integers, weight: Floats) -> "Rows":
        given = zip((x, arm, outcome, weight), ("f8", "i4", "i2", "f8"), strict=True)
        return Rows(*(np.require(array, dtype, ["C", "W"]) for array, dtype in given))


class Weights(NamedTuple):
    """Parameters, or anything else of their shape."""

    common: Floats  # K by d
    own: Floats  # arms by K by m

    def plus(self, other: "Weights", times: float = 1.0) -> "Weights":
        return Weights(self.common + times * other.common, self.own + times * other.own)

    def dot(self, other: "Weights") -> float:
        return float(np.vdot(self.common, other.common) + np.vdot(self.own, other.own))


@dataclass(frozen=True, eq=False)
class Curvature:
    """Minus the Hessian, with weights flattened outcome by outcome. Arms do not interact."""

    others: int  # K
    common: Floats  # Kd by Kd
    cross: Floats  # arms by Km by Kd: an arm's own weights against the common ones

    @property
    def own(self) -> Floats:
        """Arms by Km by Km."""
        arms, height, _ = self.cross.shape
        by_outcome = self.cross.reshape(arms, height, self.others, -1)
        return by_outcome[..., : height // self.others].reshape(arms, height, height)

    def times(self, weights: Weights) -> Weights:
        common, own = weights.common.ravel(), weights.own.reshape(len(self.cross), -1)
        from_own = np.matmul(own[:, None], self.cross).reshape(-1, *weights.common.shape)
        to_own = (self.cross @ common).reshape(weights.own.shape)
        return Weights(
            (self.common @ common).reshape(weights.common.shape) + from_own.sum(axis=0),
            to_own + from_own[..., : weights.own.shape[2]],
        )


class Likelihood(NamedTuple):
    value: float
    gradient: Weights
    curvature: Curvature | None


class _Sums(NamedTuple):
    common_gradient: Floats
    own_gradient: Floats
    own_curvature: Floats
    rest_curvature: Floats
    odds: Floats
    spread: Floats  # the upper triangle of diag(p) - pp'
    products: Floats  # x by `spread`


def likelihood(chunks: Iterable[Rows], at: Weights, curvature: bool = True) -> Likelihood:
    arms, others, m = at.own.shape
    d = at.common.shape[1]
    first, second = np.triu_indices(others)
    pairs = len(first) if curvature else 0
    gradient = Weights(np.zeros((others, d)), np.zeros((arms, others, m)))
    # Upper triangles. Row i of the matrix goes to the arm's share if i < m.
    own, rest = np.zeros((arms, m, d * pairs)), np.zeros((d - m, d * pairs))
    sums = _Sums(*gradient, own, rest, np.zeros(others), np.zeros(pairs), np.zeros(d * pairs))
    at = Weights(*(np.ascontiguousarray(part, np.float64) for part in at))
    value = sum(_accumulate(rows, at, sums) for rows in chunks)
    if m == d:
        gradient.common[:] = gradient.own.sum(axis=0)
    if not curvature:
        return Likelihood(value, gradient, None)

    pair = np.zeros((others, others), np.intp)
    pair[first, second] = pair[second, first] = np.arange(pairs)

    def unpacked(packed: Floats) -> Floats:
        count, height, _ = packed.shape
        k, i, l, j = np.ix_(range(others), range(height), range(others), range(d))  # noqa: E741
        place = (np.minimum(i, j) * d + np.maximum(i, j)) * pairs + pair[k, l]
        flat = packed.reshape(count, height * d * pairs)
        return flat.take(place.reshape(others * height, others * d), axis=1)

    common = unpacked(np.concatenate([own.sum(axis=0), rest])[None])[0]
    return Likelihood(value, gradient, Curvature(others, common, unpacked(own)))


@entry
def _accumulate(rows: Rows, at: Weights, sums: _Sums) -> float:
    design, arms, outcomes, weights = borrowed(rows)
    common, own = borrowed(at)
    common_gradient, own_gradient, own_curvature, rest, odds, spread, products = borrowed(sums)
    (others, d), m, pairs = common.shape, own.shape[2], len(spread)
    value = 0.0
    for row in range(len(design)):
        x, arm, seen, weight = design[row], arms[row], outcomes[row] - 1, weights[row]
        top = 0.0
        for k in range(others):
            odds[k] = dot(common[k], x) + dot(own[arm, k], x)
            top = max(top, odds[k])
        logit = odds[seen] if seen >= 0 else 0.0
        total = np.exp(-top) if top > 0 else 1.0
        for k in range(others):
            odds[k] = np.exp(odds[k] - top)
            total += odds[k]
        value += weight * (logit - top - np.log(total))
        share = 1 / total
        for k in range(others):
            residual = weight * ((1.0 if k == seen else 0.0) - odds[k] * share)
            add_scaled(own_gradient[arm, k], x, residual)
            if m < d:
                add_scaled(common_gradient[k], x, residual)
        if pairs == 0:
            continue

        pair = 0
        for k in range(others):
            for other in range(k, others):
                same = 1.0 if k == other else 0.0
                spread[pair] = weight * odds[k] * share * (same - odds[other] * share)
                pair += 1
        for j in range(d):
            for pair in range(pairs):
                products[j * pairs + pair] = x[j] * spread[pair]
        for i in range(d):
            if x[i] != 0:  # most one-hot columns cost nothing
                target = own_curvature[arm, i] if i < m else rest[i - m]
                add_scaled(target[i * pairs :], products[i * pairs :], x[i])
    return value
