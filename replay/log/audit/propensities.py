"""Which checks each kind of propensity gets."""

from collections.abc import Callable, Container, Iterable
from dataclasses import replace

import numpy as np

from replay.arrays import Floats
from replay.checks import Check
from replay.log.audit.assignment import fitted_checks, stated_checks
from replay.log.audit.balance import balance_checks
from replay.log.audit.treatment import treatment_checks
from replay.log.batch import Batch
from replay.log.encoder import Encoder
from replay.log.propensity import FixedSplit


def propensity_checks(
    encoder: Encoder,
    batches: Callable[[], Iterable[Batch]],
    sample: Batch,
    leaks: Container[str],
    shares: Floats,
) -> list[Check]:
    """`shares` are the arms', of the rows."""
    if encoder.settings.propensity == "none":
        return []
    if encoder.settings.slot_propensity in ("conditional", "joint"):  # see `audit.displays`
        return []
    if encoder.settings.propensity == "estimate":
        return fitted_checks(encoder, sample)
    if not encoder.logging:
        if misread := treatment_checks(encoder, sample):
            return misread
        if _is_a_fixed_split(sample):
            encoder = replace(encoder, logging=FixedSplit(shares))
    stated = stated_checks(encoder, batches, sample, leaks) if encoder.logging else []
    return [*stated, *balance_checks(encoder, batches, sample, leaks)]


def _is_a_fixed_split(sample: Batch) -> bool:
    """Whether the propensity column only restates a split, which the rows can then be held to."""
    slots = (sample.candidates >= 0).sum(axis=1)
    if slots.any():
        return bool(np.allclose(sample.propensity * slots, 1))
    by_arm = np.zeros(sample.arm.max() + 1)
    by_arm[sample.arm] = sample.propensity
    return bool((by_arm[sample.arm] == sample.propensity).all() and by_arm.sum() < 1.05)
