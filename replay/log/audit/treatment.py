"""Finds a propensity column that holds one arm's chance in every row, as uplift tools store it."""

import numpy as np
from scipy.special import chdtrc

from replay.arrays import Flags, Floats
from replay.checks import Check
from replay.log.batch import Batch
from replay.log.encoder import Encoder
from replay.log.splitting import by_group

FALSE_ALARMS = 1e-3
_FITS = 1e-4  # how unlikely the other reading may be


def treatment_checks(encoder: Encoder, sample: Batch) -> list[Check]:
    """A failure if the arms shown contradict the column as it is, and agree with that reading."""
    arms, column, stated = encoder.encoding.arms, encoder.settings.propensity, sample.propensity
    if len(arms) != 2 or (sample.candidates < 0).any() or encoder.slots == 1:
        return []
    second = sample.arm == 1
    if (as_stated := _fit(sample, second, np.where(second, stated, 1 - stated))) > FALSE_ALARMS:
        return []
    fit, arm = max((_fit(sample, sample.arm == arm, stated), arms[arm]) for arm in (0, 1))
    if fit < max(_FITS, 100 * as_stated):
        return []
    action, chance = (_quoted(name, '"') for name in (encoder.settings.action, column))
    is_treated = f"{action} = " + _quoted(arm, "'")
    message = (
        f"Column '{column}' seems to hold the chance of arm '{arm}' in every row, as uplift tools "
        "store it, but a propensity is the chance of the arm that was shown. Convert it in a "
        f"query: case when {is_treated} then {chance} else 1 - {chance} end."
    )
    return [Check("balance", "fail", message)]


def _fit(sample: Batch, shown: Flags, chance: Floats) -> float:
    """How likely it is that true chances would miss by as much, in their level or their slope."""
    statistic = 0.0
    for term in (1.0, chance - np.average(chance, weights=sample.weight)):
        weight = sample.weight * term
        errors = by_group(sample.unit, weight * (shown - chance))
        variance = max(errors @ errors, weight**2 @ (chance * (1 - chance)))
        statistic += errors.sum() ** 2 / max(variance, 1e-9)
    return float(chdtrc(2, statistic))


def _quoted(text: str | None, mark: str) -> str:
    return mark + str(text).replace(mark, 2 * mark) + mark
