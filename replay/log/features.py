"""How a row's context and an arm make the feature vector x that models and policies see."""

from typing import NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import borrowed, inline_kernel

MOST_PRODUCT_FEATURES = 256


class FeatureMap(NamedTuple):
    """With z = [1, context * context_scale]:

    - per arm: each arm is a block with its own weights, and x = z;
    - shared: there is one block, and x[j] = arm_features[arm, arm_column[j]] * z[z_column[j]].
    """

    shared: bool
    arm_features: Floats  # arms by features; no columns when per arm
    arm_column: Integers
    z_column: Integers
    context_scale: float
    # A learner's alone: arms by candidate features, in the round being played. They end each z.
    of_candidates: Floats | None = None

    @property
    def blocks(self) -> int:
        return 1 if self.shared else len(self.arm_features)

    @property
    def dimension(self) -> int:
        return len(self.z_column)


def per_arm_features(arms: int, context_width: int, context_scale: float = 1.0) -> FeatureMap:
    z_column = np.arange(context_width + 1)
    return FeatureMap(False, np.zeros((arms, 0)), z_column * 0, z_column, float(context_scale))


def shared_features(
    arm_features: Floats,
    context_width: int = 0,
    context_scale: float = 1.0,
    telling: Integers | None = None,
) -> FeatureMap:
    """Arm features, context and their products. With context, arm column 0 is the constant 1.

    Learners cost the square of the dimension per arm, so of too many products only the first of
    `telling` are kept: places in a table of arm columns by z.
    """
    arm_column, z_column = np.indices((arm_features.shape[1], context_width + 1)).reshape(2, -1)
    keep = (arm_column == 0) | (z_column == 0) | (len(z_column) <= MOST_PRODUCT_FEATURES)
    if telling is not None:
        keep[telling[:MOST_PRODUCT_FEATURES]] = True
    table = np.array(arm_features, dtype=np.float64, order="C")
    return FeatureMap(True, table, arm_column[keep], z_column[keep], float(context_scale))


def with_candidates(features: FeatureMap, context_width: int, width: int) -> FeatureMap:
    """With that many candidate features, taken as context that differs from arm to arm."""
    return features._replace(
        arm_column=np.append(features.arm_column, np.zeros(width, features.arm_column.dtype)),
        z_column=np.append(features.z_column, np.arange(width) + context_width + 1),
        of_candidates=np.zeros((len(features.arm_features), width)),
    )


@inline_kernel
def x_varies(features: FeatureMap) -> bool:
    """Whether the arms of one round differ in their x."""
    return features.shared or features.of_candidates is not None


@inline_kernel
def note_candidate(table: Floats | None, arm: int, values: Floats, scale: float) -> None:
    if table is not None:
        for j in range(len(values)):
            table[arm, j] = np.float64(values[j]) * scale


@inline_kernel
def _end_z(table: Floats | None, arm: int, z: Floats) -> None:
    if table is not None:
        for j in range(table.shape[1]):
            z[len(z) - table.shape[1] + j] = table[arm, j]


@inline_kernel
def fill_z(features: FeatureMap, context: Floats, z: Floats) -> None:
    z[0] = 1.0
    for j in range(min(len(z) - 1, len(context))):
        z[j + 1] = np.float64(context[j]) * features.context_scale


@inline_kernel
def block_and_x(features: FeatureMap, z: Floats, arm: int, scratch: Floats) -> tuple[int, Floats]:
    """The arm's block of weights and its x, which the next call may overwrite."""
    _end_z(features.of_candidates, arm, z)
    features, z, scratch = borrowed((features, z, scratch))
    if not features.shared:
        return arm, z
    if len(z) == 1:
        return 0, features.arm_features[arm]
    for j in range(len(scratch)):
        scratch[j] = features.arm_features[arm, features.arm_column[j]] * z[features.z_column[j]]
    return 0, scratch
