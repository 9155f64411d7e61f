"""Whether the logger knew something about rewards that a model of the context has missed."""

import numpy as np
from scipy.special import chdtrc

from replay.arrays import Floats
from replay.log.batch import Batch
from replay.log.splitting import fold_of

FALSE_ALARMS = 0.002
_GROUPS, _MOST_CELLS, _KEY = 1024, 1 << 22, 0xC0F0


def weights_matter(rows: Batch, predicted_reward: Floats) -> bool:
    """Whether residuals weighted by 1 / propensity differ from unweighted ones, arm by arm.

    `predicted_reward` is for each row's logged arm. Two tests share the false alarms: one for
    differences of any sign, and one for a common sign, as when the logger picks well.
    """
    known = rows.propensity > 0
    if not known.any():
        return False
    arm, weight, inverse = rows.arm[known], rows.weight[known], 1 / rows.propensity[known]
    arms = int(arm.max()) + 1
    total = np.bincount(arm, weight, arms).clip(1e-300)

    def mean(values: Floats) -> Floats:
        return (np.bincount(arm, weight * values, arms) / total)[arm]

    residual = (rows.reward - predicted_reward)[known]
    residual -= mean(residual)
    contrast: Floats = inverse / mean(inverse) - 1
    contrast = weight * np.where(np.abs(contrast) > 1e-9, contrast, 0)
    groups = min(_GROUPS, _MOST_CELLS // arms)
    group = fold_of(rows.unit[known], groups, _KEY)
    sums = np.bincount(group * arms + arm, contrast * residual, groups * arms).reshape(groups, arms)
    # The few rows of low propensity may hold no click, and would then seem to have no noise.
    even = np.bincount(arm, contrast**2 * mean(residual**2), arms)
    variance = np.maximum(sums.var(axis=0) * groups, even)
    if not (tested := variance > 0).any():
        return False
    scaled = sums[:, tested] / np.sqrt(variance[tested])
    z = scaled.sum(axis=0)
    if z @ z < 2 * len(z):  # weighting would add more noise than it takes away bias
        return False
    common = z.sum() ** 2 / max(len(z), scaled.sum(axis=1).var() * groups)
    return bool(min(chdtrc(len(z), z @ z), chdtrc(1, common)) < FALSE_ALARMS / 2)


def balancing_weights(rows: Batch) -> Floats:
    """Row weights under which each arm meets every kind of row, and keeps its total weight."""
    inverse = rows.weight / np.where(rows.propensity > 0, rows.propensity, 1)
    totals = np.bincount(rows.arm, rows.weight), np.bincount(rows.arm, inverse)
    return inverse * totals[0][rows.arm] / totals[1][rows.arm]
