"""`replay.train`: a policy trained on every row, to ship."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from replay.diagnostics.health import log_health
from replay.errors import InputError, Unanswerable
from replay.log.log import Log, require_log
from replay.log.passages import sketch_of
from replay.log.usable import usable_part, warn_of_failures
from replay.model.design import plain_encoding
from replay.policies.frozen.fixed import Fixed
from replay.policies.frozen.ranking import FixedRanking
from replay.policies.frozen.trained import trainer_of
from replay.policies.frozen.uniform import Uniform
from replay.policies.specs import Policy, as_policy
from replay.policies.trained.best_arm import ArmRanking
from replay.policies.trained.policy import TrainedPolicy
from replay.policies.trainer import EXPLORE, TrainingSet
from replay.runtime.tasks import Runner, one_blas_thread
from replay.study.baseline import baseline_of
from replay.study.lineup import scoring_for
from replay.study.settings import Settings


def train(
    log: Log,
    policy: Any = "boosted",
    *,
    explore: float = EXPLORE,
    guardrails: Mapping[str, str] | None = None,
    baseline: Any = None,
    seed: int = 0,
) -> TrainedPolicy:
    """Train a policy on the whole log. `evaluate` says whether it is worth shipping.

    Args:
        log: From `read_log`. Rows that `evaluate` would leave out, such as those that still wait
            for their outcomes, are left out. Past a million rows, a random million are used.
        policy: "boosted", "rules", "best-arm", or any learner.
        explore: The share of its choices that are random, so that its own log can be evaluated.
        guardrails: As in `evaluate`. It is trained to stay within them.
        baseline: The policy that they are measured against; by default the logging policy.
        seed: The same seed gives the same policy.
    """
    settings, chosen = Settings.among(locals()), as_policy(policy)
    log = usable_part(require_log(log))
    warn_of_failures([*log.checks, *log_health(log)])
    scoring = scoring_for(log, settings, Runner(), baseline_of(settings))
    try:
        trained = handed_over(chosen, scoring.training, log)
    except Unanswerable as reason:
        raise InputError(f"Policy '{chosen.name}' cannot be trained here. {reason}") from None
    if trained is None:
        raise InputError(
            f"Policy '{chosen.name}' does not learn. Train another, such as 'boosted'."
        )
    return trained


def handed_over(policy: Policy, training: TrainingSet, log: Log | None) -> TrainedPolicy | None:
    """As it was scored. None for a user's own frozen policy, which they already have.

    It will recognise `log`, which one that is only put in words has no need to.
    """
    problem, arms, explore = training.problem, training.problem.arms, training.aims.explore
    encoding = training.encoding or plain_encoding(problem)
    if trainer := trainer_of(policy):
        with one_blas_thread():
            chooser = trainer.train(training)
    elif isinstance(policy, Fixed) and policy.arm in arms:
        chooser, explore = ArmRanking(arms, 1.0 * (np.array(arms) == policy.arm)), 0.0
    elif isinstance(policy, FixedRanking):
        order = [*reversed(policy.arms)]
        scores = [order.index(arm) + 1.0 if arm in order else 0.0 for arm in arms]
        chooser, explore = ArmRanking(arms, np.array(scores)), 0.0
    elif isinstance(policy, Uniform):
        chooser, explore = ArmRanking(arms, np.zeros(len(arms))), 1.0
    else:
        return policy if isinstance(policy, TrainedPolicy) else None
    rows, ranks = len(training.rows), training.aims.ranks
    seen = (log.summary.fingerprint, sketch_of(log)) if trainer and log is not None else ("", [])
    return TrainedPolicy(policy.name, explore, rows, problem, encoding, chooser, ranks, *seen)
