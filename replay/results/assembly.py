"""Lays estimates out as a Result."""

from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl

import replay
from replay.inference.estimate import Estimate, Interval
from replay.log.log import Log
from replay.log.problem import Problem
from replay.policies.compiled_learner import CompiledLearner
from replay.policies.learner import Learner
from replay.policies.registry import family_of
from replay.policies.specs import Policy
from replay.policies.trainer import Trainer
from replay.results.record import SCORES, Bounded, LogFacts, OutcomeFacts, PolicyFacts

_CURVE = ("value", "low", "high", "regret", "regret_low", "regret_high")
_NOTHING = (None, None, None)


def score_table(estimates: Iterable[Estimate], headlines: Sequence[Estimate]) -> pl.DataFrame:
    def named(names: tuple[str, ...], interval: Interval | None) -> dict[str, Any]:
        return dict(zip(names, interval or _NOTHING, strict=True))

    rows = [
        {name: getattr(estimate, name, None) for name in SCORES}
        | named(("value", "low", "high"), estimate.interval)
        | named(("last_value", "last_low", "last_high"), estimate.last_fifth)
        | named(("regret", "regret_low", "regret_high"), estimate.regret)
        | {"headline": estimate in headlines}
        for estimate in estimates
    ]
    return pl.DataFrame(rows, schema=SCORES)


def estimate_tables(problem: Problem, estimates: Sequence[Estimate]) -> dict[str, pl.DataFrame]:
    parts: dict[str, list[pl.DataFrame]] = {"curves": [], "outcomes": [], "arms": []}
    costs = {}
    for estimate in estimates:
        owner = pl.lit(estimate.policy).alias("policy"), pl.lit(estimate.method).alias("method")
        if (curve := estimate.curve) is not None:
            columns = (
                (pl.col(name) if name in curve else pl.lit(None)).cast(pl.Float64).alias(name)
                for name in _CURVE
            )
            parts["curves"].append(curve.select(*owner, pl.col("round").cast(pl.Int64), *columns))
        for kind, labels, shares in (
            ("outcome", problem.outcomes, estimate.outcome_shares),
            ("arm", problem.arms, estimate.arm_shares),
        ):
            if shares is not None:
                frame = pl.DataFrame({kind: labels, "share": np.asarray(shares, np.float64)})
                parts[kind + "s"].append(frame.select(*owner, pl.all()))
        if estimate.seconds_per_round is not None:
            costs[estimate.policy] = estimate.seconds_per_round * 1e6
    tables = {name: pl.concat(frames) for name, frames in parts.items() if frames}
    if costs:
        columns_of_costs = {"policy": list(costs), "microseconds_per_round": list(costs.values())}
        tables["costs"] = pl.DataFrame(columns_of_costs)
    return tables


def policy_facts(policy: Policy) -> PolicyFacts:
    return PolicyFacts(
        name=policy.name,
        family=family_of(policy.name),
        learns=isinstance(policy, Learner | Trainer),
        sees_context=policy.sees_context,
        settings=policy.settings if isinstance(policy, CompiledLearner) else {},
    )


def log_facts(log: Log, logging: Estimate) -> LogFacts:
    problem, interval = log.problem, logging.interval
    assert interval is not None
    outcomes = zip(problem.outcomes, problem.revenue, log.summary.outcome_counts, strict=True)
    return LogFacts(
        source=log.source,
        fingerprint=log.summary.fingerprint,
        rows=len(log),
        arms=len(problem.arms),
        outcomes=[OutcomeFacts(label=o, revenue=r, rows=n) for o, r, n in outcomes],
        context=list(log.context_columns),
        propensity=log.propensity_kind,
        prices_vary=bool(problem.pricing),
        revenue=Bounded(**interval._asdict()),
    )


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "numba", "polars", "scipy")}
    return {"mnl-replay": replay.__version__} | libraries
