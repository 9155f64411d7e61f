"""The best trees of depth 0, 1 and 2, by exact search on tables of summed scores."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from replay.arrays import Flags, Floats, Integers
from replay.compiled import entry


class Split(NamedTuple):
    column: int
    cut: int
    when_false: "Split | int"  # a leaf is its arm
    when_true: "Split | int"


Tree = Split | int


def best_trees(
    bins: Integers, sides: Sequence[Flags], scores: Floats, fold: Integers, folds: int
) -> list[list[Tree]]:
    """For the rows outside each fold, and lastly for all rows: the best tree of each depth.

    `bins` is columns by rows, `sides` is each column's cuts by bins, and `scores` is rows by arms.
    """
    arms, searches = scores.shape[1], folds + 1
    cuts = [side.astype(np.float64) for side in sides]
    # By search, root cut and side of it: the best sum with a second cut, and that Split's fields.
    deep = [np.full((searches, len(each), 2), -np.inf) for each in cuts]
    children = [np.zeros((searches, len(each), 2, 4), np.intp) for each in cuts]
    shallow = {}

    def improve(root: int, other: int, table: Floats) -> None:
        held = np.einsum("cb,sbok->scok", cuts[root], table, optimize=True)
        halves = np.stack([table.sum(axis=1)[:, None] - held, held], axis=2)
        shallow[root] = halves.sum(axis=3)
        true = cuts[other] @ halves
        false = shallow[root][:, :, :, None] - true
        sums = false.max(axis=-1) + true.max(axis=-1)
        cut = sums.argmax(axis=-1)
        at = (*np.indices(cut.shape, sparse=True), cut)
        found = np.stack([cut * 0 + other, cut, false[at].argmax(-1), true[at].argmax(-1)], axis=-1)
        better = sums[at] > deep[root]
        deep[root][better], children[root][better] = sums[at][better], found[better]

    for first, second in combinations_with_replacement(range(len(cuts)), 2):
        table = np.zeros((searches, cuts[first].shape[1], cuts[second].shape[1], arms))
        _add_scores(fold, bins[first], bins[second], scores, table)
        table = table.sum(axis=0) - table
        improve(first, second, table)
        if first != second:
            improve(second, first, table.transpose(0, 2, 1, 3))

    def trees(search: int) -> list[Tree]:
        leaf = int(shallow[0][search, 0].sum(axis=0).argmax())
        root, cut = _best([shallow[j][search].max(axis=-1).sum(axis=-1) for j in range(len(cuts))])
        stump = Split(root, cut, *shallow[root][search, cut].argmax(axis=-1).tolist())
        root, cut = _best([each[search].sum(axis=-1) for each in deep])
        branches = (_pruned(Split(*child)) for child in children[root][search, cut].tolist())
        return [leaf, _pruned(stump), _pruned(Split(root, cut, *branches))]

    return [trees(search) for search in range(searches)]


def arms_of(tree: Tree, bins: Integers, sides: Sequence[Flags]) -> Integers:
    if not isinstance(tree, Split):
        return np.full(bins.shape[1], tree)
    branches = arms_of(tree.when_true, bins, sides), arms_of(tree.when_false, bins, sides)
    return np.where(sides[tree.column][tree.cut].take(bins[tree.column]), *branches)


def _best(sums: list[Floats]) -> tuple[int, int]:
    column = int(np.argmax([each.max() for each in sums]))
    return column, int(sums[column].argmax())


def _pruned(split: Split) -> Tree:
    return split.when_true if split.when_true == split.when_false else split


@entry
def _add_scores(
    fold: Integers, first: Integers, second: Integers, scores: Floats, table: Floats
) -> None:
    for i in range(len(scores)):
        for arm in range(scores.shape[1]):
            table[fold[i], first[i], second[i], arm] += scores[i, arm]
