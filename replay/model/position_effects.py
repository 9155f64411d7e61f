"""The position-based model: how often each position is looked at, and how well that fits."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from replay.arrays import Floats
from replay.errors import Unanswerable
from replay.log.displays.whole import Displays
from replay.log.splitting import by_group
from replay.model.reader import reactions


@dataclass(frozen=True, eq=False)
class PositionEffects:
    effects: Floats  # against the top position's
    errors: Floats  # of their logarithms: positions by groups of units
    # How much arms' appeal varies by position, as a share of the noise in one arm and position.
    misfit: float
    misfit_error: float
    p_value: float  # of so much, if it does not vary


def position_effects(sample: Displays, marginals: Floats, arms: int) -> PositionEffects:
    """Raw rates by position would take the logger's best arms for the top's merit. So each is
    compared with the one above, under a uniform choice of arm, in the displays that have both."""
    weight = sample.present * (sample.tops.weight / sample.choices(arms))[:, None] / marginals
    reacted, unit = reactions(sample), sample.tops.unit
    effects, errors = [1.0], [by_group(unit, np.zeros(len(unit)))]
    for k in range(1, sample.length):
        both = weight[:, k - 1 : k + 1] * sample.present[:, k, None]
        earned = both * reacted[:, k - 1 : k + 1]
        if not earned.any(axis=0).all():
            raise Unanswerable("Some position has no reaction, so its effect cannot be estimated.")
        upper, lower = earned.sum(axis=0) / both.sum(axis=0)
        error = (earned / earned.sum(axis=0) - both / both.sum(axis=0)) @ [-1, 1]
        effects.append(effects[-1] * lower / upper)
        errors.append(errors[-1] + by_group(unit, error))
    statistic, freedom = _misfit(sample, sample.flat(weight), np.array(effects), arms)
    misfit = max(statistic / freedom - 1, 0), np.sqrt(2 / freedom), chdtrc(freedom, statistic)
    return PositionEffects(np.array(effects), np.array(errors), *misfit)


def _misfit(sample: Displays, weight: Floats, effects: Floats, arms: int) -> tuple[float, int]:
    """Pearson's statistic for rates that are an arm's appeal times a position's effect."""
    rows, length = sample.rows, sample.length
    total, squares, reacted = (
        np.bincount(rows.arm * length + rows.position, each, arms * length).reshape(arms, length)
        for each in (weight, weight**2, weight * (rows.outcome != 0))
    )
    count = total**2 / squares.clip(1e-300)  # of equally weighted rows
    seen = count * reacted / total.clip(1e-300)
    for _ in range(5):
        appeal = seen.sum(axis=1) / (count @ effects).clip(1e-300)
        effects = seen.sum(axis=0) / (appeal @ count).clip(1e-300)
    rate = np.outer(appeal, effects)
    variance = count * rate * (1 - rate).clip(0.01)
    used = variance > 0
    freedom = int(used.sum() - used.any(axis=1).sum() - length + 1)
    return float(((seen - count * rate)[used] ** 2 / variance[used]).sum()), max(freedom, 1)
