"""Runs the methods on many logs of one kind, and holds them against the truth."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from replay.diagnostics.health import log_health
from replay.estimators.frozen import logging_estimate
from replay.estimators.method import MethodSettings, Scoring
from replay.estimators.replay.forecast import forecast
from replay.estimators.replay.setup import ReplaySetup
from replay.estimators.replay.shuffle import play_shuffle
from replay.estimators.replay.totals import WHOLE_RUN
from replay.estimators.scoring import score
from replay.experiments.calibration.scenarios import Scenario
from replay.inference.estimate import Estimate
from replay.inference.verdict import decide
from replay.log.log import Log
from replay.policies.specs import as_policies
from replay.runtime.tasks import Runner
from replay.simulation.rollouts import simulate_policies
from replay.study.lineup import Lineup

_SERIAL = Runner(workers=1)
_MODELLED = ("dm", "dr", "sndr", "switch-dr", "dros")
_TRUTH_RUNS_PER_LOG = 6  # keeps the truth's own error near a twentieth of an estimate's


def measure_scores(scenario: Scenario, logs: int, seed: int) -> list[dict[str, Any]]:
    """A row for each policy and method: its bias, error, coverage and width."""
    lineup = _lineup(scenario)
    online = simulate_policies(
        scenario.environment,
        lineup.policies,
        horizon=scenario.horizon,
        runs=logs * _TRUTH_RUNS_PER_LOG,
        seed=seed,
        runner=_SERIAL,
    )
    truths = {each.policy: each.value for each in online}
    found, single = defaultdict(list), []
    for number, log in _logs(scenario, logs, seed):
        for estimate in _estimates(scenario, lineup, log, number):
            if interval := estimate.interval:
                found[estimate.policy, estimate.method].append(
                    (*interval, estimate.positives_kept or 0)
                )
        if lineup.learners:
            single.append(_one_pass(scenario, lineup, log, number))

    rows, learners = [], [each.name for each in lineup.learners]
    for (policy, method), results in found.items():
        value, low, high, positives = np.array(results).T
        truth = truths[policy]
        error, width = np.sqrt(np.mean((value - truth) ** 2)), np.mean(high - low)
        against_one_pass = None
        if policy in learners and method == "replay":
            misses = np.array(single)[:, learners.index(policy)] - truth
            against_one_pass = error / np.sqrt(np.nanmean(misses**2))
        rows.append(
            {
                "logs like": scenario.name,
                "policy": policy,
                "method": method,
                "answered": len(value),
                "truth": truth,
                "bias": value.mean() - truth,
                "error": error,
                "coverage": np.mean((low <= truth) & (truth <= high)),
                "width": width,
                "width over need": width / (3.92 * value.std(ddof=1)),
                "positives kept": positives.mean() if method != "simulation" else None,
                "error over one pass": against_one_pass,
            }
        )
    return rows


def measure_verdicts(scenario: Scenario, logs: int, seed: int) -> list[dict[str, Any]]:
    """How often a winner is named, and how far the best policy leads."""
    lineup, winners, values = _lineup(scenario), [], []
    for number, log in _logs(scenario, logs, seed):
        estimates = [e for e in _estimates(scenario, lineup, log, number) if e.method == "replay"]
        verdict, _ = decide(estimates, logging_estimate(log), log_health(log), log)
        winners.append(verdict.leaders[0] if verdict.kind == "winner" else None)
        values.append([np.nan if each.value is None else each.value for each in estimates])
    table = np.array(values)
    best = int(np.nanmean(table, axis=0).argmax())
    gaps = np.delete(table[:, [best]] - table, best, axis=1)
    equal = scenario.gaps == "equal"
    lead = float(np.min(np.nanmean(gaps, axis=0) / np.nanstd(gaps, axis=0, ddof=1)))
    return [
        {
            "logs like": scenario.name,
            "policies": ", ".join(policy.name for policy in lineup.policies),
            "lead in standard errors": 0.0 if equal else lead,
            "named a winner": np.mean([winner is not None for winner in winners]),
            "named the best": None if equal else winners.count(estimates[best].policy) / logs,
        }
    ]


def _lineup(scenario: Scenario) -> Lineup:
    return Lineup(as_policies(scenario.learners + scenario.frozen), ["replay"], [])


def _logs(scenario: Scenario, logs: int, seed: int) -> Iterator[tuple[int, Log]]:
    for number in range(seed * logs + 1, (seed + 1) * logs + 1):
        yield number, scenario.log(number)


def _estimates(scenario: Scenario, lineup: Lineup, log: Log, seed: int) -> Sequence[Estimate]:
    methods = ("replay", "ips", *(_MODELLED if scenario.every_method else ()))
    scoring = Scoring(log, MethodSettings(seed=seed, horizon=scenario.horizon, runs=24), _SERIAL)
    estimates = score(scoring, lineup.policies, methods)
    if scenario.every_method:
        first = lineup.learners[:1]
        estimates += score(replace(scoring, estimates=[]), first, ("dr-ns", "simulation"))
    return estimates


def _one_pass(scenario: Scenario, lineup: Lineup, log: Log, seed: int) -> Any:
    """One rejection-sampled history to the same horizon, as coba and Vowpal Wabbit make."""
    learners, threshold = tuple(lineup.learners), forecast(log).threshold
    setup = ReplaySetup(log, learners, "replay", threshold, scenario.horizon, 1, seed)
    return play_shuffle(setup, 0)["values"][:, WHOLE_RUN, 0]
