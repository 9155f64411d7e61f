"""A confidence radius as a function of the round."""

from typing import Any, NamedTuple

import numpy as np

from replay.compiled import inline_kernel
from replay.policies.parts.assumptions import practical_radius


class Radius(NamedTuple):
    """base + slope l + sqrt(floor + growth l), where l = ln(1 + t / scale)."""

    base: float = 0.0
    slope: float = 0.0
    floor: float = 0.0
    growth: float = 0.0
    scale: float = 1.0


def steady_radius(horizon: int, delta: float) -> Radius:
    """Practical, in standard errors, for a policy whose published radius is set by the horizon."""
    return Radius(practical_radius(horizon, delta, 1.0))


def growing_radius(d: int, delta: float) -> Radius:
    """Practical, for one whose radius grows with t: 0.3 sqrt(2 ln(1 / delta) + d ln(1 + t / d))."""
    return Radius(floor=0.3**2 * 2 * np.log(1 / delta), growth=0.3**2 * d, scale=d)


@inline_kernel
def radius_at(radius: Radius, t: Any) -> Any:
    """At one round or, from Python, at an array of them."""
    log = np.log1p(t / radius.scale)
    return radius.base + radius.slope * log + np.sqrt(radius.floor + radius.growth * log)
