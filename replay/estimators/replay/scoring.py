"""Replay and DR-ns for a list of learners."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from replay.arrays import Floats
from replay.diagnostics.forced import require_support
from replay.errors import Unanswerable
from replay.estimators.replay.pooling import pooled
from replay.estimators.replay.setup import (
    Method,
    ReplaySetup,
    default_shuffles,
    forecast_for,
    reachable_horizon,
)
from replay.estimators.replay.shuffle import play_shuffle
from replay.inference.estimate import Estimate
from replay.inference.intervals import GROUPS, by_group
from replay.log.log import Log
from replay.policies.learner import AT_ONCE, Learner, Schedule
from replay.runtime.tasks import Runner


def replay_learners(
    log: Log,
    learners: Sequence[Learner],
    method: Method = "replay",
    *,
    horizon: int | None = None,
    shuffles: int | None = None,
    seed: int = 0,
    in_time_order: bool = False,
    schedule: Schedule = AT_ONCE,
    reward_model: Any = None,
    runner: Runner,
) -> list[Estimate]:
    """Each learner's expected mean revenue over its first `horizon` rounds."""
    if not learners:
        return []
    expected = forecast_for(method, log)
    try:
        reached = reachable_horizon(expected, horizon)
        require_support(log)
    except Unanswerable as reason:
        return [
            Estimate(policy=each.name, method=method, horizon=horizon, note=str(reason))
            for each in learners
        ]
    setup = ReplaySetup(
        log,
        tuple(learners),
        method,
        expected.threshold,
        reached,
        max(expected.runs(reached), 2),
        seed,
        reached / expected.kept_rows if in_time_order else None,
        schedule,
        reward_model,
    )
    count = shuffles or default_shuffles(len(log))
    results = runner.map(f"Running {method}", play_shuffle, setup, count)
    uniform_errors = _uniform_errors(log)
    estimates = []
    for i, learner in enumerate(learners):
        sums = {name: np.stack([each[name][i] for each in results]) for name in results[0]}
        estimates.append(pooled(setup, learner.name, sums, uniform_errors))
    return estimates


def _uniform_errors(log: Log) -> Floats:
    """Each group's influence on the score of a learner that has learned nothing."""
    scores, weights = np.zeros(GROUPS), np.zeros(GROUPS)
    for batch in log.batches():
        weight = batch.weight / batch.propensity
        if batch.candidates.shape[1]:
            weight /= (batch.candidates >= 0).sum(axis=1)
        scores += by_group(batch.row, weight * batch.reward)
        weights += by_group(batch.row, weight)
    return (scores - weights * scores.sum() / weights.sum()) / weights.sum()
