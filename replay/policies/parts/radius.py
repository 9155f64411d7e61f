"""A confidence radius as a function of the round."""

from typing import NamedTuple

import numpy as np

from replay.compiled import inline_kernel


class Radius(NamedTuple):
    """base + slope l + sqrt(floor + growth l), where l = ln(1 + t / scale)."""

    base: float = 0.0
    slope: float = 0.0
    floor: float = 0.0
    growth: float = 0.0
    scale: float = 1.0


@inline_kernel
def radius_at(radius: Radius, t: int) -> float:
    log = np.log1p(t / radius.scale)
    return radius.base + radius.slope * log + np.sqrt(radius.floor + radius.growth * log)
