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

_TILE_ROWS = 128


class Observations(NamedTuple):
    """Rows of one arm should be adjacent: any order is right, but that one is quick."""

    x: Floats  # float64, rows by d
    arm: Integers  # int32
    outcome: Integers  # int16
    weight: Floats  # float64

    @staticmethod
    def of(x: Floats, arm: Integers, outcome: Integers, weight: Floats) -> "Observations":
        given = zip((x, arm, outcome, weight), ("f8", "i4", "i2", "f8"), strict=True)
        return Observations(*(np.require(array, dtype, ["C", "W"]) for array, dtype in given))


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
    curvature: Curvature


class _Derivatives(NamedTuple):
    common_gradient: Floats
    own_gradient: Floats
    common_curvature: Floats  # d by (d by pairs of outcomes)
    own_curvature: Floats  # each arm's share of its first m rows


def likelihood(
    chunks: Iterable[Observations], at: Weights, curvature: Curvature | None = None
) -> Likelihood:
    """A given curvature is passed on, which saves most of the work."""
    arms, others, m = at.own.shape
    d = at.common.shape[1]
    first, second = np.triu_indices(others)
    pairs = 0 if curvature else len(first)
    gradient = Weights(np.zeros((others, d)), np.zeros((arms, others, m)))
    sums = _Derivatives(*gradient, np.zeros((d, d * pairs)), np.zeros((arms, m, d * pairs)))
    at = Weights(*(np.ascontiguousarray(part, np.float64) for part in at))
    scratch = np.zeros((others, _TILE_ROWS)), np.zeros((d * (pairs + 1) + 1) * _TILE_ROWS)
    tile_sum = np.zeros((d, d * pairs))
    value = sum(_accumulate(rows, at, sums, *scratch, tile_sum) for rows in chunks)
    if m == d:
        gradient.common[:] = gradient.own.sum(axis=0)
        sums.common_curvature[:] = sums.own_curvature.sum(axis=0)
    if curvature:
        return Likelihood(value, gradient, curvature)

    pair = np.zeros((others, others), np.intp)
    pair[first, second] = pair[second, first] = np.arange(pairs)

    def unpacked(packed: Floats) -> Floats:
        count, height, _ = packed.shape
        k, i, other, j = np.ix_(range(others), range(height), range(others), range(d))
        place = (i * d + j) * pairs + pair[k, other]
        flat = packed.reshape(count, height * d * pairs)
        return flat.take(place.reshape(others * height, others * d), axis=1)

    common = unpacked(sums.common_curvature[None])[0]
    return Likelihood(value, gradient, Curvature(others, common, unpacked(sums.own_curvature)))


@entry
def _accumulate(
    rows: Observations,
    at: Weights,
    sums: _Derivatives,
    chances: Floats,
    scratch: Floats,
    tile_sum: Floats,
) -> float:
    """A tile is a few rows of one arm, whose curvature is one matrix product."""
    design, arms, outcomes, weights = borrowed(rows)
    common, own = borrowed(at)
    common_gradient, own_gradient, common_curvature, own_curvature = borrowed(sums)
    p, space, product = borrowed((chances, scratch, tile_sum))
    (others, d), m, width = common.shape, own.shape[2], product.shape[1]
    value, start = 0.0, 0
    while start < len(design):
        arm, size = arms[start], 0
        while size < _TILE_ROWS and start + size < len(design) and arms[start + size] == arm:
            x, seen = design[start + size], outcomes[start + size] - 1
            weight, top = weights[start + size], 0.0
            for k in range(others):
                p[k, size] = dot(common[k], x) + dot(own[arm, k], x)
                top = max(top, p[k, size])
            logit = p[seen, size] if seen >= 0 else 0.0
            total = np.exp(-top) if top > 0 else 1.0
            for k in range(others):
                p[k, size] = np.exp(p[k, size] - top)
                total += p[k, size]
            value += weight * (logit - top - np.log(total))
            share = 1 / total
            for k in range(others):
                p[k, size] *= share
                residual = weight * ((1.0 if k == seen else 0.0) - p[k, size])
                add_scaled(own_gradient[arm, k], x, residual)
                if m < d:
                    add_scaled(common_gradient[k], x, residual)
            size += 1

        if width:
            tile, tile_weights = design[start : start + size], weights[start : start + size]
            terms = space[: width * size].reshape((width, size))
            columns = space[width * size : (width + d) * size].reshape((d, size))
            spread = space[(width + d) * size : (width + d + 1) * size]
            for i in range(size):
                for j in range(d):
                    columns[j, i] = tile[i, j]
            pair, pairs = 0, width // d
            for k in range(others):
                for other in range(k, others):
                    same = 1.0 if k == other else 0.0
                    for i in range(size):
                        spread[i] = tile_weights[i] * p[k, i] * (same - p[other, i])
                    for j in range(d):
                        term, column = terms[j * pairs + pair], columns[j]
                        for i in range(size):
                            term[i] = column[i] * spread[i]
                    pair += 1
            np.dot(columns, terms.T, product)
            for j in range(d):
                if j < m:
                    add_scaled(own_curvature[arm, j], product[j], 1.0)
                if m < d:
                    add_scaled(common_curvature[j], product[j], 1.0)
        start += size
    return value
