"""The columns of a fit, and which of them each arm has weights of its own for."""

from dataclasses import dataclass

import numpy as np

from replay.arrays import Floats, Integers
from replay.errors import InputError
from replay.log.batch import Batch
from replay.log.components import FEWEST, Components
from replay.log.encoding import ColumnCode, Encoding, Feature
from replay.log.features import FeatureMap
from replay.log.problem import Problem
from replay.model.likelihood import Observations, Weights
from replay.model.logit import arm_weights

MOST_COMMON_WEIGHTS = 3000
MOST_ARM_CELLS = 12_000_000  # of the curvature between arms' own weights and the common ones
_MANY_LEVELS = 8
# An update of the variances costs arms * own weights^2 * common weights. This much is quick, and
# a longer log is allowed more in proportion.
_UPDATE_WORK, _ROWS = 1e8, 10_000
_MOST_ROTATED_WEIGHTS = 400
# Among many arms, slopes of their own cost much, and learn nothing if a typical row's arm has few.
_MANY_ARMS, _FEWEST_ROWS = 1000, 8


@dataclass(frozen=True, eq=False)
class Design:
    """Column j is arm_features[arm, arm_column[j]] * [1, context][z_column[j]].

    Column 0 is the constant. Each arm departs from the common weights on the first `own` columns.
    The candidate features come after all these.
    """

    arm_features: Floats  # the constant first
    arm_column: Integers
    z_column: Integers
    own: int
    group: Integers  # columns of one group have weights of a similar size; the constant's is 0
    components: Components | None = None  # which then take the context's place

    @property
    def width(self) -> int:
        return len(self.group)

    def names(self, encoding: Encoding) -> list[str]:
        sides = encoding.arm_feature_columns, encoding.features
        pairs = zip(self.arm_column, self.z_column, strict=True)
        return [
            " * ".join(side[j - 1].name for side, j in zip(sides, pair, strict=True) if j)
            or "constant"
            for pair in ([(0, j) for j in range(len(sides[1]) + 1)] if self.components else pairs)
        ] + [feature.name for feature in encoding.candidate_features]

    def rows(self, batch: Batch, weight_scale: float) -> Observations:
        small = np.min_scalar_type(len(self.arm_features))  # NumPy sorts these by radix
        batch = batch.take(np.argsort(batch.arm.astype(small), kind="stable"))
        context = self.components(batch.context) if self.components else batch.context
        x = np.empty((len(batch), context.shape[1] + 1))
        x[:, 0], x[:, 1:] = 1, context
        if not np.array_equal(self.z_column, np.arange(x.shape[1])):
            x = x.take(self.z_column, axis=1)
        if self.arm_column.any():
            x *= self.arm_features[:, self.arm_column].take(batch.arm, axis=0)
        if self.width > len(self.z_column):
            x = np.hstack([x, batch.candidate_features[np.arange(len(batch)), batch.slot]])
        return Observations.of(x, batch.arm, batch.outcome, batch.weight * weight_scale)

    def arm_weights(self, weights: Weights) -> Floats:
        features = FeatureMap(True, self.arm_features, self.arm_column, self.z_column, 1.0)
        common = weights.common[None, :, : len(self.z_column)]
        total = arm_weights(features, common, int(self.z_column.max()))
        total[:, :, self.z_column[: self.own]] += weights.own
        if self.components:
            return np.dstack([total[:, :, :1], total[:, :, 1:] @ self.components.axes.T])
        return total

    def candidate_weights(self, weights: Weights) -> Floats:
        return weights.common[:, len(self.z_column) :]


def plain_encoding(problem: Problem) -> Encoding:
    """For a problem made of arrays: each column is a number, taken as it is."""

    def code(name: str) -> ColumnCode:
        feature = Feature(name=name, column=name, kind="number", centre=0, low=-1e38, high=1e38)
        return ColumnCode(column=name, kind="number", features=[feature])

    table = problem.features.arm_features
    varying = range(int((table[:, :1] == 1).all()), table.shape[1])
    return Encoding(
        action="arm",
        arms=list(problem.arms),
        context=[code(name) for name in problem.context_names],
        arm_features=[code(f"arm feature {j}") for j in varying],
    )


def design_for(problem: Problem, encoding: Encoding, sample: Batch, shrink: bool) -> Design:
    features, others = problem.features, len(problem.outcomes) - 1
    arms, d = len(problem.arms), features.dimension
    allowed = _UPDATE_WORK * max(len(sample) / _ROWS, 1)
    wide = d > 2 * FEWEST and arms * (others * d) ** 3 > 3 * allowed
    if wide and shrink and not features.shared:
        return _on_components(problem, sample, allowed)
    _require_room(arms, others, d)
    table, arm_column, z_column = features.arm_features, features.arm_column, features.z_column
    if features.shared:
        if (table[:, 0] != 1).any():
            table = np.column_stack([np.ones(arms), table])
            arm_column, z_column = np.append(0, arm_column + 1), np.append(0, z_column)
        own = int(shrink)
    else:
        table = np.ones((arms, 1))
        own = _own_columns(arms, others, d, 3 * allowed if shrink else np.inf)
        if shrink and arms > _MANY_ARMS and len(sample) <= _FEWEST_ROWS * min(arms, _ROWS):
            counts = np.bincount(sample.arm)
            own = own if counts @ counts > _FEWEST_ROWS * len(sample) else 1
        if own < d:  # the columns that vary most keep their weights per arm
            z_column = np.append(0, 1 + np.argsort(-sample.context.var(axis=0), kind="stable"))

    # A column with many levels gets a group to itself, lest its noise drown the others.
    widths = np.array([len(code.features) for code in encoding.context], np.intp)
    kinds = np.where(widths >= _MANY_LEVELS, np.arange(len(widths)) + 2, 1)
    kind = np.append(0, np.repeat(kinds, widths))[z_column]
    group = np.unique(2 * kind + (arm_column > 0), return_inverse=True)[1]
    group = np.append(group, np.full(len(problem.candidate_names), group.max() + 1))
    return Design(table, arm_column, z_column, own, group)


def _on_components(problem: Problem, sample: Batch, allowed: float) -> Design:
    """Arms have weights of their own on the first principal components, and share the rest."""
    arms, others = len(problem.arms), len(problem.outcomes) - 1
    weights = _MOST_ROTATED_WEIGHTS * (allowed / _UPDATE_WORK) ** (1 / 3)
    d = min(problem.features.dimension, max(int(weights / others), FEWEST + 1))
    _require_room(arms, others, d)
    own = _own_columns(arms, others, d, allowed)
    group = np.repeat([0, 1, 2], [1, d - 1, len(problem.candidate_names)])
    columns = np.ones((arms, 1)), np.zeros(d, np.intp), np.arange(d)
    return Design(*columns, own, group, Components.of(sample.context, d - 1))


def _own_columns(arms: int, others: int, d: int, work: float) -> int:
    own = min((work / (arms * others**3 * d)) ** 0.5, MOST_ARM_CELLS / (arms * others**2 * d))
    return int(np.clip(own, 1, d))


def _require_room(arms: int, others: int, d: int) -> None:
    if others * d > MOST_COMMON_WEIGHTS:
        raise InputError(
            f"{d:,} encoded features and {others + 1} outcomes need {others * d:,} weights, and "
            f"the fit takes at most {MOST_COMMON_WEIGHTS:,}. Drop context columns with many "
            "levels, or merge outcomes."
        )
    if arms * others**2 * d > 4 * MOST_ARM_CELLS:
        raise InputError(
            f"{arms:,} arms, {others + 1} outcomes and {d:,} encoded features are too many for the "
            f"fit: arms x features x (outcomes - 1)^2 may be at most {4 * MOST_ARM_CELLS:,}. Group "
            "arms, merge outcomes, or drop columns."
        )
