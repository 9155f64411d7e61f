"""Each policy against the baseline in parts: within segments, and outcome by outcome."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import chdtrc

from replay.errors import listing
from replay.inference.breakdown import PERIOD
from replay.inference.comparison import ALPHA, Comparison, standard_error
from replay.inference.estimate import Estimate

# A small level has few clicks, and its tails are only approximate: at 5%, 92% of logs were covered.
_JOINT_ALPHA = 0.025
_BOUNDED = dict.fromkeys(("value", "low", "high"), pl.Float64)


def segment_table(
    comparison: Comparison, policies: Sequence[Estimate], baseline: Estimate
) -> pl.DataFrame:
    """The lift in each level. One policy's intervals hold together at 95%."""
    levels = [key for key in baseline.levels if key[0] != PERIOD]
    rows = [
        (
            *key,
            each.policy,
            *comparison.difference(
                each.levels[key], baseline.levels[key], _JOINT_ALPHA / len(levels)
            ),
        )
        for key in levels
        for each in policies
        if key in each.levels
    ]
    return pl.DataFrame(
        rows, dict.fromkeys(("column", "level", "policy"), pl.String) | _BOUNDED, orient="row"
    )


def segment_findings(
    comparison: Comparison, table: pl.DataFrame, policy: Estimate, baseline: Estimate
) -> list[str]:
    """Whether its lift differs among levels, by Cochran's Q, and where it does harm."""
    if (own := table.filter(policy=policy.policy)).is_empty():
        return []
    columns, differing = own["column"].unique(maintain_order=True), []
    for column in columns:
        keys = own.filter(column=column).select("column", "level").rows()
        lifts = [comparison.difference(policy.levels[key], baseline.levels[key]) for key in keys]
        value = np.array([each.value for each in lifts])
        precision = 1 / (np.array([standard_error(each) for each in lifts]) ** 2 + 1e-150)
        statistic = precision @ (value - np.average(value, weights=precision)) ** 2
        if len(keys) > 1 and chdtrc(len(keys) - 1, statistic) < ALPHA / len(columns):
            differing.append(column)
    lift = f"lift of '{policy.policy}'"
    findings = [
        f"The {lift} differs by {listing(differing)}."
        if differing
        else f"The log does not show that the {lift} varies by {listing(columns)}."
    ]
    if harmed := own.filter(pl.col("high") < 0).select("column", "level").rows():
        where = listing((f"{column}: {level}" for column, level in harmed), 5)
        findings.append(f"'{policy.policy}' does harm, earning less than the baseline, in {where}.")
    return findings


def rate_table(
    comparison: Comparison, policies: Sequence[Estimate], baseline: Estimate
) -> pl.DataFrame:
    """Each outcome's rate, and its change as a share of the baseline's."""
    rows = [
        (each.policy, outcome, *rate.interval, *(change or (None,) * 3))
        for each in (*policies, baseline)
        for outcome, rate in each.rates.items()
        if rate.interval and outcome in baseline.rates
        for change in [
            each is not baseline and comparison.relative_lift(rate, baseline.rates[outcome])
        ]
    ]
    changes = dict.fromkeys(("change", "change_low", "change_high"), pl.Float64)
    schema = {"policy": pl.String, "outcome": pl.String} | _BOUNDED | changes
    return pl.DataFrame(rows, schema, orient="row")
