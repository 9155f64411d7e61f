"""Progressive scoring: train on all earlier blocks of the log, freeze, and score the next.

No row scores a policy that has seen it, so the errors form a martingale, and one interval holds for
the mean value of those policies.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from replay.arrays import Arrays, Flags, Integers
from replay.errors import Unanswerable
from replay.estimators.doubly_robust import sndr
from replay.estimators.frozen import estimates_from
from replay.estimators.gathering import absorb, gather, packed, started
from replay.estimators.method import BLOCKS, PROPENSITIES, Method, Scoring
from replay.inference.breakdown import Breakdown
from replay.inference.estimate import Estimate
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.splitting import lottery
from replay.log.timeline import Timeline
from replay.policies.contract import Frozen
from replay.policies.trainer import Aims, Trainer, TrainingSet
from replay.runtime.tasks import generator

CUTS = (0.2, 0.3, 0.45, 0.7)  # as shares of the log


@dataclass(frozen=True)
class Blocks:
    """By independent unit, or by time."""

    key: int
    timeline: Timeline | None
    scored: tuple[int, ...] = ()  # those with rows in them, and before them

    @staticmethod
    def of(scoring: Scoring) -> "Blocks":
        key = int(generator(scoring.settings.seed, "blocks").integers(2**63))
        for timeline in [scoring.log.timeline, None] if scoring.in_time_order else [None]:
            blocks = Blocks(key, timeline)
            filled = {int(b) for batch in scoring.log.batches() for b in np.unique(blocks(batch))}
            if len(filled) > 1:
                return replace(blocks, scored=tuple(sorted(filled)[1:]))
        raise Unanswerable("The log has too few rows to train on some and score on the rest.")

    def __call__(self, batch: Batch) -> Integers:
        place = self.timeline.elapsed(batch) if self.timeline else lottery(batch.unit, self.key)
        return np.searchsorted(CUTS, place, side="right")

    def between(self, log: Log, first: int, last: int = len(CUTS)) -> Log:
        return log.where(partial(self._within, first, last))

    def _within(self, first: int, last: int, batch: Batch) -> Flags:
        block = self(batch)
        return (first <= block) & (block <= last)


@dataclass(frozen=True)
class _Pass:
    """Methods that share a reward model, and the policies that they score."""

    methods: Sequence[Method]
    policies: Sequence[Frozen]
    model: Any  # BLOCKS for the one fitted to the earlier blocks


@dataclass(frozen=True)
class _Job:
    log: Log
    blocks: Blocks
    passes: Sequence[_Pass]
    breakdowns: Sequence[Breakdown]
    aims: Aims
    seed: int


def estimate_in_blocks(
    scoring: Scoring, work: Sequence[tuple[Sequence[Method], Sequence[Frozen]]]
) -> list[Estimate]:
    """Each set of methods on its policies. A trainer is trained once for all of them."""
    passes = [
        _Pass(
            methods, policies, BLOCKS if BLOCKS in methods[0].needs else scoring.model_for(methods)
        )
        for methods, policies in work
    ]
    if scoring.truth:
        named = {policy.name: policy for each in passes for policy in each.policies}
        passes.append(_Pass([], list(named.values()), scoring.truth))
    log, settings, blocks = scoring.log, scoring.settings, Blocks.of(scoring)
    job = _Job(log, blocks, passes, scoring.breakdowns, scoring.aims, settings.seed)
    results = scoring.runner_for_training.map("Training", _score_block, job, len(blocks.scored))
    progresses = [
        (started(log, policy, each.methods, job.breakdowns), each.methods)
        for each in passes
        for policy in each.policies
    ]
    absorb([progress for progress, _ in progresses], results)
    estimates, truths = [], {}
    for progress, methods in progresses:
        if methods:
            estimates += estimates_from(scoring, progress, methods)
        elif progress.sums.count:
            truths[progress.policy.name] = progress.sums.modelled.sum() / progress.sums.rows.sum()
    return [replace(each, truth=truths.get(each.policy)) for each in estimates]


def _score_block(job: _Job, number: int) -> Arrays:
    block = job.blocks.scored[-1 - number]  # the longest first, so that workers finish together
    training = TrainingSet.of(job.blocks.between(job.log, 0, block - 1), job.seed, job.aims)
    scored = job.blocks.between(job.log, block, block)
    progresses = []
    ready: dict[str, Frozen] = {}
    for each in job.passes:
        for policy in each.policies:
            ready[policy.name] = ready.get(policy.name) or frozen_on(policy, training)
        policies = [ready[policy.name] for policy in each.policies]
        model = training.model if isinstance(each.model, str) else each.model
        progresses += gather(scored, policies, each.methods, model, job.breakdowns)
    return packed(progresses)


def frozen_on(policy: Frozen, training: TrainingSet) -> Frozen:
    if not isinstance(policy, Trainer):
        return policy
    try:
        return policy.trained(training)
    except Unanswerable as reason:
        return _Refusing(policy.name, str(reason))


@dataclass
class _Refusing(Frozen):
    name: str
    reason: str

    def distribution(self, problem: Any, batch: Batch) -> Any:
        raise Unanswerable(self.reason)


METHODS = (
    Method(
        "progressive",
        "Cuts the log into growing blocks. The policy is trained on all earlier blocks, frozen, "
        "and scored on the next with doubly robust terms, its random choices included. The "
        "interval is for the mean value of those policies.",
        rank=0,
        needs=(PROPENSITIES, BLOCKS),
        read=sndr,
    ),
)
