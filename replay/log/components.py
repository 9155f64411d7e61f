"""The principal components that stand in for a context too wide to learn from whole."""

from dataclasses import dataclass

import numpy as np

from replay.arrays import Floats
from replay.runtime.tasks import one_blas_thread

FEWEST, MOST = 16, 64
_MOST_WEIGHTS = 128  # of an arm, over all outcomes: a round costs their square
_ROWS_PER_WEIGHT = 10
_SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Components:
    """Found from contexts alone, so they tell a learner nothing of the outcomes."""

    axes: Floats  # encoded columns by components, orthonormal
    share: float  # of the context's squared length that they hold

    @staticmethod
    def of(context: Floats, count: int) -> "Components":
        some = context[:: -(-len(context) // _SAMPLE_ROWS)].astype(np.float64)
        with one_blas_thread():
            sizes, axes = np.linalg.eigh(some.T @ some)
        share = float(sizes[-count:].sum() / (sizes.sum() or 1))
        return Components(np.ascontiguousarray(axes[:, ::-1][:, :count]), share)

    def __len__(self) -> int:
        return self.axes.shape[1]

    def __call__(self, context: Floats) -> Floats:
        return (context @ self.axes).astype(np.float32)


def for_learners(
    context: Floats, rows: int, arms: int, outcomes: int, given: int | None
) -> Components | None:
    """As many as the rows can teach each arm, if that is under half of the columns."""
    others, width = max(outcomes - 1, 1), context.shape[1]
    if given is not None:
        return Components.of(context, given) if given < width else None
    taught = rows // (_ROWS_PER_WEIGHT * arms * others)
    count = max(min(taught, _MOST_WEIGHTS // others, MOST), FEWEST)
    return Components.of(context, count) if 2 * count < width else None
