"""What a published policy assumes about its problem, in the papers' symbols.

The papers take |x| <= 1. Dividing x by its largest norm X and multiplying theta by it leaves the
model as it is, so their formulas are used with S X for S, and their ridges are multiplied by X^2.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from replay.arrays import Floats
from replay.errors import InputError
from replay.log.problem import Problem
from replay.model.constants import MOST_REACH, Curvature, paper_curvature, tight_curvature
from replay.policies.parts.settings import Constants

DEFAULT_NORM_BOUND = 6.0  # admits an intercept for a click rate of 0.25%
PRACTICAL_RIDGE = 1.0
LEAST_RIDGE = 1e-6  # stands in for none, as Newton's method needs a Hessian that it can invert

CurvatureSource = Literal["bound", "tight"]


@dataclass(frozen=True)
class Premises:
    problem: Problem
    horizon: int
    constants: Constants
    norm_bound: float | None
    delta: float
    binary: bool = False  # a logistic policy, with K = 1 whatever the problem's outcomes
    curvature_source: CurvatureSource = "bound"

    def __post_init__(self) -> None:
        if self.outcomes < 1:
            raise InputError("the log has a single outcome, so there is nothing to learn.")
        if self.curvature_source != "bound" and not self.paper:
            raise InputError("curvature sets kappa and L, which need constants=paper. Add that.")

    @property
    def paper(self) -> bool:
        return self.constants == "paper"

    @property
    def revenue(self) -> Floats:
        return np.array([0, 1] if self.binary else self.problem.revenue, np.float64)

    @property
    def revenue_norm(self) -> float:
        """R. The papers' outcome 0 earns nothing, and a constant does not change a choice."""
        return float(np.linalg.norm(self.revenue - self.revenue[0]))

    @property
    def outcomes(self) -> int:
        """K."""
        return 1 if self.binary else len(self.problem.revenue) - 1

    @property
    def d(self) -> int:
        return self.problem.features.dimension

    @property
    def ball_radius(self) -> float:
        """The bound on a block's |theta|. Practical constants have none unless it is given."""
        return self.norm_bound or (DEFAULT_NORM_BOUND if self.paper else np.inf)

    @property
    def reach(self) -> float:
        """S X."""
        return float(self.ball_radius * np.sqrt(self.ridge_unit))

    @property
    def ridge_unit(self) -> float:
        """X^2."""
        return float(self.problem.feature_norm) ** 2 or 1.0

    @property
    def block_delta(self) -> float:
        """Each block is a problem of its own, and they share the chance of failure."""
        return self.delta / self.problem.features.blocks

    @property
    def practical_ridge(self) -> float:
        """The precision of a prior under which an arm's logit is uncertain by about 1."""
        table = self.problem.features.arm_features
        return PRACTICAL_RIDGE * (float(np.vdot(table, table)) / len(table) or 1.0)

    @property
    def curvature(self) -> Curvature:
        if self.reach > MOST_REACH:
            raise InputError(
                f"norm_bound times the largest feature norm is {self.reach:,.0f}, and kappa "
                f"overflows past {MOST_REACH:.0f}. Lower norm_bound, or use constants=practical."
            )
        compute = (
            tight_curvature if self.binary or self.curvature_source == "tight" else paper_curvature
        )
        return compute(self.outcomes, self.reach)
