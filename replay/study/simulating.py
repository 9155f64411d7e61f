"""`replay.simulate`: policies online, in a stated instance or in a fit."""

from typing import Any

from replay.errors import InputError
from replay.inference.estimate import Estimate
from replay.policies.contract import Frozen
from replay.policies.preparing import ready_and_refused
from replay.policies.specs import Policy, as_policies
from replay.results.assembly import estimate_tables, policy_facts, score_table, versions
from replay.results.record import Record, Verdict
from replay.results.result import Result
from replay.runtime.tasks import Runner
from replay.simulation.environment import Environment
from replay.simulation.instance import Instance
from replay.simulation.logs import prepared_in
from replay.simulation.rollouts import simulate_policies, unanswered
from replay.simulation.truth import GroundTruth
from replay.study.settings import Settings


def simulate(
    environment: Instance | Environment | GroundTruth,
    policies: Any,
    horizon: int = 1000,
    runs: int = 20,
    seed: int = 0,
    *,
    batch_size: int = 1,
    delay: int = 0,
    workers: int | None = None,
    progress: bool = False,
) -> Result:
    """Each policy's revenue per round and its regret over `horizon` rounds, from `runs` runs.

    A learner hears of outcomes `delay` rounds late, and `batch_size` at a time.

    Args:
        environment: An `Instance`, or a model from `fit`.
        policies: Specs, or your own objects. The other arguments are as in `evaluate`.
    """
    if not isinstance(environment, Instance | Environment | GroundTruth):
        raise InputError(
            "The first argument must be a replay.Instance, or a model from replay.fit, not a "
            f"{type(environment).__name__}. The policies come second."
        )
    settings = Settings.among(locals())
    source = environment.environment if isinstance(environment, Instance) else environment
    chosen = as_policies(policies)
    ready, refused = ready_and_refused(chosen, lambda each: _prepared(source, each, settings.seed))
    estimates = simulate_policies(
        source,
        list(ready.values()),
        horizon=settings.horizon or horizon,
        runs=settings.runs or runs,
        seed=settings.seed,
        runner=Runner(workers, progress),
        schedule=settings.schedule,
    )
    estimates += [unanswered(name, reason) for name, reason in refused.items()]
    names = [policy.name for policy in chosen]
    estimates.sort(key=lambda each: names.index(each.policy))
    record = Record(
        title="Simulation",
        winner=None,
        verdict=_verdict(estimates),
        policies=[policy_facts(policy) for policy in chosen],
        study={"policies": names} | settings.model_dump(include=settings.model_fields_set),
        versions=versions(),
    )
    tables = estimate_tables(source.problem, estimates)
    return Result(record, score_table(estimates, estimates), tables)


def _prepared(source: Environment | GroundTruth, policy: Frozen, seed: int) -> Policy:
    if isinstance(source, Environment):
        return prepared_in(source, policy, seed)
    if source.log is None:
        return prepared_in(source.environment, policy, seed)
    return policy.prepared(source.log, seed)


def _verdict(estimates: list[Estimate]) -> Verdict:
    scored = [(each.interval, each) for each in estimates if each.interval]
    if not scored:
        return Verdict(kind="model-only", text="None of these policies can be simulated.")
    (value, low, high), best = max(scored, key=lambda pair: pair[0].value)
    text = (
        f"In simulation '{best.policy}' earned most over {best.horizon:,} rounds: {value:.4g} a "
        f"round (95% interval {low:.4g} to {high:.4g}). This rests on the model alone, so no "
        "winner is named."
    )
    return Verdict(kind="model-only", text=text)
