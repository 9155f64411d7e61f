"""One pass over the log that fills the sums of every policy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from replay.arrays import Floats, Integers
from replay.diagnostics.health import arm_totals
from replay.errors import InputError, Unanswerable
from replay.estimators.method import Method
from replay.inference.shrunk_sums import ShrunkSums
from replay.inference.sums import WeightedSums
from replay.log.batch import Batch, pieces
from replay.log.log import Log
from replay.log.problem import Problem
from replay.model.reward import RewardModel
from replay.policies.contract import Frozen
from replay.policies.frozen.deterministic import Deterministic


@dataclass(eq=False)
class Progress:
    """What one policy has gathered from the rows so far."""

    policy: Frozen
    sums: WeightedSums
    # What the policy shows, by arm. Kept only where weights cannot tell: without propensities.
    shown: Floats | None
    refusal: str | None = None
    model_refusal: str | None = None  # why only the methods that use the model have no answer


def gather(
    log: Log, policies: Sequence[Frozen], methods: Sequence[Method], model: RewardModel | None
) -> list[Progress]:
    problem, arms = log.problem, len(log.problem.arms)
    # Without propensities, each arm's share of its offers stands in, for the interval alone.
    shares = arm_totals(log).shares if log.propensity_kind == "none" else None
    progresses = [
        Progress(
            policy,
            WeightedSums(
                problem, {each.name: ShrunkSums(each.taming) for each in methods if each.taming}
            ),
            None if shares is None else np.zeros(arms),
        )
        for policy in policies
    ]
    columns = list(dict.fromkeys(column for policy in policies for column in policy.columns))
    for batch in log.batches(columns):
        if shares is not None:
            batch = replace(batch, propensity=shares[batch.arm])
        dense = []
        for progress in progresses:
            if (
                model
                and not progress.model_refusal
                and not isinstance(progress.policy, Deterministic)
            ):
                dense.append(progress)
            else:
                _add(progress, _Predicted(problem, batch, model))
        for piece in pieces(problem, batch) if dense else ():
            rows = _Predicted(problem, piece, model)
            for progress in dense:
                _add(progress, rows)
    return progresses


@dataclass(frozen=True, eq=False)
class _Predicted:
    problem: Problem
    batch: Batch
    model: RewardModel | None

    @cached_property
    def revenue(self) -> Floats:
        """The model's revenue for every slot, which the policies share."""
        assert self.model is not None
        return self.model.expected_revenue(self.batch)


def _add(progress: Progress, rows: _Predicted) -> None:
    if progress.refusal:
        return
    policy, batch = progress.policy, progress.policy.held_out(rows.batch)
    if not len(batch):
        return
    if batch is not rows.batch:
        rows = replace(rows, batch=batch)
    try:
        probability, q, d = _terms(progress, rows)
    except Unanswerable as reason:
        progress.refusal = str(reason)
        return
    if not (sound := (probability >= 0) & (probability <= 1 + 1e-6)).all():
        i = sound.argmin()
        raise InputError(
            f"Policy '{policy.name}', row {batch.row[i] + 1}: {probability[i]} is no probability."
        )
    if d is not None and not (finite := np.isfinite(d)).all():
        row = batch.row[finite.argmin()] + 1
        raise InputError(f"The reward model's prediction for row {row} is not a finite number.")
    progress.sums.add(batch, probability / batch.propensity, q, d)


def _terms(progress: Progress, rows: _Predicted) -> tuple[Floats, Floats | None, Floats | None]:
    """The logged arm's probability, and the model's revenue for that arm and for the policy's."""
    policy, problem, batch = progress.policy, rows.problem, rows.batch
    if rows.model is None or progress.model_refusal:
        return policy.logged_probability(problem, batch), None, None

    if isinstance(policy, Deterministic):
        chosen = policy.choices(problem, batch)
        _note_shown(progress, batch, chosen[:, None], np.ones((1, 1)))
        # The model is asked about one arm per row. Where that is not the logged one, w is 0.
        offered = chosen.astype(np.int32).reshape(-1, 1)
        asked = replace(batch, candidates=offered, arm=offered[:, 0], table=None)
        revenue = rows.model.expected_revenue(asked)[:, 0]
        return (chosen == batch.arm).astype(np.float64), revenue, revenue

    try:
        distribution = policy.distribution(problem, batch)
    except Unanswerable as reason:
        progress.model_refusal = str(reason)
        return _terms(progress, rows)
    _note_shown(progress, batch, batch.offered(len(problem.arms)), distribution)
    logged = np.arange(len(batch)), batch.slot
    revenue = rows.revenue
    return distribution[logged], revenue[logged], np.einsum("ij,ij->i", distribution, revenue)


def _note_shown(progress: Progress, batch: Batch, arms: Integers, probabilities: Floats) -> None:
    if progress.shown is not None:
        mass = probabilities * batch.weight[:, None]
        progress.shown += np.bincount(
            np.maximum(arms, 0).ravel(), mass.ravel(), len(progress.shown)
        )
