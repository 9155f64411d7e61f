"""Which policies run, and by which methods. Whatever cannot run is refused before any work."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from replay.checks import Check
from replay.diagnostics.forced import without_few_forced
from replay.errors import InputError, listing, unknown
from replay.estimators.registry import METHODS
from replay.estimators.replay.forecast import forecast
from replay.estimators.replay.setup import forecast_for
from replay.inference.estimate import LOGGING_POLICY
from replay.log.log import Log
from replay.policies.contract import Frozen
from replay.policies.learner import Learner
from replay.policies.specs import Policy, as_policies
from replay.results.assembly import versions
from replay.study.settings import Settings

DEFAULT_POLICIES = (
    "mnl-bayes",
    "mnl-ucb",
    "ada-ofu-ecolog",
    "linucb",
    "thompson",
    "epsilon-greedy",
    "uniform",
)
_SHORT_HORIZON = 100


@dataclass(frozen=True)
class Lineup:
    policies: list[Policy]
    methods: list[str]
    checks: list[Check]

    @property
    def learners(self) -> list[Learner]:
        return [policy for policy in self.policies if isinstance(policy, Learner)]

    @property
    def frozen(self) -> list[Frozen]:
        return [policy for policy in self.policies if isinstance(policy, Frozen)]

    def identity(self, log: Log, settings: Settings) -> str:
        """The settings, the software, the rows, and whatever else frozen policies read."""
        read = hashlib.sha256()
        for policy in self.frozen:
            for file in filter(Path.is_file, map(Path, policy.files)):
                read.update(file.read_bytes())
            for batch in log.batches(policy.columns) if policy.columns else ():
                assert batch.table is not None
                read.update(batch.table.hash_rows().to_numpy().tobytes())
        return repr((settings.model_dump(), versions(), log.summary.fingerprint, read.hexdigest()))


def line_up(log: Log, given: Any, settings: Settings) -> tuple[Log, Lineup]:
    """The rows that every policy is scored on, and what runs on them."""
    log, checks = without_few_forced(log)
    policies, more = startable(log, given, settings.horizon)
    named = [method.strip().lower() for method in settings.methods or _default_methods(log)]
    lineup = Lineup(policies, list(dict.fromkeys(named)), checks + more)
    _refuse_mismatches(lineup)
    return log, lineup


def startable(log: Log, given: Any, horizon: int | None) -> tuple[list[Policy], list[Check]]:
    """A default policy that cannot take this log is left out. One that was named is an error."""
    policies, checks = [], []
    for policy in as_policies(DEFAULT_POLICIES if given is None else given):
        if policy.name == LOGGING_POLICY:
            raise InputError(f"The name '{LOGGING_POLICY}' is the log's own. Choose another.")
        try:
            if isinstance(policy, Learner):
                policy.start(log.problem, horizon or max(forecast(log).horizon, 1))
            policies.append(policy)
        except InputError as error:
            if given is not None:
                raise
            checks.append(Check("policy left out", "warn", str(error), "estimate", policy.name))
    return policies, checks


def _default_methods(log: Log) -> list[str]:
    exact = forecast(log).horizon
    starved = exact < _SHORT_HORIZON and forecast_for("dr-ns", log).horizon > 4 * exact
    return ["replay", "dr-ns", "simulation"] if starved else ["replay", "simulation"]


def _refuse_mismatches(lineup: Lineup) -> None:
    for method in lineup.methods:
        if method not in METHODS:
            raise InputError(unknown("method", method, METHODS))
    for_frozen = [method for method in lineup.methods if not METHODS[method].run]
    if lineup.learners and for_frozen and (for_frozen == lineup.methods or not lineup.frozen):
        name = lineup.learners[0].name
        raise InputError(
            f"Policy '{name}' learns, and {listing(for_frozen)} can score only policies that do "
            f"not. Use the method 'replay', or freeze it as 'trained:policy={name}'."
        )
