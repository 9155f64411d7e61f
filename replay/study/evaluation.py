"""The main job: a log and some policies in, a result out."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import polars as pl

from replay.diagnostics.drift import time_order
from replay.diagnostics.health import log_health
from replay.errors import InputError, Unanswerable
from replay.estimators.method import Scoring
from replay.estimators.replay.forecast import forecast
from replay.inference.estimate import Estimate
from replay.inference.segments import rate_table, segment_findings, segment_table
from replay.inference.selection import Selection
from replay.inference.verdict import Verdict, decide, from_nothing
from replay.log.log import Log, require_log
from replay.model.reward import RewardModel
from replay.policies.specs import is_users_code
from replay.policies.trained.best_arm import ArmRanking, BestArm
from replay.policies.trained.policy import TrainedPolicy
from replay.policies.trained.rules import Rules
from replay.policies.trainer import EXPLORE
from replay.report.terminal import say
from replay.results.assembly import estimate_tables, log_facts, policy_facts, score_table, versions
from replay.results.record import PolicyFacts, Record
from replay.results.result import Result
from replay.results.sensitivity import sensitivity_table
from replay.results.storage import refuse_replacing
from replay.runtime.checkpoints import Checkpoints
from replay.runtime.tasks import Runner
from replay.study.breakdowns import breakdowns_of
from replay.study.displays import assumed
from replay.study.duration import announcement
from replay.study.lineup import Lineup, line_up, scoring_for
from replay.study.ranking import Ranking
from replay.study.settings import Settings
from replay.study.training import handed_over


def evaluate(
    log: Log,
    policies: Any = None,
    methods: Sequence[str] | None = None,
    *,
    baseline: Any = None,
    guardrails: Mapping[str, str] | None = None,
    segments: str | Sequence[str] | None = None,
    explore: float = EXPLORE,
    horizon: int | None = None,
    shuffles: int | None = None,
    runs: int | None = None,
    order: Literal["auto", "shuffled", "time"] = "auto",
    batch_size: int = 1,
    delay: int = 0,
    anytime: bool = False,
    reward_model: Any = None,
    title: str | None = None,
    nouns: Mapping[str, str] | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Result:
    """Score policies on a log, and say which to ship. docs/methods.md has the details.

    Args:
        log: From `read_log`.
        policies: Specs such as "linucb", or your own objects. By default, a standard set.
        methods: How to score them. By default, as the log allows.
        baseline: The policy that lifts are quoted against. By default, the logging policy.
        guardrails: How far outcomes' rates may move from the baseline's, as {"hide": "+5%"}.
        segments: Columns within whose levels the lift is given too.
        explore: The share of random choices in a trained policy. Its score includes them.
        horizon: Rank learners by their first this many rounds, starting from nothing.
        shuffles: Passes of replay over the log.
        runs: Runs of the simulator.
        order: Whether learners meet the rows in time order. "auto" does so if the log drifts.
        batch_size: A learner updates once this many outcomes have arrived.
        delay: Each outcome arrives this many rounds late.
        anytime: Give intervals that hold however often a growing log is looked at.
        reward_model: A built-in model's name, a scikit-learn-style model, or a `RewardModel`.
        title: The report's heading.
        nouns: The report's words, as {"row": "customer", "arm": "mail", "verb": "send"}.
        seed: The same seed gives the same numbers.
        workers: Threads. By default, one per core.
        scheduler: The address of a Dask scheduler.
        progress: Show progress bars in a terminal.
    """
    return run(log, policies, Settings.among(locals()), Runner(workers, progress, scheduler))


def run(
    log: Log,
    policies: Any,
    settings: Settings,
    runner: Runner,
    out: Path | None = None,
    truth: RewardModel | None = None,
    hand_over: str | None = None,
) -> Result:
    """With `out`, it says what to expect, and keeps finished tasks there to resume from.

    `truth` is that of a generated log. `hand_over` names the result's policy, recommended or not.
    """
    log, lineup = line_up(require_log(log), policies, settings)
    scoring = scoring_for(log, settings, runner, lineup.baseline)
    scoring.breakdowns, scoring.truth = breakdowns_of(log, settings.segments), truth
    scoring.users_code = any(map(is_users_code, lineup.frozen))
    if out:
        refuse_replacing(out, lineup.files)
        if {"replay", "dr-ns"} & set(lineup.methods):
            say(forecast(log).describe(), "dim")
        # A user's code may be edited between two runs, and nothing here would show it.
        if not scoring.users_code and all(each.built_in for each in lineup.learners):
            checkpoints = Checkpoints(out, lineup.identity(log, settings))
            scoring.runner = replace(runner, checkpoints=checkpoints)
    if (out or (runner.progress and sys.stderr.isatty())) and (
        wait := announcement(scoring, lineup)
    ):
        say(wait, "dim")
    scoring.in_time_order, drift = time_order(log, settings.order)
    scoring.checks += [*lineup.checks, *log.checks, *log_health(log), *drift]
    ranking = Ranking.of(scoring, lineup)

    estimates, headlines, baseline = ranking.estimates, ranking.headlines, ranking.baseline
    checked = headlines if log.layout else estimates  # there, each method has weights of its own
    checks = list(dict.fromkeys([*scoring.checks, *(c for e in checked for c in e.checks)]))
    entrants = [each for each in headlines if each is not baseline]
    verdict, selection = decide(entrants or headlines, baseline, checks, log, ranking.terms)
    verdict.findings[:0] = assumed(scoring, headlines, verdict.leaders)
    tables = estimate_tables(log.problem, [*estimates, ranking.logging]) | scoring.tables
    if selection:
        tables |= _compared(selection, ranking.logging, verdict)
    if (sensitivity := sensitivity_table(log.problem, [*headlines, ranking.logging])) is not None:
        tables["sensitivity"] = sensitivity
    if not any(each.horizon for each in headlines):
        verdict.findings += from_nothing(estimates)

    if log.user:
        counted = f"{log.units:,} values of '{log.user}'"
        verdict.findings.append(
            f"Every interval counts the {counted} as independent, not the rows."
        )

    facts = [policy_facts(policy) for policy in lineup.policies]
    wanted = hand_over or verdict.recommended
    policy = _trained(scoring, lineup, facts, ranking, wanted, settings.segments or ())
    record = Record(
        title=settings.title or f"Policies compared on {log.source}",
        winner=verdict.leaders[0] if verdict.kind == "winner" else None,
        verdict=verdict,
        policies=facts,
        checks=checks,
        log=log_facts(log, ranking.logging),
        model=scoring.model_figures,
        study=_as_study(log, lineup, settings, scoring),
        versions=versions(),
    )
    if policy:
        verdict.findings += _about_its_file(policy, len(log))
    return Result(record, score_table(estimates, headlines), tables, policy, lineup.files)


def _compared(selection: Selection, logging: Estimate, verdict: Verdict) -> dict[str, pl.DataFrame]:
    """The tables that set policies against the baseline. Their findings join the verdict's."""
    comparison, baseline = selection.comparison, selection.baseline
    others = [each for each in dict.fromkeys([*selection.scored, logging]) if each is not baseline]
    leader = selection.recommended or selection.scored[0]
    segments = segment_table(comparison, selection.scored, baseline)
    verdict.findings += segment_findings(comparison, segments, leader, baseline)
    if selection.recommended and comparison.beats(logging, leader):
        verdict.findings.append(f"The logging policy earns more than '{leader.policy}' does.")
    tables = {
        "differences": comparison.table([*others, baseline]),
        "rates": rate_table(comparison, others, baseline),
        "segments": segments,
    }
    return {name: table for name, table in tables.items() if table.height}


def _trained(
    scoring: Scoring,
    lineup: Lineup,
    facts: list[PolicyFacts],
    ranking: Ranking,
    wanted: str | None,
    segments: Sequence[str],
) -> TrainedPolicy | None:
    """The wanted policy on the whole log. It, and those that are readable, are put in words."""
    found, scored = None, {each.policy for each in ranking.headlines if each.value is not None}
    for policy, described in zip(lineup.policies, facts, strict=True):
        if policy.name == wanted or (isinstance(policy, Rules | BestArm) and policy.name in scored):
            with suppress(Unanswerable):  # it can be scored over fewer rounds than the log has rows
                log = scoring.log if policy.name == wanted else None
                trained = handed_over(policy, scoring.training, log)
                words = str(trained or "")
                if trained:
                    words = trained.encoding.without_level_names(words, segments)
                described.description = words.splitlines()
                found = trained if policy.name == wanted else found
    return found


def _about_its_file(policy: TrainedPolicy, rows: int) -> list[str]:
    findings = []
    if policy.rows < rows and not isinstance(policy.chooser, ArmRanking):
        findings.append(f"'{policy.name}' is trained on a random {policy.rows:,} of {rows:,} rows.")
    try:
        policy.to_bytes()
    except InputError as reason:
        findings.append(str(reason))
    return findings


def _as_study(log: Log, lineup: Lineup, settings: Settings, scoring: Scoring) -> dict[str, Any]:
    """The settings as they ran, laid out as a study file is."""
    study = settings.recorded
    study |= {"policies": [policy.name for policy in lineup.policies], "methods": lineup.methods}
    study["order"] = "time" if scoring.in_time_order else "shuffled"
    study["log"] = {key: value for key, value in log.settings.items() if key != "revenue"}
    return study | ({"revenue": log.settings["revenue"]} if log.settings.get("revenue") else {})
