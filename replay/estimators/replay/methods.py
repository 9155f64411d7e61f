"""Replay and DR-ns for a list of learners."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from replay.arrays import Floats
from replay.diagnostics.forced import require_support
from replay.estimators.doubly_robust import BOTH, dr
from replay.estimators.importance import snips
from replay.estimators.method import Method, Scoring
from replay.estimators.replay.pooling import pooled
from replay.estimators.replay.setup import (
    ReplaySetup,
    Variant,
    forecast_for,
    reachable_horizon,
)
from replay.estimators.replay.shuffles import shuffled_sums
from replay.inference.estimate import Estimate
from replay.log.log import Log
from replay.log.splitting import GROUPS, by_group
from replay.policies.learner import Learner


def replay_learners(
    scoring: Scoring, learners: Sequence[Learner], method: Variant = "replay"
) -> list[Estimate]:
    """Each learner's expected mean revenue over its first `horizon` rounds."""
    log, settings, horizon = scoring.log, scoring.settings, scoring.settings.horizon
    expected = forecast_for(method, log)
    reached = reachable_horizon(expected, horizon)
    require_support(log)
    setup = ReplaySetup(
        log,
        tuple(learners),
        method,
        expected.threshold,
        reached,
        expected.runs(reached),
        settings.seed,
        reached / expected.kept_rows if scoring.in_time_order else None,
        settings.schedule,
        scoring.reward_model if method == "dr-ns" else None,
        expected.largest_user is not None,
        expected.uncovered,
    )
    uniform_errors = _uniform_errors(log)
    sums = shuffled_sums(setup, scoring.runner, settings.shuffles, uniform_errors)
    return [
        pooled(setup, learner.name, own, uniform_errors)
        for learner, own in zip(learners, sums, strict=True)
    ]


def _uniform_errors(log: Log) -> Floats:
    """Each group's influence on the score of a learner that has learned nothing."""
    scores, weights = np.zeros(GROUPS), np.zeros(GROUPS)
    for batch in log.batches():
        weight = batch.weight / batch.propensity
        if batch.candidates.shape[1]:
            weight /= (batch.candidates >= 0).sum(axis=1)
        scores += by_group(batch.unit, weight * batch.reward)
        weights += by_group(batch.unit, weight)
    return (scores - weights * scores.sum() / weights.sum()) / weights.sum()


METHODS = (
    Method(
        "replay",
        "Runs the policy over the log and keeps a row only when the policy would have shown the "
        "same arm, thinned to undo the logging policy's preferences. Needs correct propensities "
        "and no model. A learner is averaged over many shuffles of the log, which assumes no "
        "drift, unless the order under Settings is time.",
        rank=1,
        read=snips,
        run=replay_learners,
    ),
    Method(
        "dr-ns",
        "Replay in which a model of revenue lets rejected rows inform the score too. It reaches "
        "further on the same log, at the price of some bias in what the learner sees.",
        rank=6,
        basis="approximate",
        needs=BOTH,
        read=dr,
        run=partial(replay_learners, method="dr-ns"),
    ),
)
