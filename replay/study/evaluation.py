"""The main job: a log and some policies in, a result out."""

from collections.abc import Sequence
from typing import Any, Literal

from replay.errors import InputError
from replay.estimators.frozen import logging_estimate
from replay.inference.estimate import Estimate
from replay.inference.verdict import decide, is_decisive
from replay.log.log import Log
from replay.results.assembly import estimate_tables, log_facts, policy_facts, score_table, versions
from replay.results.record import Record
from replay.results.result import Result
from replay.results.sensitivity import sensitivity_table
from replay.runtime.tasks import Runner
from replay.study.evidence import Evidence, gather_evidence
from replay.study.lineup import Lineup, line_up
from replay.study.settings import Settings

# A policy is ranked by the first of these that gives it a sound score.
_HEADLINE_ORDER = (
    *("replay", "snips", "sndr", "dr", "ips"),
    *("dr-ns", "switch-dr", "dros", "dm", "simulation"),
)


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
    """Score policies on a log, and say which to ship. docs/methods.md explains each argument."""
    if not isinstance(log, Log):
        raise InputError(
            f"The first argument must be a log from replay.read_log, not a {type(log).__name__}. "
            "The policies come second."
        )
    if workers is not None and workers < 1:
        raise InputError("`workers` must be at least 1. Leave it out to use every core.")
    settings = Settings.checked(
        {
            "title": title,
            "methods": methods,
            "horizon": horizon,
            "shuffles": shuffles,
            "runs": runs,
            "order": order,
            "batch_size": batch_size,
            "delay": delay,
            "anytime": anytime,
            "seed": seed,
        }
    )
    log, lineup = line_up(log, policies, settings)
    runner = Runner(workers, progress, scheduler)
    return evaluate_lineup(log, lineup, settings, runner, reward_model)


def evaluate_lineup(
    log: Log, lineup: Lineup, settings: Settings, runner: Runner, reward_model: Any = None
) -> Result:
    evidence = gather_evidence(log, lineup, settings, runner, reward_model)
    names = [policy.name for policy in lineup.policies]
    estimates = sorted(evidence.estimates, key=lambda each: names.index(each.policy))
    headlines = [_headline([each for each in estimates if each.policy == name]) for name in names]
    logging = logging_estimate(log, settings.anytime)
    of_estimates = (check for each in estimates for check in each.checks)
    checks = list(dict.fromkeys([*lineup.checks, *evidence.checks, *of_estimates]))

    facts = [policy_facts(policy) for policy in lineup.policies]
    contextual = [each.name for each in facts if each.sees_context and log.problem.context_names]
    verdict, comparison = decide(headlines, logging, checks, log, contextual, settings.anytime)
    tables = estimate_tables(log.problem, [*estimates, logging]) | evidence.tables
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
        model=evidence.model,
        study=_as_study(log, lineup, settings, evidence),
        versions=versions(),
    )
    return Result(record, score_table(estimates, headlines), tables)


def _headline(estimates: Sequence[Estimate]) -> Estimate:
    def rank(estimate: Estimate) -> tuple[bool, bool, int]:
        missing = estimate.value is None
        return not is_decisive(estimate), missing, _HEADLINE_ORDER.index(estimate.method)

    return min(estimates, key=rank)


def _as_study(log: Log, lineup: Lineup, settings: Settings, evidence: Evidence) -> dict[str, Any]:
    """The settings as they ran, laid out as a study file is."""
    study = settings.model_dump(include=set(Settings.model_fields), exclude_none=True)
    study |= {"policies": [policy.name for policy in lineup.policies], "methods": lineup.methods}
    study["order"] = "time" if evidence.in_time_order else "shuffled"
    study["log"] = {key: value for key, value in log.settings.items() if key != "revenue"}
    return study | ({"revenue": log.settings["revenue"]} if log.settings.get("revenue") else {})
