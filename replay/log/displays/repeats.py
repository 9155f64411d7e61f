"""Whether a log that has positions, but names no display, must have shown an arm twice."""

from collections.abc import Iterable

import numpy as np

from replay.log.batch import Batch

_BEYOND_DOUBT = 5  # standard errors, as the rows may be a sample


def must_repeat(batches: Iterable[Batch], arms: int, positions: int) -> bool:
    """It must have, if some arm has more rows than there can have been displays."""
    by_arm, by_position = np.zeros((2, arms)), np.zeros((2, positions))
    for batch in batches:
        for power, weight in enumerate((batch.weight, batch.weight**2)):
            by_arm[power] += np.bincount(batch.arm, weight, arms)
            by_position[power] += np.bincount(batch.position, weight, positions)
    (shown, of_shown), (displays, of_displays) = (
        each[:, each[0].argmax()] for each in (by_arm, by_position)
    )
    return arms < positions or bool(
        shown - displays > _BEYOND_DOUBT * np.sqrt(of_shown + of_displays)
    )
