"""`replay.fit`: a fitted logit as a simulator, with its diagnosis and its file."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike

import numpy as np
import polars as pl

from replay.checks import Check
from replay.diagnostics.fit import Diagnosis, diagnose
from replay.errors import InputError, listing
from replay.log.limits import MOST_CANDIDATES
from replay.log.log import Log, require_log
from replay.log.maturity import mature_part
from replay.model.fitted import FittedLogit
from replay.model.fitting import fit_logit
from replay.model.population import Population, drawn_part
from replay.model.stored import COEFFICIENTS, MODEL_FILE, MODEL_KEYS
from replay.runtime.archive import Schema
from replay.runtime.tasks import generator
from replay.simulation.environment import Environment
from replay.simulation.posterior import EnvironmentPosterior, fitted_environment

POOL_ROWS = 131_072
_POOL_CELLS = 1 << 24


@dataclass(frozen=True, eq=False, repr=False)
class GroundTruth(FittedLogit):
    """What `replay.fit` returns. docs/ground-truth.md describes it."""

    summarised: Population | None = None  # a loaded model has this in place of its log
    log: Log | None = None
    left_out: tuple[Check, ...] = ()  # says which rows of the given log that one lacks

    def diagnose(self, seed: int = 0) -> Diagnosis:
        """Held-out log loss, calibration, missed structure and the papers' constants."""
        if self.log is None:
            raise InputError(
                "A loaded model has no rows to be checked on. Fit it to its log again."
            )
        diagnosis = diagnose(self.log, self, seed)
        diagnosis.checks.extend(self.left_out)
        return diagnosis

    @cached_property
    def population(self) -> Population:
        if self.log is None:
            assert self.summarised is not None
            return self.summarised
        columns = [code.column for code in self.encoding.context] if self.log.encoding else []
        sample = self.log.sample(self._pool_rows, generator(0, "population"), columns)
        table = sample.table
        if table is None:  # the log was built from arrays
            table = pl.DataFrame(
                dict(zip(self.problem.context_names, sample.context.T, strict=True))
            )
        return Population.of(self.encoding, sample, table)

    @property
    def environment(self) -> Environment:
        """The best guess taken as true, with generated contexts."""
        draw = partial(self.population.draw, self.encoding)
        environment = fitted_environment(self.problem, self.design, self.posterior.mode, draw)
        return replace(environment, encoding=drawn_part(self.encoding))

    def environments(self, seed: int, columns: Sequence[str] = ()) -> EnvironmentPosterior:
        """What a simulation draws from. Its rows carry these `columns` of the log's source."""
        rng = generator(seed, "contexts")
        if self.log is not None:
            pool = self.log.sample(self._pool_rows, rng, columns)
        elif (
            missing := set(columns)
            - {code.column for code in drawn_part(self.encoding).context}
            - {*self.encoding.slot_columns}
        ):
            raise InputError(
                f"A policy reads {listing(sorted(missing))} from the log, which a loaded model "
                "does not have. Simulate on a fit to the log itself."
            )
        else:
            pool = self.population.draw(self.encoding, self._pool_rows, rng)
        fit = self.design, self.quadratic, self.shrinkage, self.variance_fit, self.posterior.mode
        return EnvironmentPosterior(self.problem, *fit, self.revenue_error, pool)

    @property
    def _pool_rows(self) -> int:
        listed = len(self.encoding.slot_columns) * min(len(self.problem.arms), MOST_CANDIDATES)
        return min(POOL_ROWS, _POOL_CELLS // (len(self.problem.context_names) + listed + 1))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a zip of JSON, NumPy arrays and the coefficients. Only a model is replaced."""
        self.coefficients.write_parquet(table := io.BytesIO())
        stored = replace(self, summarised=self.population, log=None)
        MODEL_FILE.write(path, MODEL_FILE.packed(stored, _SCHEMA, {COEFFICIENTS: table.getvalue()}))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "GroundTruth":
        """Open what `save` wrote. It needs no log."""
        return MODEL_FILE.read(path, _SCHEMA, _try_out)


def _try_out(truth: GroundTruth) -> None:
    """Raises if the stored parts do not fit together."""
    rows = truth.environment.contexts(2, generator(0))
    if not np.isfinite(truth.expected_revenue(rows)).all() or len(truth.weights) != len(
        truth.problem.arms
    ):
        raise ValueError


_SCHEMA = Schema(GroundTruth, MODEL_KEYS, {"evidence": "quadratic"})


def fit(log: Log, *, shrink: bool = True) -> GroundTruth:
    """The multinomial logit of the log's outcomes, as a simulator with a posterior.

    Arms are shrunk toward a common model by an amount learned from the log. `shrink=False` gives
    maximum likelihood instead, on which a simulated learner harvests noise. Rows that still wait
    for their outcomes are left out.
    """
    log, unfinished = mature_part(require_log(log))
    return replace(fit_every_row(log, shrink), left_out=tuple(unfinished))


def fit_every_row(log: Log, shrink: bool = True) -> GroundTruth:
    return GroundTruth(**vars(fit_logit(log, shrink)), log=log)
