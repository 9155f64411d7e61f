"""`replay.tune`: choose settings in the simulator, then score them on rows that it never saw."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import wraps
from itertools import product
from math import prod
from typing import Any

import polars as pl

from replay.checks import Check
from replay.compiled import Function
from replay.errors import InputError, Unanswerable, listing
from replay.estimators.replay.forecast import forecast
from replay.inference.estimate import Estimate
from replay.log.log import Log, require_log
from replay.log.splitting import Arc
from replay.log.usable import usable_part
from replay.policies.frozen.saved import Saved
from replay.policies.learner import Learner
from replay.policies.registry import family_of
from replay.policies.specs import Policy, as_policies, as_policy
from replay.policies.trained.policy import TrainedPolicy
from replay.results.result import Result
from replay.runtime.tasks import Runner, generator
from replay.simulation.rollouts import simulate_policies
from replay.simulation.truth import fit_every_row
from replay.study.baseline import baseline_of
from replay.study.evaluation import evaluate, run
from replay.study.lineup import scoring_for, startable
from replay.study.settings import Settings
from replay.study.training import handed_over

MOST_CANDIDATES = 200  # for one policy
RUNS = 20
# Where no values are given, the first of these keys that is free is tried at these multiples.
_MAIN_KEYS = "exploration", "epsilon", "gamma", "beta", "ridge"
_MULTIPLES = 0.03, 0.1, 0.3, 3, 10


@dataclass(frozen=True)
class _Search:
    untuned: Policy | None
    candidates: list[Policy]


def _with_arguments_of(model: Function) -> Callable[[Callable[..., Result]], Function]:
    return wraps(model, assigned=())  # type: ignore[return-value]


@_with_arguments_of(evaluate)
def tune(
    log: Log,
    policies: Any = None,
    methods: Sequence[str] | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
    **given: Any,
) -> Result:
    """Search on a fit to a random half of the log, and evaluate the choices on the other half.

    A spec may offer values, as in `linucb:exploration=0.1|1,ridge=1|10`; without any, its main
    setting is searched. A list among the policies is a search among its members. The result's
    table "search" holds every candidate's simulated value, which flatters the chosen one. The
    arguments are those of `evaluate`.
    """
    if require_log(log).layout:
        raise InputError("Tuning runs learners from nothing, which cannot be done on displays.")
    given |= {"methods": methods, "title": given.get("title") or f"Policies tuned on {log.source}"}
    settings = Settings.checked({key: value for key, value in given.items() if value is not None})
    runner = Runner(workers, progress, scheduler)
    log = usable_part(log)
    listed, left_out = _listed(policies, log)
    searches = [_search(each) for each in listed]
    tried = {p.name: p for each in searches if len(each.candidates) > 1 for p in each.candidates}
    if not tried:
        raise InputError(
            "There is nothing to tune. Name a policy that learns, or offer values as in "
            "'epsilon-greedy:epsilon=0.01|0.1'."
        )

    given_policies = [each.untuned for each in searches if each.untuned]
    baseline = baseline_of(settings, given_policies)
    _refuse_trained_on(log, [*given_policies, baseline])
    key = int(generator(settings.seed, "tuning").integers(2**63))
    seen, unseen = (log.where(Arc(key, start, 0.5)) for start in (0.0, 0.5))
    if not len(seen) or not len(unseen):
        raise InputError("The log has too few rows to search on some and score on the rest.")
    horizon = settings.horizon or forecast(unseen).simulated_horizon
    estimates = simulate_policies(
        fit_every_row(seen),
        list(tried.values()),
        horizon=horizon,
        runs=settings.runs or RUNS,
        seed=settings.seed,
        runner=runner,
        schedule=settings.schedule,
    )
    values = {each.policy: each.value or 0.0 for each in estimates}
    best = [max(each.candidates, key=lambda p: values.get(p.name, 0.0)) for each in searches]
    compared = {p.name: p for p in [*best, *(each.untuned for each in searches)] if p}

    result = run(
        unseen, compared.values(), settings.model_copy(update={"horizon": horizon}), runner
    )
    result.record.checks.extend(left_out)
    chosen = [policy.name for policy in best if policy.name in tried]
    result.record.verdict.findings.append(
        f"The search chose {listing(chosen)} from {len(tried)} candidates, on a model of "
        f"{len(seen):,} rows. Every score here comes from the other {len(unseen):,} rows."
    )
    tables = result.tables | {"search": _search_table(estimates, chosen)}
    policy = result.policy
    if policy and policy.name in compared:
        training = scoring_for(log, settings, runner, baseline).training
        with suppress(Unanswerable):  # a learner may take half of the rows, and not all
            policy = handed_over(compared[policy.name], training, log)
    return replace(result, tables=tables, policy=policy)


def _refuse_trained_on(log: Log, policies: Sequence[Policy | None]) -> None:
    """In a random half, a policy could no longer recognise its rows."""
    for policy in policies:
        if isinstance(policy, Saved | TrainedPolicy):
            try:
                policy.prepared(log, 0)
            except Unanswerable as reason:
                raise InputError(str(reason)) from None


def _listed(policies: Any, log: Log) -> tuple[Sequence[Any], list[Check]]:
    """What to search, and why any default is not among them."""
    if policies is None:
        defaults, checks = startable(log, None, 1)
        return [each.name for each in defaults], [each for each in checks if each.policy]
    return policies if isinstance(policies, list | tuple) else [policies], []


def _search(given: Any) -> _Search:
    if isinstance(given, list | tuple):
        candidates = as_policies(given)
        if not all(isinstance(each, Learner) for each in candidates):
            raise InputError("Only policies that learn can be searched among. List others singly.")
        return _Search(None, candidates)
    name, _, text = given.partition(":") if isinstance(given, str) else ("", "", "")
    if "|" not in text or family_of(name) == "frozen":
        untuned = as_policy(given)
        return _Search(untuned, [untuned, *(_about_the_default(untuned) if name else [])])

    offers = [
        [f"{key.strip()}={value.strip()}" for value in values.split("|")]
        for key, _, values in (item.partition("=") for item in text.split(","))
    ]
    if (count := prod(map(len, offers))) > MOST_CANDIDATES:
        raise InputError(
            f"'{given}' makes {count:,} candidates, and the limit is {MOST_CANDIDATES}. Offer "
            "fewer values."
        )
    specs = dict.fromkeys(f"{name}:{','.join(items)}" for items in product(*offers))
    fixed = ",".join(items[0] for items in offers if len(items) == 1)
    return _Search(as_policy(f"{name}:{fixed}" if fixed else name), as_policies(specs))


def _about_the_default(policy: Policy) -> list[Policy]:
    if not isinstance(policy, Learner):
        return []
    name, _, text = policy.name.partition(":")
    fixed = [item.strip() for item in text.split(",") if item.strip()]
    taken = {item.partition("=")[0].strip().lower() for item in fixed}
    key = next((key for key in _MAIN_KEYS if policy.settings.get(key) and key not in taken), None)
    candidates = []
    for multiple in _MULTIPLES if key else ():
        with suppress(InputError):  # out of the setting's range
            setting = f"{key}={policy.settings[str(key)] * multiple:.3g}"
            candidates.append(as_policy(f"{name}:{','.join([*fixed, setting])}"))
    return candidates


def _search_table(estimates: Sequence[Estimate], chosen: Sequence[str]) -> pl.DataFrame:
    rows = [(each.policy, *(each.interval or ()), each.policy in chosen) for each in estimates]
    return pl.DataFrame(rows, ["policy", "simulated", "low", "high", "chosen"], orient="row")
