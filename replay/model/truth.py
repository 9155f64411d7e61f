"""A fitted model: its best guess, its doubt, and its file."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from replay.archive import Schema
from replay.arrays import Floats
from replay.errors import InputError, listing
from replay.log.batch import pieces
from replay.log.encoding import Encoding
from replay.log.log import Log
from replay.log.problem import Problem
from replay.model.coefficients import coefficient_table
from replay.model.design import Design
from replay.model.population import Population
from replay.model.posterior import Evidence, Posterior
from replay.model.shrinkage import Shrinkage, Spread
from replay.model.stored import COEFFICIENTS, MODEL_FILE, MODEL_KEYS
from replay.model.world import OutcomeModel, World
from replay.model.worlds import Worlds, fitted_world
from replay.tasks import generator

if TYPE_CHECKING:
    from replay.model.diagnostics import Diagnosis

POOL_ROWS = 131_072
_POOL_CELLS = 1 << 24
_SHRINKAGES = 8  # over which standard errors are averaged


@dataclass(frozen=True, eq=False, repr=False)
class GroundTruth(OutcomeModel):
    """What `replay.fit` returns. docs/ground-truth.md describes it."""

    problem: Problem
    encoding: Encoding
    design: Design
    evidence: Evidence
    shrinkage: Shrinkage
    rows: int
    passes: int  # over all rows
    revenue_error: Floats
    summarised: Population | None = None  # a loaded model has this in place of its log
    log: Log | None = None

    def __repr__(self) -> str:
        arms, outcomes = len(self.problem.arms), listing(self.problem.outcomes)
        return f"<GroundTruth of {self.rows:,} rows: {arms:,} arms, outcomes {outcomes}>"

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior.of(self.evidence, self.shrinkage.prior)

    @cached_property
    def spread(self) -> Spread:
        return self.shrinkage.spread(self.posterior)

    @cached_property
    def weights(self) -> Floats:
        return self.design.arm_weights(self.posterior.mode)

    @cached_property
    def theta(self) -> Floats:
        """Blocks by K by d, on the x that policies see. A shared theta omits arms' own effects."""
        features = self.problem.features
        scale = np.where(features.z_column > 0, features.context_scale, 1.0)
        if not features.shared:
            return self.weights / scale
        return self.posterior.mode.common[None, :, -features.dimension :] / scale

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        """Arm, outcome, feature, coefficient and stderr: log odds per unit of the user's column."""
        others = self._plausible_posteriors()
        return coefficient_table(self.problem, self.encoding, self.design, self.posterior, others)

    def _plausible_posteriors(self) -> Iterator[Posterior]:
        levels = np.tile((np.arange(_SHRINKAGES) + 0.5) / _SHRINKAGES, (len(self.spread.total), 1))
        for level in generator(0, "standard errors").permuted(levels, axis=1).T:
            yield Posterior.of(self.evidence, self.shrinkage.at_quantile(self.spread, level).prior)

    def predict(self, source: Any) -> pl.DataFrame:
        """For a table or a file: row (from 0), arm, revenue, and p_<outcome> for each outcome.

        Rows with the action column are predicted for that arm, and others for each eligible arm.
        """
        problem, parts = self.problem, []
        for batch in pieces(problem, self.encoding.encode(source)):
            row, arm = batch.row, batch.arm
            if arm[0] >= 0:
                chances = self.logged_probabilities(batch)
            else:
                offered = batch.offered(len(problem.arms))
                place = np.nonzero(offered >= 0)
                row, arm, chances = row[place[0]], offered[place], self.probabilities(batch)[place]
            columns = {"row": row, "arm": arm, "revenue": chances @ problem.revenue}
            columns |= {f"p_{name}": chances[:, k] for k, name in enumerate(problem.outcomes)}
            parts.append(pl.DataFrame(columns))
        table = pl.concat(parts)
        return table.with_columns(arm=pl.Series(problem.arms).gather(table["arm"]))

    def diagnose(self, seed: int = 0) -> "Diagnosis":
        """Held-out log loss, calibration, missed structure and the papers' constants."""
        from replay.model.diagnostics import diagnose  # it refits, and so imports this module

        if self.log is None:
            raise InputError(
                "A loaded model has no rows to be checked on. Fit it to its log again."
            )
        return diagnose(self.log, self, seed)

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
    def world(self) -> World:
        """The best guess taken as true, with generated contexts."""
        return fitted_world(
            self.problem, self.weights, partial(self.population.draw, self.encoding)
        )

    def worlds(self, seed: int, columns: Sequence[str] = ()) -> Worlds:
        """What a simulation draws from. Its rows carry these `columns` of the log's source."""
        rng = generator(seed, "contexts")
        if self.log is not None:
            pool = self.log.sample(self._pool_rows, rng, columns)
        elif missing := set(columns) - set(self.encoding.context_columns):
            raise InputError(
                f"A policy reads {listing(sorted(missing))} from the log, which a loaded model "
                "does not have. Simulate on a fit to the log itself."
            )
        else:
            pool = self.population.draw(self.encoding, self._pool_rows, rng)
        fit = self.design, self.evidence, self.shrinkage, self.spread, self.posterior.mode
        return Worlds(self.problem, *fit, self.revenue_error, pool)

    @property
    def _pool_rows(self) -> int:
        return min(POOL_ROWS, _POOL_CELLS // (len(self.problem.context_names) + 1))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a zip of JSON, NumPy arrays and the coefficients. Only a model is replaced."""
        self.coefficients.write_parquet(table := io.BytesIO())
        stored = replace(self, summarised=self.population, log=None)
        MODEL_FILE.write(path, stored, _SCHEMA, {COEFFICIENTS: table.getvalue()})

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "GroundTruth":
        return MODEL_FILE.read(path, _SCHEMA)


_SCHEMA = Schema(GroundTruth, MODEL_KEYS)
