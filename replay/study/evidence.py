"""Runs each method on the policies that it applies to."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from replay.checks import Check
from replay.diagnostics.drift import drift_check
from replay.diagnostics.fidelity import fidelity
from replay.diagnostics.fit import diagnose
from replay.diagnostics.health import log_health
from replay.errors import InputError, Unanswerable
from replay.estimators.frozen import estimate_frozen, no_estimate
from replay.estimators.replay.forecast import SHORTEST_DEFAULT_HORIZON, forecast
from replay.estimators.replay.scoring import replay_learners
from replay.estimators.replay.setup import Method, default_shuffles
from replay.inference.estimate import Estimate
from replay.log.log import Log
from replay.model.reward import cross_fitted
from replay.policies.learner import Schedule
from replay.policies.preparing import ready_and_refused
from replay.runtime.tasks import Runner
from replay.simulation.rollouts import simulate_policies, unanswered
from replay.simulation.truth import fit
from replay.study.lineup import Lineup
from replay.study.settings import Settings


@dataclass
class Evidence:
    in_time_order: bool
    checks: list[Check]
    estimates: list[Estimate] = field(default_factory=list)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    model: dict[str, Any] = field(default_factory=dict)


def gather_evidence(
    log: Log, lineup: Lineup, settings: Settings, runner: Runner, reward_model: Any = None
) -> Evidence:
    in_time_order, drift = _order(log, settings)
    evidence = Evidence(in_time_order, [*log.checks, *log_health(log), *drift])
    ready, refused = ready_and_refused(lineup.policies, lambda p: p.prepared(log, settings.seed))
    if lineup.learners and "dr-ns" in lineup.methods and log.propensity_kind != "none":
        with suppress(Unanswerable):  # each method that needs the model gives the reason
            reward_model = cross_fitted(log, reward_model)
    prepared = replace(lineup, policies=list(ready.values()))
    methods = _Methods(log, prepared, refused, settings, runner, reward_model, evidence)
    methods.score_frozen()
    for method in ("replay", "dr-ns"):
        if method in lineup.methods:
            evidence.estimates += methods.replayed(method, settings.horizon)
    if "simulation" in lineup.methods:
        methods.simulate()
    return evidence


def _order(log: Log, settings: Settings) -> tuple[bool, list[Check]]:
    """Without a time column the order of the rows says nothing, unless the user says it does."""
    if not log.timed or log.propensity_kind == "none":
        return settings.order == "time", []
    drift = drift_check(log)
    in_time_order = settings.order == "time" or (settings.order, drift.status) == ("auto", "warn")
    if drift.status == "warn":
        then = "replayed in time order" if in_time_order else "shuffled anyway, which hides that"
        drift = replace(drift, message=f"{drift.message} Learners are {then}.")
    return in_time_order, [drift]


@dataclass(frozen=True)
class _Methods:
    log: Log
    lineup: Lineup  # prepared for the log
    refused: dict[str, str]  # why each other policy is not
    settings: Settings
    runner: Runner
    reward_model: Any
    evidence: Evidence

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.settings.batch_size, self.settings.delay)

    def score_frozen(self) -> None:
        methods = [method for method in self.lineup.methods if method != "simulation"]
        if methods and self.lineup.frozen:
            self.evidence.estimates += estimate_frozen(
                self.log,
                self.lineup.frozen,
                methods,
                seed=self.settings.seed,
                reward_model=self.reward_model,
                anytime=self.settings.anytime,
            )
        for name, reason in self.refused.items():
            self.evidence.estimates += [no_estimate(name, method, reason) for method in methods]

    def replayed(self, method: Method, horizon: int | None) -> list[Estimate]:
        learners = self.lineup.learners
        try:
            modelled = learners and method == "dr-ns" and self.log.propensity_kind != "none"
            model = cross_fitted(self.log, self.reward_model) if modelled else None
        except Unanswerable as reason:
            return [Estimate(policy=p.name, method=method, note=str(reason)) for p in learners]
        return replay_learners(
            self.log,
            learners,
            method,
            horizon=horizon,
            shuffles=self.settings.shuffles,
            seed=self.settings.seed,
            in_time_order=self.evidence.in_time_order,
            schedule=self.schedule,
            reward_model=model,
            runner=self.runner,
        )

    def simulate(self) -> None:
        log, evidence, seed = self.log, self.evidence, self.settings.seed
        expected = forecast(log)
        reach = expected.horizon
        replayable = reach >= SHORTEST_DEFAULT_HORIZON
        horizon = self.settings.horizon or expected.simulated_horizon
        try:
            truth = fit(log)
        except InputError as error:
            if self.settings.methods:
                raise
            evidence.checks.append(Check("simulation", "warn", str(error), "model"))
            return
        diagnosis = diagnose(log, truth, seed)
        evidence.model = diagnosis.figures
        evidence.tables |= diagnosis.tables
        evidence.checks += diagnosis.checks

        ready = self.lineup.policies
        refused = [unanswered(name, reason) for name, reason in self.refused.items()]
        columns = {name for each in self.lineup.frozen for name in each.columns}
        environments = truth.environments(seed, sorted(columns))

        def simulated(rounds: int) -> list[Estimate]:
            return simulate_policies(
                environments,
                ready,
                horizon=rounds,
                runs=self.settings.runs or max(default_shuffles(len(log)), 8),
                seed=seed,
                runner=self.runner,
                schedule=self.schedule,
            )

        estimates = simulated(horizon) if ready else []
        if ready and "replay" in self.lineup.methods:
            pair = estimates, [each for each in evidence.estimates if each.method == "replay"]
            if horizon > reach and replayable and self.lineup.learners:
                frozen = [each for each in pair[1] if each.horizon is None]
                pair = simulated(reach), frozen + self.replayed("replay", reach)
            table, checks = fidelity(*pair)
            evidence.tables |= {} if table is None else {"fidelity": table}
            evidence.checks += checks
        evidence.estimates += estimates + refused
