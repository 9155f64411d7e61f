"""Whether the logger chose by prices or candidate features, which its propensities leave out."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from replay.checks import Check
from replay.log.batch import Batch
from replay.log.encoding import Encoding

_FALSE_ALARMS = 1e-4


def favouring_checks(encoding: Encoding, sample: Batch) -> Iterator[Check]:
    """Weighted by 1 / propensity, the arm shown is as often above a rival as below it."""
    eligible, each = sample.offered(len(encoding.arms)) >= 0, np.arange(len(sample))
    unit = np.unique(sample.unit, return_inverse=True)[1]
    columns = [*sample.prices.transpose(2, 0, 1), *sample.candidate_features.transpose(2, 0, 1)]
    for name, numbers in zip(encoding.slot_columns, columns, strict=True):
        shown = numbers[each, sample.slot % numbers.shape[1], None]
        lead = np.mean(np.sign(shown - numbers) * eligible, axis=1)
        sums = np.bincount(unit, lead * sample.weight / sample.propensity)
        z = sums.sum() / (np.sqrt(sums @ sums) or 1)
        if 2 * len(columns) * ndtr(-abs(z)) < _FALSE_ALARMS:
            message = (
                f"The logger favoured candidates with a {'high' if z > 0 else 'low'} '{name}', and "
                "these propensities do not allow for that. Log each choice's probability."
            )
            yield Check("favoured candidates", "fail", message, value=float(z))
