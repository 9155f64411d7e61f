"""A fitted multinomial logit: its posterior, its coefficients and its predictions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from replay.arrays import Floats
from replay.errors import listing
from replay.log.batch import pieces
from replay.log.encoding import Encoding
from replay.log.prices import expected_pay
from replay.log.problem import Problem
from replay.model.coefficients import coefficient_table
from replay.model.design import Design
from replay.model.logit import OutcomeModel
from replay.model.posterior import Posterior, Quadratic
from replay.model.shrinkage import Shrinkage, VarianceFit
from replay.runtime.tasks import generator

_SHRINKAGES = 8  # over which standard errors are averaged


@dataclass(frozen=True, eq=False, repr=False)
class FittedLogit(OutcomeModel):
    problem: Problem
    encoding: Encoding
    design: Design
    quadratic: Quadratic
    shrinkage: Shrinkage
    rows: int
    passes: int  # over all rows
    revenue_error: Floats

    def __repr__(self) -> str:
        arms, outcomes = len(self.problem.arms), listing(self.problem.outcomes)
        return f"<{type(self).__name__} of {self.rows:,} rows: {arms:,} arms, outcomes {outcomes}>"

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior.of(self.quadratic, self.shrinkage.prior)

    @cached_property
    def variance_fit(self) -> VarianceFit:
        return self.shrinkage.variance_fit(self.posterior)

    @cached_property
    def weights(self) -> Floats:
        return self.design.arm_weights(self.posterior.mode)

    @property
    def candidate_weights(self) -> Floats:
        return self.design.candidate_weights(self.posterior.mode)

    @cached_property
    def theta(self) -> Floats:
        """Blocks by K by d, on the x that policies see. A shared theta omits arms' own effects."""
        features = self.problem.features
        scale = np.where(features.z_column > 0, features.context_scale, 1.0)
        if not features.shared:
            return self.weights / scale
        end = len(self.design.z_column)
        return self.posterior.mode.common[None, :, end - features.dimension : end] / scale

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        """Arm, outcome, feature, coefficient and stderr: log odds per unit of the user's column."""
        others = self._plausible_posteriors()
        return coefficient_table(self.problem, self.encoding, self.design, self.posterior, others)

    def _plausible_posteriors(self) -> Iterator[Posterior]:
        levels = np.tile(
            (np.arange(_SHRINKAGES) + 0.5) / _SHRINKAGES, (len(self.variance_fit.total), 1)
        )
        for level in generator(0, "standard errors").permuted(levels, axis=1).T:
            yield Posterior.of(
                self.quadratic, self.shrinkage.at_quantile(self.variance_fit, level).prior
            )

    def predict(self, source: Any) -> pl.DataFrame:
        """For a table or a file: row (from 0), arm, revenue, and p_<outcome> for each outcome.

        Rows with the action column are predicted for that arm, and others for each eligible arm.
        """
        problem, parts = self.problem, []
        for batch in pieces(problem, self.encoding.encode(source)):
            asked = batch.offering(batch.arm) if batch.arm[0] >= 0 else batch
            offered, chances = asked.offered(len(problem.arms)), self.probabilities(asked)
            place = np.nonzero(offered >= 0)
            revenue, chances = expected_pay(problem, asked, chances)[place], chances[place]
            columns = {"row": asked.row[place[0]], "arm": offered[place], "revenue": revenue}
            columns |= {f"p_{name}": chances[:, k] for k, name in enumerate(problem.outcomes)}
            parts.append(pl.DataFrame(columns))
        table = pl.concat(parts)
        return table.with_columns(arm=pl.Series(problem.arms).gather(table["arm"]))
