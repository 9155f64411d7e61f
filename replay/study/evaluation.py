"""The main job: a log and some policies in, a result out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from replay.diagnostics.drift import time_order
from replay.diagnostics.health import log_health
from replay.estimators.frozen import logging_estimate
from replay.estimators.method import Scoring
from replay.estimators.registry import METHODS
from replay.estimators.replay.forecast import forecast
from replay.estimators.scoring import score
from replay.inference.estimate import Estimate
from replay.inference.verdict import decide, is_decisive
from replay.log.log import Log, require_log
from replay.report.terminal import say
from replay.results.assembly import estimate_tables, log_facts, policy_facts, score_table, versions
from replay.results.record import Record
from replay.results.result import Result
from replay.results.sensitivity import sensitivity_table
from replay.runtime.checkpoints import Checkpoints
from replay.runtime.tasks import Runner
from replay.study.lineup import Lineup, line_up
from replay.study.settings import Settings


def evaluate(
    log: Log,
    policies: Any = None,
    methods: Sequence[str] | None = None,
    *,
    horizon: int | None = None,
    shuffles: int | None = None,
    runs: int | None = None,
    order: Literal["auto", "shuffled", "time"] = "auto",
    batch_size: int = 1,
    delay: int = 0,
    anytime: bool = False,
    reward_model: Any = None,
    title: str | None = None,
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
        horizon: The rounds that a learner is scored on, starting from nothing.
        shuffles: Passes of replay over the log.
        runs: Runs of the simulator.
        order: Whether learners meet the rows in time order. "auto" does so if the log drifts.
        batch_size: A learner updates once this many outcomes have arrived.
        delay: Each outcome arrives this many rounds late.
        anytime: Give intervals that hold however often a growing log is looked at.
        reward_model: A built-in model's name, a scikit-learn-style model, or a `RewardModel`.
        title: The report's heading.
        seed: The same seed gives the same numbers.
        workers: Threads. By default, one per core.
        scheduler: The address of a Dask scheduler.
        progress: Show progress bars in a terminal.
    """
    return run(log, policies, Settings.among(locals()), Runner(workers, progress, scheduler))


def run(
    log: Log, policies: Any, settings: Settings, runner: Runner, out: Path | None = None
) -> Result:
    """With `out`, it says what to expect, and keeps finished tasks there to resume from."""
    log, lineup = line_up(require_log(log), policies, settings)
    if out:
        say(forecast(log).describe(), "dim")
        runner = replace(runner, checkpoints=Checkpoints(out, lineup.identity(log, settings)))
    in_time_order, drift = time_order(log, settings.order)
    scoring = Scoring(log, settings, runner, in_time_order)
    scoring.checks += [*log.checks, *log_health(log), *drift]
    estimates = score(scoring, lineup.policies, lineup.methods)
    names = [policy.name for policy in lineup.policies]
    headlines = [_headline([each for each in estimates if each.policy == name]) for name in names]
    logging = logging_estimate(log, settings.anytime)
    of_estimates = (check for each in estimates for check in each.checks)
    checks = list(dict.fromkeys([*lineup.checks, *scoring.checks, *of_estimates]))

    facts = [policy_facts(policy) for policy in lineup.policies]
    contextual = [each.name for each in facts if each.sees_context and log.problem.context_names]
    verdict, comparison = decide(headlines, logging, checks, log, contextual, settings.anytime)
    tables = estimate_tables(log.problem, [*estimates, logging]) | scoring.tables
    if comparison:
        tables["differences"] = comparison.table()
    if (sensitivity := sensitivity_table(log.problem, [*headlines, logging])) is not None:
        tables["sensitivity"] = sensitivity
    record = Record(
        title=settings.title or f"Policies compared on {log.source}",
        winner=verdict.leaders[0] if verdict.kind == "winner" else None,
        verdict=verdict,
        policies=facts,
        checks=checks,
        log=log_facts(log, logging),
        model=scoring.model_figures,
        study=_as_study(log, lineup, settings, scoring),
        versions=versions(),
    )
    return Result(record, score_table(estimates, headlines), tables)


def _headline(estimates: Sequence[Estimate]) -> Estimate:
    def rank(estimate: Estimate) -> tuple[bool, bool, float]:
        missing = estimate.value is None
        return not is_decisive(estimate), missing, METHODS[estimate.method].rank

    return min(estimates, key=rank)


def _as_study(log: Log, lineup: Lineup, settings: Settings, scoring: Scoring) -> dict[str, Any]:
    """The settings as they ran, laid out as a study file is."""
    study = settings.recorded
    study |= {"policies": [policy.name for policy in lineup.policies], "methods": lineup.methods}
    study["order"] = "time" if scoring.in_time_order else "shuffled"
    study["log"] = {key: value for key, value in log.settings.items() if key != "revenue"}
    return study | ({"revenue": log.settings["revenue"]} if log.settings.get("revenue") else {})
