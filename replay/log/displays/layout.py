"""What is known of a log's displays."""

from dataclasses import dataclass
from typing import Literal

# The chance of a row's arm given those above it, of that arm in that position, or of the display.
SlotPropensity = Literal["conditional", "marginal", "joint"]
LEAST_REPEATING = 0.01  # of the displays: fewer that repeat an arm are taken for accidents


@dataclass(frozen=True)
class Layout:
    column: str  # of the displays' ids
    kind: SlotPropensity  # of `Batch.propensity`
    marginals: str | None  # the source's column of marginal propensities, beside another kind
    uniform: bool  # every ranking was alike, as stated or as the propensities show
    repeats: bool  # whether a display may show an arm twice
    shared_reward: bool  # each display has one reward, which its rows share equally
