"""Scores policies on a log that names its displays."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

import numpy as np

from replay.arrays import Arrays
from replay.diagnostics.dependence import rejected_by
from replay.errors import Unanswerable
from replay.estimators.displays.choosing import Rejected, affordable, disagreements, marked
from replay.estimators.displays.estimates import estimates_of
from replay.estimators.displays.gathering import Pass, Tally
from replay.estimators.displays.methods import METHODS as FOR_DISPLAYS
from replay.estimators.displays.terms import Logged, Models, known_conditionals, known_marginals
from replay.estimators.frozen import tasks_for
from replay.estimators.gathering import absorb, packed
from replay.estimators.method import BLOCKS, REWARD_MODEL, Method, Scoring
from replay.estimators.progressive import Blocks, frozen_on
from replay.estimators.registry import METHODS
from replay.inference.assumptions import Assumption
from replay.inference.estimate import Estimate
from replay.log.log import Log
from replay.log.splitting import Arc
from replay.model.position_effects import PositionEffects, position_effects
from replay.model.reader import Reader, fit_reader, model_columns, sample_of
from replay.policies.contract import Frozen
from replay.policies.frozen.trained import trainer_of
from replay.policies.ranking.repeating import would_repeat
from replay.policies.specs import Policy
from replay.policies.trainer import Aims, Trainer, TrainingSet

REPEATS = "It would put one arm in several positions, which the log's displays never do."
_MISFIT_ALPHA = 0.01
Work = Sequence[tuple[Frozen, Sequence[Method]]]


def possible_methods(log: Log) -> list[Method]:
    """Those for which the log has the propensities, and the rewards."""
    assert log.layout
    whole, by_position = known_conditionals(log), not log.layout.shared_reward
    possible = {
        Assumption.NOTHING: whole or log.layout.kind == "joint",
        Assumption.FROM_THE_TOP: whole and by_position,
        Assumption.ADDITIVE: log.layout.uniform,
    }
    rest = known_marginals(log) and by_position
    return [each for each in FOR_DISPLAYS if possible.get(each.assumes, rest)] or [METHODS["iips"]]


def score_displays(
    scoring: Scoring,
    policies: Sequence[Policy],
    names: Sequence[str],
    skipped: Container[tuple[str, str]] = (),
) -> list[Estimate]:
    """As `score`. A progressive score is the most affordable of those by every possible method."""
    log, asked = scoring.log, [METHODS[name] for name in names]
    wanted = {
        policy.name: [
            method
            for method in asked
            if (policy.name, method.name) not in skipped
            and (isinstance(policy, Frozen) or BLOCKS in method.needs)
        ]
        for policy in policies
    }
    whole, in_blocks, refused = [], [], {}
    for policy in policies:
        try:
            ready = _ready(scoring, policy, wanted[policy.name])
        except Unanswerable as reason:
            refused[policy.name] = reason
            continue
        plain = [each for each in wanted[policy.name] if BLOCKS not in each.needs]
        progressive = possible_methods(log) * (len(plain) < len(wanted[policy.name]))
        if isinstance(ready, Trainer):
            plain, progressive = [], progressive + plain
        whole += [(ready, _in_order(plain))] if plain else []
        in_blocks += [(ready, _in_order(progressive))] if progressive else []

    of_whole, of_blocks, rejected = _scored(scoring, whole, in_blocks, asked)
    estimates = scoring.estimates
    for name, methods in wanted.items():
        for method in methods:
            if name in refused:
                estimates.append(method.refusal(name, refused[name]))
            elif BLOCKS in method.needs:
                best = affordable([marked(each, rejected) for each in of_blocks[name]])
                note = f"It is scored by '{best.method}'. " * (best.value is not None) + best.note
                estimates.append(replace(best, method=method.name, note=note.strip()))
            else:
                own = of_whole.get(name) or of_blocks[name]
                estimates.append(marked(next(e for e in own if e.method == method.name), rejected))
    return estimates


def _ready(scoring: Scoring, policy: Policy, methods: Sequence[Method]) -> Frozen:
    if scoring.log.propensity_kind == "none":
        raise Unanswerable("The log has no propensities, without which no display can be scored.")
    for method in methods:
        scoring.require(method)
    if trainer := trainer_of(policy):
        return trainer
    assert isinstance(policy, Frozen)
    ready = policy.prepared(scoring.log, scoring.settings.seed)
    if scoring.log.ranks and would_repeat(ready, scoring.log):
        raise Unanswerable(REPEATS)
    return ready


def _in_order(methods: Sequence[Method]) -> list[Method]:
    names = {each.name for each in methods}
    names |= {"iips"} if "pbm" in names else set()  # its interval needs that variance
    return [each for each in METHODS.values() if each.name in names]


def _scored(
    scoring: Scoring, whole: Work, in_blocks: Work, asked: Sequence[Method]
) -> tuple[dict[str, list[Estimate]], dict[str, list[Estimate]], Rejected]:
    if not (whole or in_blocks):
        return {}, {}, {}
    used = [method for _, methods in (*whole, *in_blocks) for method in methods]
    models, rejected = _studied(scoring, any(each.assumes for each in used))
    if any(REWARD_MODEL in each.needs for each in used):
        models = replace(models, reward=scoring.model_for(asked))
    one = Pass(models, scoring.breakdowns, scoring.settings.seed, scoring.truth)
    of_whole, of_blocks = (
        {own[0].progress.policy.name: estimates_of(scoring, own, models) for own in tallies}
        for tallies in (
            _in_one_pass(scoring, one, whole) if whole else [],
            _in_blocks(scoring, one, in_blocks) if in_blocks else [],
        )
    )
    rejected = {**disagreements([*of_whole.values(), *of_blocks.values()], rejected), **rejected}
    scoring.rejected = dict(rejected)
    return of_whole, of_blocks, rejected


def _studied(scoring: Scoring, assumes: bool) -> tuple[Models, Rejected]:
    """The models of how displays are read, and the assumptions that the log rejects."""
    log, given = scoring.log, scoring.settings.reward_model
    rejected: dict[Assumption, str] = {}
    assert log.layout
    reader: Reader | Unanswerable = (none := Unanswerable("No model was fitted."))
    effects: PositionEffects | Unanswerable = none
    if not assumes:
        return Models(reader, effects), rejected
    model = given if isinstance(given, str) else "mnl"
    sample = sample_of(log, [*model_columns(log, model), *filter(None, [log.layout.marginals])])
    logged = Logged(log, sample, Models(reader, effects))
    if log.layout.shared_reward:
        rejected[Assumption.FROM_THE_TOP] = "each reward is that of a whole display"
    try:
        fit = fit_reader(log, sample, model)
        chances = logged.marginal if known_marginals(log) else logged.stated
        if log.layout.kind == "joint" and not known_marginals(log):
            chances = np.sqrt(chances)  # the tests multiply those of two positions
        reader = fit.reader
        rejected |= rejected_by(sample, fit, chances, log.layout.shared_reward)
    except Unanswerable as reason:
        reader = reason
    try:
        effects = position_effects(sample, logged.marginal, len(log.problem.arms))
        if effects.p_value < _MISFIT_ALPHA:
            rejected[Assumption.POSITION_BASED] = "some arms suit some positions better than others"
    except Unanswerable as reason:
        effects = reason
    return Models(reader, effects), rejected


@dataclass(frozen=True)
class _Job:
    log: Log
    blocks: Blocks
    one: Pass
    work: Work
    aims: Aims


def _in_blocks(scoring: Scoring, one: Pass, work: Work) -> list[list[Tally]]:
    log = scoring.log
    tallies = [[Tally.started(log, p, each, one.breakdowns) for each in ms] for p, ms in work]
    flat = [each for own in tallies for each in own]
    try:
        job = _Job(log, Blocks.of(scoring), one, work, scoring.aims)
    except Unanswerable as reason:
        for tally in flat:
            tally.progress.refusal = str(reason)
        return tallies
    absorb(
        flat, scoring.runner_for_training.map("Training", _score_block, job, len(job.blocks.scored))
    )
    return tallies


def _score_block(job: _Job, number: int) -> Arrays:
    block = job.blocks.scored[-1 - number]
    training = TrainingSet.of(job.blocks.between(job.log, 0, block - 1), job.one.seed, job.aims)
    work = [(frozen_on(policy, training), methods) for policy, methods in job.work]
    tallies = job.one.gather(job.blocks.between(job.log, block, block), work)
    return packed(each for own in tallies for each in own)


def _in_one_pass(scoring: Scoring, one: Pass, work: Work) -> list[list[Tally]]:
    log = scoring.log
    if (tasks := tasks_for(log)) == 1:
        return one.gather(log, work)
    tallies = [[Tally.started(log, p, each, one.breakdowns) for each in ms] for p, ms in work]
    results = scoring.runner_for_frozen.map("Scoring", _score_part, (log, one, work, tasks), tasks)
    absorb([each for own in tallies for each in own], results)
    return tallies


def _score_part(job: tuple[Log, Pass, Work, int], number: int) -> Arrays:
    """A stretch of batches could end within a display, so the log is cut by unit."""
    log, one, work, tasks = job
    tallies = one.gather(log.where(Arc(0, number / tasks, 1 / tasks)), work)
    return packed(each for own in tallies for each in own)
