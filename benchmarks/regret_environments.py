"""Generated environments like real logs: a block of weights per arm, and mostly useless context."""

from functools import partial

import numpy as np

from replay.experiments.demo import demo_environment
from replay.log.batch import Batch, offers
from replay.log.features import per_arm_features
from replay.log.problem import Problem
from replay.simulation.environment import Environment

OUTCOMES = ("none", "click", "hide", "later")
REVENUE = np.array([0.0, 1.0, -2.0, 0.3])
ODDS_BESIDE_A_CLICK = np.array([1.0, 0.1, 0.4])


def ad_environment(
    seed: int,
    *,
    arms: int,
    width: int,
    useful: int,
    outcomes: int,
    click_odds: float,
    arm_sd: float = 0.4,
    context_sd: float = 0.5,
    eligible: int = 0,
) -> Environment:
    """`useful` of the `width` context columns matter, in part alike for all arms.

    `outcomes` counts the outside option. In logits, arms differ by `arm_sd` on average, and by a
    further `context_sd` from row to row. With `eligible`, each row offers that many arms.
    """
    rng = np.random.default_rng(seed)
    others, scale = outcomes - 1, max(width, 1) ** -0.5
    theta = np.zeros((arms, others, 1 + width))
    theta[:, :, 0] = np.log(click_odds * ODDS_BESIDE_A_CLICK[:others])
    theta[:, :, 0] += arm_sd * rng.normal(size=(arms, others))
    common = 0.5 * rng.normal(size=(others, useful))
    own = context_sd * rng.normal(size=(arms, others, useful))
    theta[:, :, 1 : 1 + useful] = (common + own) / (scale * np.sqrt(max(useful, 1)))
    revenue = REVENUE[:outcomes]
    problem = Problem(
        arms=tuple(f"ad {arm}" for arm in range(arms)),
        outcomes=OUTCOMES[:outcomes],
        revenue=revenue,
        features=per_arm_features(arms, width, scale),
        context_names=tuple(f"x{column}" for column in range(width)),
        feature_norm=2.0 if width else 1.0,
        reward_range=(float(revenue.min()), float(revenue.max())),
    )
    return Environment(problem, theta, partial(_rows, arms, width, eligible))


def environments() -> dict[str, Environment]:
    """Those in which mnl-bayes is compared with other policies and tools."""
    return {
        "demo": demo_environment(),
        "20 arms, 10 columns, 4 outcomes": ad_environment(
            7001, arms=20, width=10, useful=3, outcomes=4, click_odds=0.1
        ),
        "8 arms, 5 columns, rare clicks": ad_environment(
            7002, arms=8, width=5, useful=2, outcomes=2, click_odds=0.02
        ),
    }


def _rows(arms: int, width: int, eligible: int, rows: int, rng: np.random.Generator) -> Batch:
    context = rng.uniform(-np.sqrt(3), np.sqrt(3), (rows, width))  # at unit variance
    if not eligible:
        return offers(context)
    return offers(context, candidates=rng.random((rows, arms)).argsort(axis=1)[:, :eligible])
