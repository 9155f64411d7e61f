"""Which policies run, and by which methods. Whatever cannot run is refused before any work."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from replay.checks import Check
from replay.errors import InputError, listing, unknown
from replay.estimators.displays.scoring import possible_methods
from replay.estimators.method import BLOCKS, Scoring
from replay.estimators.registry import METHODS
from replay.estimators.replay.forecast import forecast
from replay.estimators.replay.setup import forecast_for
from replay.inference.estimate import LOGGING_POLICY
from replay.inference.guardrails import guardrails_for
from replay.log.log import Log
from replay.log.usable import usable_part
from replay.model.boosting import source_columns
from replay.policies.compiled_learner import CompiledLearner
from replay.policies.contract import Frozen
from replay.policies.frozen.uniform import Uniform
from replay.policies.learner import Learner
from replay.policies.specs import Policy, as_policies
from replay.policies.trainer import Trainer
from replay.results.assembly import versions
from replay.runtime.tasks import Runner
from replay.study.baseline import baseline_of
from replay.study.displays import refuse_unsuited
from replay.study.settings import Settings

DEFAULT_TRAINERS = ("boosted", "rules", "best-arm")
DEFAULT_POLICIES = (
    "mnl-bayes",
    "mnl-ucb",
    "ada-ofu-ecolog",
    "linucb",
    "thompson",
    "epsilon-greedy",
    "uniform",
)
PROGRESSIVE = "progressive"
_SHORT_HORIZON = 100
_MOST_PRODUCTS, _MOST_WEIGHTS = 500_000, 10  # of a default learner, for each round


@dataclass(frozen=True)
class Lineup:
    policies: list[Policy]
    methods: list[str]
    checks: list[Check]
    skipped: Collection[tuple[str, str]] = ()  # policy and method
    named: bool = True  # whether the user named the methods
    baseline: Frozen | None = None  # one of the policies, or None for the logging policy

    @property
    def learners(self) -> list[Learner]:
        return [policy for policy in self.policies if isinstance(policy, Learner)]

    @property
    def frozen(self) -> list[Frozen]:
        return [policy for policy in self.policies if isinstance(policy, Frozen)]

    @property
    def files(self) -> list[Path]:
        """That the policies are read from."""
        return [Path(file).expanduser().resolve() for each in self.frozen for file in each.files]

    def identity(self, log: Log, settings: Settings) -> str:
        """The settings, the software, the rows, and whatever else frozen policies read."""
        read = hashlib.sha256()
        for file in filter(Path.is_file, self.files):
            read.update(file.read_bytes())
        columns = [name for each in self.frozen for name in each.columns]
        columns += [*settings.segments, *source_columns(log.encoding)]
        for batch in log.batches(columns) if columns else ():
            assert batch.table is not None
            read.update(batch.table.hash_rows().to_numpy().tobytes())
        return repr(
            (
                settings.recorded,
                log.settings,
                [each.name for each in self.policies],
                versions(),
                log.summary.fingerprint,
                read.hexdigest(),
            )
        )


def line_up(log: Log, given: Any, settings: Settings) -> tuple[Log, Lineup]:
    """The rows that every policy is scored on, and what runs on them."""
    log = usable_part(log)
    named = [method.strip().lower() for method in settings.methods or ()]
    for method in named:
        if method not in METHODS:
            raise InputError(unknown("method", method, METHODS))
    refuse_unsuited(log, named, settings)
    if settings.horizon and set(named) == {PROGRESSIVE}:
        raise InputError(
            "`horizon` is for learners that start from nothing, and the method 'progressive' "
            "trains them first. Leave it out, or add the method 'replay'."
        )
    trains = (
        PROGRESSIVE in named if named else not settings.horizon and log.propensity_kind != "none"
    )
    policies, left_out = startable(log, given, settings.horizon, trains)
    baseline = baseline_of(settings, policies)
    if baseline and baseline not in policies:
        policies.append(baseline)
    methods = list(dict.fromkeys(named or _default_methods(log, policies, trains)))
    skipped = set() if named else _needless(policies, trains)
    lineup = Lineup(policies, methods, left_out, skipped, bool(named), baseline)
    if named:
        _refuse_mismatches(lineup)
    return log, lineup


def scoring_for(log: Log, settings: Settings, runner: Runner, baseline: Frozen | None) -> Scoring:
    guardrails = guardrails_for(settings.guardrails, log.problem.outcomes)
    return Scoring(log, settings, runner, guardrails=guardrails, baseline=baseline)


def startable(
    log: Log, given: Any, horizon: int | None, trains: bool = False
) -> tuple[list[Policy], list[Check]]:
    """A default policy that cannot take this log is left out. One that was named is an error."""
    policies, checks = [], []
    defaults = DEFAULT_TRAINERS * trains + DEFAULT_POLICIES
    for policy in as_policies(defaults if given is None else given):
        if policy.name == LOGGING_POLICY:
            raise InputError(f"The name '{LOGGING_POLICY}' is the log's own. Choose another.")
        try:
            if isinstance(policy, Learner):
                state = policy.start(log.problem, horizon or max(forecast(log).horizon, 1))
                if given is None and isinstance(policy, CompiledLearner) and policy.sees_context:
                    _refuse_slow(policy.name, *policy.weights_in(state, log.problem), len(log))
            policies.append(policy)
        except InputError as error:
            if given is not None:
                raise
            checks.append(Check("policy left out", "warn", str(error), "estimate", policy.name))
    learners = (each for each in policies if isinstance(each, Learner))
    narrowed = [each.name for each in learners if each.components_of(log.problem)]
    if narrowed and (components := log.problem.components):
        message = (
            f"The context has {len(log.problem.context_names):,} encoded columns. "
            f"{listing(narrowed)} learn from its first {len(components)} principal components, "
            f"which hold {components.share:.0%} of its variance. Set `components` in the log's "
            "settings for more."
        )
        checks.append(Check("wide context", "warn", message, "estimate", value=components.share))
    return policies, checks


def _refuse_slow(name: str, blocks: int, logits: int, dimension: int, rows: int) -> None:
    """A round updates one block's covariance, and a run inverts each about a hundred times."""
    weights, rounds = logits * dimension, max(rows, 10_000)
    in_all = blocks * weights
    products = (logits + 100 * in_all / rounds) * weights**2
    if products > _MOST_PRODUCTS or in_all > _MOST_WEIGHTS * rounds:
        raise InputError(
            f"Policy '{name}' would be slow, with {in_all:,} weights to learn from {rows:,} "
            "rows. Name it among the policies to run it all the same."
        )


def _default_methods(log: Log, policies: Sequence[Policy], trains: bool) -> list[str]:
    learns = any(isinstance(each, Learner) for each in policies)
    progressive = (learns and trains) or any(isinstance(each, Trainer) for each in policies)
    if log.layout:
        return [PROGRESSIVE] * progressive + [each.name for each in possible_methods(log)]
    exact = forecast(log).horizon
    own = any(isinstance(p, Frozen) and not isinstance(p, Trainer | Uniform) for p in policies)
    modelled = log.propensity_kind == "estimate" or (own and bool(log.problem.context_names))
    starved = exact < _SHORT_HORIZON and forecast_for("dr-ns", log).horizon > 4 * exact
    chosen = {
        PROGRESSIVE: progressive,
        "replay": True,
        "sndr": modelled and log.propensity_kind != "none",
    }
    return [
        name for name, used in (chosen | {"dr-ns": starved, "simulation": True}).items() if used
    ]


def _needless(policies: Sequence[Policy], trains: bool) -> set[tuple[str, str]]:
    """By default a trainer has one score, as it has no start from nothing."""
    trainers = (each.name for each in policies if isinstance(each, Trainer))
    needless = {(name, method) for name in trainers for method in METHODS if method != PROGRESSIVE}
    cold = (each.name for each in policies if isinstance(each, Learner) and not trains)
    return needless | {(name, PROGRESSIVE) for name in cold}


def _refuse_mismatches(lineup: Lineup) -> None:
    for_frozen = [
        method
        for method in lineup.methods
        if not (METHODS[method].run or BLOCKS in METHODS[method].needs)
    ]
    if lineup.learners and for_frozen and (for_frozen == lineup.methods or not lineup.frozen):
        name = lineup.learners[0].name
        raise InputError(
            f"Policy '{name}' learns, and {listing(for_frozen)} can score only policies that do "
            f"not. Use the method 'progressive' or 'replay', or freeze it as "
            f"'trained:policy={name}'."
        )
