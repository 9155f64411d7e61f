"""The online Newton step of GLOC and OL2M, which gives every round the same curvature:

Z <- Z + curvature xx'
theta <- the Z-norm projection on the ball of theta - Z^-1 (logistic(x'theta) - label) x

The papers take a worst case for the curvature. Practical constants take its pooled value.
"""

from typing import NamedTuple

import numpy as np

from replay.arrays import Floats
from replay.compiled import inline_kernel
from replay.policies.parts.linalg import add_outer_to_inverse
from replay.policies.parts.link import logistic
from replay.policies.parts.pooled import BaseRate, add_to_base_rate, base_rate, has_constant
from replay.policies.parts.premises import Premises
from replay.policies.parts.projection import project_on_ball, projection_scratch
from replay.simd import add_scaled, dot


class Newton(NamedTuple):
    curvature: float  # NaN for the variance of a click at the pooled rate
    norm_bound: float
    base: BaseRate
    scratch: Floats
    scratch_projection: Floats


def online_newton(premises: Premises, curvature: float = np.nan) -> Newton:
    base = base_rate(not premises.paper and has_constant(premises.problem.features))
    scratch = np.zeros(premises.d), projection_scratch(premises.d)
    return Newton(curvature, float(premises.ball_radius), base, *scratch)


@inline_kernel
def newton_step(
    newton: Newton, theta: Floats, inverse: Floats, x: Floats, label: float
) -> tuple[float, float, float]:
    """Returns the curvature, the residual, and |x|^2 in the norm of the earlier Z^-1.

    Leaves the earlier Z^-1 x in `scratch`.
    """
    residual = logistic(newton.base.offset[0] + dot(theta, x)) - label
    add_to_base_rate(newton.base, label)
    curvature, counts = newton.curvature, newton.base.counts
    if curvature != curvature:
        curvature = counts[0] * counts[1] / (counts[0] + counts[1]) ** 2
    add_outer_to_inverse(inverse, x, curvature, newton.scratch)
    spread = dot(newton.scratch, x)
    add_scaled(theta, newton.scratch, -residual / (1 + curvature * spread))
    project_on_ball(theta, inverse, newton.norm_bound, newton.scratch_projection)
    return curvature, residual, spread
