"""A published policy's problem and settings, in the papers' symbols."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from replay.arrays import Floats
from replay.errors import InputError
from replay.log.problem import Problem
from replay.model.constants import CurvatureBounds, paper_curvature, tight_curvature
from replay.policies.parts.assumptions import Assumptions, assumptions
from replay.policies.parts.settings import Constants

PRACTICAL_RIDGE = 0.5
LEAST_RIDGE = 1e-6  # stands in for none, as Newton's method needs a Hessian that it can invert

CurvatureSource = Literal["bound", "tight"]


@dataclass(frozen=True)
class Premises:
    problem: Problem
    horizon: int
    constants: Constants
    norm_bound: float | None
    delta: float
    exploration: float
    curvature_source: CurvatureSource = "bound"
    binary: bool = False  # a logistic policy, with K = 1 whatever the problem's outcomes

    def __post_init__(self) -> None:
        if self.outcomes < 1:
            raise InputError("the log has a single outcome, so there is nothing to learn.")
        if self.curvature_source != "bound" and not self.paper:
            raise InputError("curvature sets kappa and L, which need constants=paper. Add that.")

    @property
    def paper(self) -> bool:
        return self.constants == "paper"

    @cached_property
    def given(self) -> Assumptions:
        """S (as `logit_bound`), X and one block's delta, for the papers' constants."""
        return assumptions(self.problem, self.norm_bound, self.delta, self.exploration)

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
        return self.given.norm_bound if self.paper else self.norm_bound or np.inf

    @property
    def ridge_unit(self) -> float:
        """What a ridge of 1 becomes at the features' scale.

        The papers take |x| <= 1. Practical constants go by the mean square of the arms' features,
        which an outlying context cannot inflate.
        """
        if self.paper:
            return self.given.feature_norm**2
        table = self.problem.features.arm_features
        return float(np.vdot(table, table)) / len(table) or 1.0

    @property
    def curvature(self) -> CurvatureBounds:
        compute = tight_curvature if self.curvature_source == "tight" else paper_curvature
        return compute(self.outcomes, self.given.logit_bound)
