"""Learners scored further than two exact, disjoint runs would reach."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from replay.categorical import draw
from replay.experiments.calibration.advice import COVERED, covers, evaluated, interval
from replay.experiments.calibration.case import Case
from replay.experiments.calibration.scenarios import Scenario
from replay.log.batch import Batch
from replay.log.log import Log
from replay.policies.specs import as_policies
from replay.runtime.tasks import Runner
from replay.simulation.rollouts import simulate_policies

LEARNERS = ("epsilon-greedy", "thompson", "linucb")
_SCENARIO = Scenario(10, 0.1, 10_000)
_RARE_SHARE, _RARE_PROPENSITY = 0.03, 0.01


@cache
def _truths(horizon: int) -> dict[str, float | None]:
    online = simulate_policies(
        _SCENARIO.environment,
        as_policies(LEARNERS),
        horizon=horizon,
        runs=2000,
        seed=0,
        runner=Runner(1),
    )
    return {each.policy: each.value for each in online}


def _with_a_rare_arm(seed: int) -> Log:
    """In a few rows the logger all but never shows the best arm, and shows the next instead."""
    log, rng = _SCENARIO.log(seed), np.random.default_rng(seed)
    batch, arms = Batch.concatenate(list(log.batches())), _SCENARIO.arms
    chances = np.full((len(batch), arms), 1 / arms)
    chances[rng.random(len(batch)) < _RARE_SHARE, :2] = (
        _RARE_PROPENSITY,
        2 / arms - _RARE_PROPENSITY,
    )
    arm, rows = draw(chances, rng), np.arange(len(batch))
    click = rng.random(len(batch)) < _SCENARIO.environment.expected_revenue(batch)[rows, arm]
    return replace(
        log, stored=Batch.of(arm, click, click, chances[rows, arm], context=batch.context)
    )


def _reach(rare: bool, horizon: int, seed: int) -> dict[str, bool | None]:
    log = _with_a_rare_arm(seed) if rare else _SCENARIO.log(seed)
    result = evaluated(log, LEARNERS, horizon=horizon, shuffles=12)
    found = {name: interval(result, name) for name in LEARNERS}
    return {"scored": None not in found.values()} | {
        f"{name}: coverage": covers(found[name], truth or 0)
        for name, truth in _truths(horizon).items()
    }


_TARGETS = {"scored": (0.95, 1.0)} | {f"{name}: coverage": COVERED for name in LEARNERS}
CASES = [
    Case("a horizon that fits only once", partial(_reach, False, 800), _TARGETS),
    Case("a few rare propensities", partial(_reach, True, 400), _TARGETS),
]
