"""Rare, large payments, on arms that the logger shows very unequally."""

from math import exp, sqrt
from typing import Any

import numpy as np

from replay.arrays import Floats
from replay.experiments.calibration.advice import (
    COVERED,
    click_log,
    covers,
    evaluated,
    lift,
    width,
)
from replay.experiments.calibration.case import Case

ROWS, ARMS = 300_000, 30
_TASTE = np.geomspace(1, 1 / 100, ARMS)
CHANCES = 0.002 + (1 - 0.002 * ARMS) * (_TASTE - _TASTE[-1]) / (_TASTE - _TASTE[-1]).sum()
BETTER = 1  # the arm that is clicked twice as often
CLICKS = 0.015 * (1 + (np.arange(ARMS) == BETTER))
# A click pays 1, and a tenth of clicks pay lognormal(1.5, 1.3) more. These are its two moments.
_EXTRA = exp(1.5 + 1.3**2 / 2)
_MEAN, _SQUARE = 1 + _EXTRA / 10, 1 + (2 * _EXTRA + exp(3 + 2 * 1.3**2)) / 10
_ARM = np.eye(ARMS)
POLICIES = {
    "common arm": ("fixed:arm=0", _ARM[0]),
    "better arm": (f"fixed:arm={BETTER}", _ARM[BETTER]),
    "middling arm": ("fixed:arm=15", _ARM[15]),
    "rarest arm": (f"fixed:arm={ARMS - 1}", _ARM[-1]),
    "uniform": ("uniform", np.full(ARMS, 1 / ARMS)),
}


def _needed_width(policy: Floats) -> float:
    """3.92 standard deviations of the estimated lift."""
    weight, values = policy / CHANCES, CLICKS * _MEAN
    centre = weight * (policy @ values) - CHANCES @ values
    squares = (weight - 1) ** 2 * CLICKS * _SQUARE - 2 * (weight - 1) * centre * values + centre**2
    return 3.92 * sqrt(CHANCES @ squares / ROWS)


def _heavy_tails(seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    arm = rng.choice(ARMS, ROWS, p=CHANCES)
    paid = (rng.random(ROWS) < CLICKS[arm]) * 1.0
    buyers = np.flatnonzero(paid)[rng.random(int(paid.sum())) < 0.1]
    paid[buyers] += rng.lognormal(1.5, 1.3, len(buyers))
    log = click_log({"arm": arm, "paid": paid, "p": CHANCES[arm]}, outcome=None, reward="paid")
    figures: dict[str, Any] = {}
    for name, (spec, policy) in POLICIES.items():
        found = lift(evaluated(log, [spec]), spec)
        figures[f"{name}: coverage of the lift"] = covers(
            found, (policy - CHANCES) @ CLICKS * _MEAN
        )
        figures[f"{name}: width over need"] = width(found) / _needed_width(policy)
    pair = POLICIES["better arm"][0], POLICIES["common arm"][0]
    gap = lift(evaluated(log, pair), *pair)
    return figures | {"better arm told from common arm": gap is not None and gap.low > 0}


CASES = [
    Case(
        "heavy tails",
        _heavy_tails,
        {f"{name}: coverage of the lift": COVERED for name in POLICIES}
        | {f"{name}: width over need": (0, 1.5) for name in POLICIES},
    )
]
