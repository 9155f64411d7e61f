"""Regression trees as plain arrays, summed for many rows and arms at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from replay.arrays import Flags, Floats, Integers
from replay.compiled import borrowed, entry, inline_kernel

LEAF = NUMBER = -1
MOST_DEPTH = 16
_TILE = 256
# Sharing splits among all arms pays from this many rows, if this share of arms is asked for.
_SHARED_ROWS, _SHARED_SHARE = 8, 0.2


class Forest(NamedTuple):
    """Each node is followed by its left subtree, and then by its right.

    Predictors are numbered with the arm's first, then the slot's, and then the row's.
    """

    predictor: Integers  # int32, or LEAF
    value: Floats  # float32: what a leaf adds, or the least number that goes right
    output: Integers  # int32: the sum that the node's tree adds to
    first_level: Integers  # int32: where a category's levels start in `goes_right`, or NUMBER
    goes_right: Flags

    @staticmethod
    def joined(forests: Sequence["Forest"]) -> "Forest":
        parts, levels = [NO_TREES], 0
        for forest in forests:
            moved = forest.first_level + np.int32(levels) * (forest.first_level != NUMBER)
            parts.append(forest._replace(first_level=moved))
            levels += len(forest.goes_right)
        return Forest(*map(np.concatenate, zip(*parts, strict=True)))

    def fits(self, levels: Sequence[int], outputs: int) -> bool:
        """Whether walking stays within every array, given each predictor's number of levels."""
        splits = self.predictor != LEAF
        predictor, first = self.predictor[splits], self.first_level[splits]
        if ((predictor < 0) | (predictor >= len(levels))).any():
            return False
        size, height = np.take(levels, predictor), np.cumsum(np.where(splits, 1, -1))
        within = (first >= 0) & (size > 0) & (first + size <= len(self.goes_right))
        return bool(
            len(self.value) == len(self.output) == len(splits)
            and ((first == NUMBER) | within).all()
            and ((self.output >= 0) & (self.output < outputs)).all()
            and (height - np.minimum.accumulate(height.clip(max=0)) <= MOST_DEPTH).all()
        )

    def sums(
        self, of_arms: Floats, of_slots: Floats, of_rows: Floats, candidates: Integers, outputs: int
    ) -> Floats:
        """Outputs by slots by rows, from the predictors of each arm, each slot and each row.

        A sum is the same to the last bit whichever rows and arms are asked for with it.
        """
        rows, arms = len(of_rows), len(of_arms)
        slots = candidates.shape[1] or arms
        if rows >= _SHARED_ROWS and slots >= _SHARED_SHARE * arms and not of_slots.size:
            sums = _walked(self, of_arms, of_rows, outputs)
            if not candidates.shape[1]:
                return sums
            return sums[:, candidates.T, np.arange(rows)]
        first, second = of_arms.shape[1], of_arms.shape[1] + of_slots.shape[2]
        pairs = np.empty((slots, rows, second + of_rows.shape[1]), np.float32)
        shown = of_arms[candidates.T] if candidates.shape[1] else of_arms[:, None]
        pairs[..., :first], pairs[..., second:] = shown, of_rows
        if of_slots.size:
            pairs[..., first:second] = of_slots.transpose(1, 0, 2)
        sums = _walked(self, np.zeros((1, 0), np.float32), pairs.reshape(slots * rows, -1), outputs)
        return sums.reshape(outputs, slots, rows)


NO_TREES = Forest(*(np.zeros(0, kind) for kind in ("i4", "f4", "i4", "i4", "?")))


def _walked(forest: Forest, of_arms: Floats, of_rows: Floats, outputs: int) -> Floats:
    arms, tile = len(of_arms), min(_TILE, len(of_rows))
    space = (
        np.empty((of_rows.shape[1], tile), np.float32),
        np.empty((MOST_DEPTH + 1, tile), np.float32),
        np.empty((MOST_DEPTH + 1, arms), np.bool_),
        np.empty((outputs, arms, tile), np.float32),
    )
    sums = np.empty((outputs, arms, len(of_rows)), np.float32)
    _walk(forest, of_arms, of_rows, space, sums)
    return sums


@entry
def _walk(forest: Forest, of_arms: Floats, of_rows: Floats, space: Any, sums: Floats) -> None:
    """Visits every node with a tile of rows, so that no branch depends on a row.

    A stack holds, for each node still to visit, which rows and which arms reach it.
    """
    arms, arm_width = of_arms.shape
    columns, rows_at, arms_at, totals = borrowed(space)
    predictors, values, outputs, first_levels, goes_right = borrowed(forest)
    for start in range(0, len(of_rows), _TILE):
        size, top = min(_TILE, len(of_rows) - start), -1
        for i in range(size):
            for j in range(len(columns)):
                columns[j, i] = of_rows[start + i, j]
        for output in range(len(sums)):
            for arm in range(arms):
                for i in range(size):
                    totals[output, arm, i] = 0
        for node in range(len(predictors)):
            if top < 0:
                top = 0
                for i in range(size):
                    rows_at[0, i] = 1
                for arm in range(arms):
                    arms_at[0, arm] = True
            predictor, value, first = predictors[node], values[node], first_levels[node]
            here = rows_at[top]
            if predictor == LEAF:
                for arm in range(arms):
                    if arms_at[top, arm]:
                        total = totals[outputs[node], arm]
                        for i in range(size):
                            total[i] += here[i] * value
                top -= 1
                continue
            left = rows_at[top + 1]
            if predictor < arm_width:
                for i in range(size):
                    left[i] = here[i]
                for arm in range(arms):
                    x = of_arms[arm, predictor]
                    right = x >= value if first == NUMBER else goes_right[first + int(x)]
                    arms_at[top + 1, arm] = arms_at[top, arm] and not right
                    arms_at[top, arm] &= right
            else:
                column = columns[predictor - arm_width]
                if first == NUMBER:
                    for i in range(size):
                        _divide(here, left, i, column[i] >= value)
                else:
                    of_level = goes_right[first:]
                    for i in range(size):
                        _divide(here, left, i, of_level[np.uint32(np.int32(column[i]))])
                for arm in range(arms):
                    arms_at[top + 1, arm] = arms_at[top, arm]
            top += 1
        for output in range(len(sums)):
            for arm in range(arms):
                for i in range(size):
                    sums[output, arm, start + i] = totals[output, arm, i]


@inline_kernel
def _divide(here: Floats, left: Floats, i: int, right: bool) -> None:
    reached = here[i]
    stays = reached * np.float32(right)
    here[i], left[i] = stays, reached - stays
