"""How far a fit can be trusted, in figures, tables and checks."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from replay.checks import Check
from replay.diagnostics.heldout import FOLDS, HeldOut, calibration, held_out
from replay.diagnostics.structure import strongest_product
from replay.errors import listing
from replay.log.batch import Batch
from replay.log.context import MOST_LEVELS
from replay.log.encoding import ColumnCode
from replay.log.log import Log
from replay.log.problem import Problem
from replay.log.splitting import by_group, fold_of
from replay.model.constants import kappa_at, tight_curvature
from replay.model.fitted import FittedLogit
from replay.runtime.tasks import generator

SAMPLE_ROWS = 100_000
ALPHA = 0.02  # for each of the calibration and structure checks
FEW_ROWS = 10
_SAMPLE_CELLS = 1 << 24
_MATERIAL = 0.1  # a miscalibration smaller than this share of the rate is let pass
_MUCH_POOLED = 0.2

Figures = dict[str, float | int | str | None]


@dataclass(frozen=True, eq=False)
class Diagnosis:
    figures: Figures
    tables: dict[str, pl.DataFrame]
    checks: list[Check]


def diagnose(log: Log, truth: FittedLogit, seed: int = 0) -> Diagnosis:
    """Held-out figures come from refits to a sample of at most SAMPLE_ROWS rows.

    It goes into reports, so the levels of a column with many are numbered, not named.
    """
    problem = truth.problem
    most = min(SAMPLE_ROWS, _SAMPLE_CELLS // problem.features.dimension)
    sample = log.sample(most, generator(seed, "diagnosis"))
    figures: Figures = {
        "features": "shared" if problem.features.shared else "per arm",
        "shrinkage": "learned" if truth.shrinkage.learns else "none",
        "rows": truth.rows,
    }
    hide, table = truth.encoding.without_level_names, truth.coefficients
    names = pl.col("feature").replace({name: hide(name) for name in table["feature"].unique()})
    tables, checks = {"coefficients": table.with_columns(names)}, _limits(log, truth)
    if np.ptp(fold_of(sample.unit, FOLDS)):
        held = held_out(truth, sample)
        losses, loss_check = _log_loss(held)
        rates = calibration(problem, held)
        figures |= losses
        tables["calibration"] = rates.drop("surprise")
        checks = [loss_check, _calibration(rates), *_structure(problem, held), *checks]
    checks = [replace(check, message=hide(check.message)) for check in checks]
    return Diagnosis(figures | _constants(truth, sample), tables, checks)


def _check(
    name: str, status: Literal["pass", "warn"], message: str, value: float | None = None
) -> Check:
    return Check(name, status, message, about="model", value=value)


def _log_loss(held: HeldOut) -> tuple[Figures, Check]:
    share = held.batch.weight / held.batch.weight.sum()
    ours, base = held.losses(held.predicted), held.losses(held.base)
    gain = float(share @ (base - ours))
    errors = share * (base - ours - gain)
    errors = by_group(held.batch.unit, errors) if held.batch.has_users else errors
    margin = 2.6 * float(np.linalg.norm(errors)) + 1e-9
    figures: Figures = {
        "held-out rows": len(share),
        "held-out log loss": float(share @ ours),
        "base-rate log loss": float(share @ base),
    }
    verdict = "better" if gain > margin else "worse" if gain < -margin else "no measurably better"
    message = (
        f"On held-out rows the model predicts {verdict} than the outcomes' base rates: log loss "
        f"{share @ ours:.5g} against {share @ base:.5g}."
    )
    return figures, _check(
        "held-out log loss", "warn" if verdict == "worse" else "pass", message, gain
    )


def _calibration(rates: pl.DataFrame) -> Check:
    predicted = pl.col("predicted")
    material = (pl.col("observed") - predicted).abs() > _MATERIAL * predicted * (1 - predicted)
    off = rates.filter(material, pl.col("surprise") < ALPHA / len(rates)).sort("surprise")
    if off.is_empty():
        message = "Held-out outcomes match their predicted rates, at every size and for each arm."
        return _check("calibration", "pass", message)
    worst = off.row(0, named=True)
    where = f"arm '{worst['group']}'" if worst["by"] == "arm" else f"{worst['rows']:,} similar rows"
    message = (
        f"The model fits poorly in places: for {where} it predicts '{worst['outcome']}' at a rate "
        f"of {worst['predicted']:.3g}, and held-out rows show {worst['observed']:.3g}."
    )
    return _check("calibration", "warn", message)


def _structure(problem: Problem, held: HeldOut) -> list[Check]:
    missed = strongest_product(problem, held)
    if missed is None:
        return []
    if missed.surprise >= ALPHA:
        message = "No square or product of context columns explains the model's held-out errors."
        return [_check("missed structure", "pass", message, missed.surprise)]
    term = f"'{missed.first}' and '{missed.second}' together"
    if missed.first == missed.second:
        term = f"'{missed.first}' along a curve"
    message = (
        f"The model misses structure: '{missed.outcome}' depends on {term}. Add a context column "
        "that captures it, or rely on the model-free scores."
    )
    return [_check("missed structure", "warn", message, missed.surprise)]


def _limits(log: Log, truth: FittedLogit) -> list[Check]:
    problem, found = truth.problem, {}
    if log.propensity_kind == "none":
        found["model alone"] = (
            "No propensities are given, so every number rests on the model alone. If the logging "
            "policy used anything that is not in the context, arms' effects are confounded with it."
        )
    rare = np.flatnonzero(log.summary.outcome_counts < FEW_ROWS)
    if len(rare):
        found["rare outcomes"] = (
            f"Outcome {listing(problem.outcomes[k] for k in rare)} is in fewer than {FEW_ROWS} "
            "rows, so the model knows little more than that it is rare."
        )
    if truth.revenue_error.max() > 1e-9 * np.abs(problem.revenue).max():
        found["varying reward"] = (
            "The reward varies within an outcome. The simulator pays each arm its mean, so it "
            "misses rows that differ only in the size of the reward."
        )
    if components := truth.design.components:
        found["model size"] = (
            f"The context is wide, so the model takes its first {len(components)} principal "
            f"components, which hold {components.share:.0%} of its variance. Arms have their own "
            f"weights on {truth.design.own - 1} of them, and share the rest."
        )
    elif not problem.features.shared and truth.design.own < problem.features.dimension:
        found["model size"] = (
            f"To fit in memory, arms have their own weights on {truth.design.own} of the "
            f"{problem.features.dimension} features, those that vary most, and share the rest."
        )
    pooled = [each for each in truth.encoding.context if _pooled_share(each) > _MUCH_POOLED]
    if pooled:
        found["pooled levels"] = (
            f"In {listing(code.column for code in pooled)}, many rows have a rarer level, and the "
            "model takes those as one. Raise `levels` in the log's settings to tell them apart."
        )
    if not truth.shrinkage.learns:
        found["no shrinkage"] = "Arms were not shrunk, so a simulated learner gains from noise."
        if names := _undetermined(truth):
            found["undetermined weights"] = (
                f"The log does not determine some weights of {listing(names, 5)}: columns are "
                "collinear, or separate an outcome. A wide prior keeps them finite."
            )
    return [_check(name, "warn", message) for name, message in found.items()]


def _pooled_share(code: ColumnCode) -> float:
    """The share of rows at no listed level. When those are the baseline, they have no feature."""
    kinds = [each.kind for each in code.features]
    if "other" in kinds:
        return code.features[kinds.index("other")].centre
    every_level = code.kind == "category" and kinds.count("level") == len(code.levels)
    # With no feature for missing values either, the baseline may be those instead.
    sure = "missing" in kinds or len(code.levels) >= MOST_LEVELS - 1
    return 1 - sum(each.centre for each in code.features) if every_level and sure else 0.0


def _undetermined(truth: FittedLogit) -> list[str]:
    """Features whose weights, on the encoded columns, have a standard error above 10."""
    design, forms = truth.design, np.eye(truth.design.width)
    _, variance = truth.posterior.moments_of(forms, forms[:, : design.own])
    names = design.names(truth.encoding)
    return [names[j] for j in np.flatnonzero(variance.max(axis=(0, 1)) > 100)]


def _constants(truth: FittedLogit, sample: Batch) -> Figures:
    """The papers' constants, for x as policies see it. Per arm, S is that of the largest block."""
    problem = truth.problem
    norm = float(np.linalg.norm(truth.theta, axis=(1, 2)).max())
    bound = tight_curvature(len(problem.outcomes) - 1, norm * problem.feature_norm)
    slots = sample.slots(len(problem.arms))
    rows = sample.take(slice(min(1000, 1 + 200_000 // slots)))
    eligible = rows.offered(len(problem.arms)) >= 0
    best = np.where(eligible, truth.expected_revenue(rows), -np.inf).argmax(axis=1)

    def kappas(probabilities: np.ndarray) -> np.ndarray:
        logs = np.log(probabilities.clip(1e-300))
        return kappa_at(logs[:, 1:] - logs[:, :1])

    at_best = kappas(truth.probabilities(rows)[np.arange(len(rows)), best])
    constants = {
        "S": norm,
        "kappa": bound.kappa,
        "kappa on logged rows": kappas(truth.logged_probabilities(rows)).max(),
        "kappa*": 1 / max(np.mean(1 / at_best), 1e-308),
        "L": bound.largest,
    }
    return {name: float(value) if value < 1e300 else None for name, value in constants.items()}
