"""A few readable rules: the best tree of depth at most 2 on doubly robust scores."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from replay.arrays import Flags, Floats, Integers
from replay.log.batch import Batch
from replay.log.encoding import Encoding
from replay.log.problem import Problem
from replay.log.splitting import fold_of
from replay.model.design import plain_encoding
from replay.model.reward import RewardModel
from replay.model.rule_conditions import Condition, Cuts, cuts_of
from replay.model.rule_scores import arm_scores
from replay.model.rule_search import Split, Tree, arms_of, best_trees
from replay.runtime.archive import ARRAY, PLAIN, Schema
from replay.runtime.tasks import generator, one_blas_thread

MOST_COLUMNS = 10
FOLDS = 4
# What a deeper tree must gain on held-out folds, in standard errors. The folds train each other's
# trees, which about doubles the variance of a gain that is all noise.
LEAST_GAIN = 2.3
_GROUPS = 64 * FOLDS
_SCREENED_ROWS = 10_000
_LISTED_ARMS = 5


class Rule(BaseModel):
    """A leaf, which has an `arm`, or a condition with the rules for when it fails and holds."""

    arm: int = -1
    condition: Condition | None = None
    branches: list["Rule"] = []

    def arms(self, context: Floats) -> Integers:
        if self.condition is None:
            return np.full(len(context), self.arm)
        when_false, when_true = (branch.arms(context) for branch in self.branches)
        return np.where(self.condition.holds(context), when_true, when_false)

    def leaves(self) -> list[tuple[list[str], int]]:
        if self.condition is None:
            return [([], self.arm)]
        texts = self.condition.when_false, self.condition.when_true
        found = []
        for side in (1, 0):
            branch = self.branches[side]
            for place, (path, arm) in enumerate(branch.leaves()):
                # The first leaf is where the branch's own condition holds.
                implied = self.condition.is_implied(bool(side), branch.condition, place == 0)
                found.append((path if implied else [texts[side], *path], arm))
        return found


@dataclass(frozen=True, eq=False)
class RuleTree:
    """Each leaf ranks its own arm first, and then the others in the order that is best overall."""

    arms: tuple[str, ...]
    root: Rule
    rank: Integers  # of each arm overall, from 0 for the best
    has_candidates: bool

    @property
    def columns(self) -> tuple[str, ...]:
        """The source columns that `Batch.table` must hold: none, as the context serves."""
        return ()

    @property
    def sees_context(self) -> bool:
        return self.root.condition is not None

    def scores(self, batch: Batch) -> Floats:
        """Rows by slots. The highest is played, and an empty slot is below every arm."""
        offered = batch.offered(len(self.arms))
        scores = np.append(len(self.arms) - self.rank, 0.0)[offered]
        scores[offered == self.root.arms(batch.context)[:, None]] = len(self.arms) + 1
        return scores

    def describe(self) -> list[str]:
        lines = [
            f"If {' and '.join(path)}, show {self.arms[arm]}."
            if path
            else f"Show {self.arms[arm]} to everyone."
            for path, arm in self.root.leaves()
        ]
        if self.has_candidates:
            order = [self.arms[arm] for arm in np.argsort(self.rank)[:_LISTED_ARMS]]
            rest = ", and so on" if len(self.arms) > _LISTED_ARMS else ""
            lines.append(
                f"If that is not on offer, show the first that is: {', '.join(order)}{rest}."
            )
        return lines


# The keys here are in users' files, so they never change.
RULES = Schema(RuleTree, {"arms": PLAIN, "root": Rule, "rank": ARRAY, "has_candidates": PLAIN})


def fit_rules(
    problem: Problem, encoding: Encoding | None, rows: Batch, model: RewardModel, seed: int
) -> RuleTree:
    """`model` was fitted to these rows, whose table holds whatever columns it needs."""
    has_candidates = bool(rows.candidates.shape[1] or rows.position.any())
    if not len(rows):
        return RuleTree(problem.arms, Rule(arm=0), np.arange(len(problem.arms)), has_candidates)
    rng = generator(seed, "rules")
    rows = rows.take(np.argsort(rows.row, kind="stable"))
    group = fold_of(rows.unit, _GROUPS, int(rng.integers(2**63)))
    with one_blas_thread():
        found = arm_scores(problem, rows, model, rng)
        context, gains = rows.context[found.sample[:_SCREENED_ROWS]], found.gains[:_SCREENED_ROWS]
        cuts = list(cuts_of(encoding or plain_encoding(problem), context, gains))
        cuts = _likeliest(cuts, context, gains)
        tree: Tree = 0
        if cuts and len(found.arms) > 1:
            bins, sides = (
                np.array([each.bins(rows.context) for each in cuts]),
                [each.sides for each in cuts],
            )
            tree = _supported(bins, sides, found.scores, group)
    arm = found.arms if isinstance(tree, Split) else [int(found.rank.argmin())] * len(found.arms)
    return RuleTree(problem.arms, _rule(tree, cuts, list(arm)), found.rank, has_candidates)


def _likeliest(cuts: list[Cuts], context: Floats, gains: Floats) -> list[Cuts]:
    """Of many columns, those along which the model's arms differ most, and to most profit."""
    if len(cuts) <= MOST_COLUMNS:
        return cuts
    centred = gains - gains.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    explained = []
    for each in cuts:
        member = (each.bins(context) == np.arange(each.sides.shape[1])[:, None]).astype(np.float32)
        counts = member.sum(axis=1)
        between = np.sum((member @ centred) ** 2 / counts.clip(1)[:, None])
        explained.append(between - (np.count_nonzero(counts) - 1) * centred.var(axis=0).sum())
    return [cuts[j] for j in np.sort(np.argsort(explained, kind="stable")[-MOST_COLUMNS:])]


def _supported(bins: Integers, sides: list[Flags], scores: Floats, group: Integers) -> Tree:
    """The best tree of the least depth that no deeper one clearly beats in cross-validation."""
    fold = group % FOLDS
    *by_fold, whole = best_trees(bins, sides, scores, fold, FOLDS)
    earned = np.zeros((len(whole), _GROUPS))
    for held_out, trees in enumerate(by_fold):
        rows = np.flatnonzero(fold == held_out)
        for depth, tree in enumerate(trees):
            played = scores[rows, arms_of(tree, bins[:, rows], sides)]
            earned[depth] += np.bincount(group[rows], played, _GROUPS)
    chosen = 0
    for depth in range(1, len(whole)):
        gain = earned[depth] - earned[chosen]
        if gain.mean() > LEAST_GAIN * gain.std() / np.sqrt(_GROUPS):
            chosen = depth
    return whole[chosen]


def _rule(tree: Tree, cuts: list[Cuts], arms: list[int]) -> Rule:
    if not isinstance(tree, Split):
        return Rule(arm=int(arms[tree]))
    branches = [_rule(branch, cuts, arms) for branch in (tree.when_false, tree.when_true)]
    return Rule(condition=cuts[tree.column].condition(tree.cut), branches=branches)
