"""Runs policies on generated instances, and lays out their regret."""

from collections.abc import Iterable, Mapping

import polars as pl

from replay.arrays import Floats
from replay.experiments.reproduce.findings import mean_and_bounds
from replay.inference.estimate import Estimate
from replay.policies.specs import as_policies
from replay.report import charts
from replay.report.tables import Table, estimate_cell, table_of
from replay.runtime.tasks import Runner
from replay.simulation.environment import Environment
from replay.simulation.rollouts import simulate_policies


def one_run(
    environment: Environment, specs: Iterable[str], horizon: int, seed: int
) -> list[Estimate]:
    """Every policy meets the same contexts and the same random numbers."""
    policies = as_policies(list(specs))
    return simulate_policies(
        environment, policies, horizon=horizon, runs=1, seed=seed, runner=Runner(1)
    )


def regrets(
    experiment: str, environment: Environment, specs: Mapping[str, str], horizon: int, run: int
) -> pl.DataFrame:
    """The regret so far of each labelled spec, over one run."""
    estimates = one_run(environment, specs.values(), horizon, run)
    return pl.concat(
        estimate.curve.select(
            pl.lit(experiment).alias("experiment"),
            pl.lit(label).alias("label"),
            pl.lit(estimate.policy).alias("spec"),
            pl.lit(run).alias("run"),
            "round",
            "regret",
        )
        for label, estimate in zip(specs, estimates, strict=True)
        if estimate.curve is not None
    )


def finals(table: pl.DataFrame, experiment: str) -> dict[str, Floats]:
    """Each label's regret at the last round, run by run."""
    last = table.filter(experiment=experiment).filter(pl.col("round") == pl.col("round").max())
    groups = last.sort("run", maintain_order=True).group_by("label", maintain_order=True)
    return {label: rows["regret"].to_numpy() for (label,), rows in groups}


def final_tables(table: pl.DataFrame, titles: Mapping[str, str]) -> list[Table]:
    """One for each experiment, under its title."""
    tables = []
    for experiment, title in titles.items():
        rows = [
            {
                "Policy": label,
                "Mean regret, and 95% interval": estimate_cell(*mean_and_bounds(each)),
            }
            for label, each in finals(table, experiment).items()
        ]
        tables.append(
            table_of(rows, f"{title}: regret at the end" if title else "Regret at the end")
        )
    return tables


def regret_plot(table: pl.DataFrame, experiment: str, title: str = "") -> charts.CurvePlot:
    """Mean regret, in a band of one standard deviation over the runs."""
    mean, deviation = pl.col("regret").mean(), pl.col("regret").std()
    curves = (
        table.filter(experiment=experiment)
        .group_by("label", "round", maintain_order=True)
        .agg(value=mean, low=(mean - deviation).clip(0), high=mean + deviation)
    )
    return charts.curve_plot(curves, "Round", "Regret", by="label", title=title)
