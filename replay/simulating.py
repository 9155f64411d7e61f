"""`replay.simulate`: policies online, in a stated instance or in a fit."""

from typing import Any

from replay.assembly import estimate_tables, policy_facts, score_table, versions
from replay.errors import InputError
from replay.evaluators.estimate import Estimate
from replay.evaluators.recording import generated_log
from replay.evaluators.simulation import simulate_policies
from replay.model.instance import Instance
from replay.model.world import World
from replay.policies.contract import Frozen
from replay.policies.learner import Schedule
from replay.policies.specs import as_policies
from replay.record import Record, Verdict
from replay.result import Result
from replay.tasks import Runner


def simulate(
    environment: Instance | World,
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
    """
    if batch_size < 1 or delay < 0:
        raise InputError("batch_size must be at least 1, and delay at least 0.")
    source = environment.world if isinstance(environment, Instance) else environment
    chosen = as_policies(policies)
    log = generated_log(source, 1000, seed)
    chosen = [each.prepared(log, seed) if isinstance(each, Frozen) else each for each in chosen]
    estimates = simulate_policies(
        source,
        chosen,
        horizon=horizon,
        runs=runs,
        seed=seed,
        runner=Runner(workers, progress),
        schedule=Schedule(batch_size, delay),
    )
    settings = {"horizon": horizon, "runs": runs, "seed": seed}
    settings |= {"batch_size": batch_size, "delay": delay}
    record = Record(
        title="Simulation",
        winner=None,
        verdict=_verdict(estimates),
        policies=[policy_facts(policy) for policy in chosen],
        study={"policies": [policy.name for policy in chosen]} | settings,
        versions=versions(),
    )
    tables = estimate_tables(source.problem, estimates)
    return Result(record, score_table(estimates, estimates), tables)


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
