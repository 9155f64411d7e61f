"""Random environments with context, for generated logs that need no real one."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from replay.log.batch import Batch, offers
from replay.log.features import per_arm_features
from replay.log.problem import Problem
from replay.simulation.environment import Environment

_REACH = 4.0  # of a context value, in standard deviations


def random_environment(
    arms: int, context: int, base: Sequence[float], spread: float, slopes: float, seed: int = 0
) -> Environment:
    """Standard normal contexts, and per-arm weights. Outcome k earns k.

    Arms' logits scatter by `spread` about `base`, which has one per outcome 1..K. Their slopes
    scatter by `slopes` about common ones.
    """
    rng = np.random.default_rng(seed)
    theta = slopes * rng.normal(size=(arms, len(base), context + 1))
    theta += 0.2 * rng.normal(size=theta.shape[1:])
    theta[:, :, 0] = np.array(base) + spread * rng.normal(size=theta.shape[:2])
    problem = Problem(
        arms=tuple(f"arm {i + 1}" for i in range(arms)),
        outcomes=("none", *(f"outcome {k + 1}" for k in range(len(base)))),
        revenue=np.arange(len(base) + 1.0),
        features=per_arm_features(arms, context),
        context_names=tuple(f"x{j + 1}" for j in range(context)),
        feature_norm=float(np.sqrt(1 + context * _REACH**2)),
        reward_range=(0.0, float(len(base))),
    )
    return Environment(problem, theta, partial(_normal_contexts, context))


def _normal_contexts(width: int, rows: int, rng: np.random.Generator) -> Batch:
    return offers(rng.standard_normal((rows, width)).clip(-_REACH, _REACH))
