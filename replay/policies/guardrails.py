"""Training under guardrails: each guarded outcome is charged what it takes to stay within them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from replay.arrays import Floats, Integers

# A policy is recommended only if it is shown to comply, so it aims this many standard errors of its
# score inside the limit, but no further than this share of the rate.
_STANDARD_ERRORS, _MOST_MARGIN = 3.5, 0.35
_PENALTIES = np.append(0, np.geomspace(1e-3, 1e2, 80))  # in units of revenue over the rate


class Guardrail(NamedTuple):
    name: str
    outcome: int
    direction: int  # 1 if the rate may be at most `ratio` times the baseline's, -1 if at least
    ratio: float

    def __str__(self) -> str:
        return f"{self.name} {'+' if self.direction > 0 else '-'}{abs(self.ratio - 1) * 100:.4g}%"


@dataclass(frozen=True, eq=False)
class Forecasts:
    """What a model expects of a sample of the training rows."""

    guardrails: Sequence[Guardrail]
    revenue: Floats  # rows by slots
    chances: Floats  # rows by slots by outcomes
    share: Floats  # of each row in a mean
    at_random: Floats  # each outcome's rate under uniform choice
    baseline: Floats  # and under the baseline
    explore: float
    matching_rows: float  # how many equally weighted rows a policy's score is likely to rest on

    def penalty(self, best_slots: Callable[[Floats], Integers]) -> Floats:
        """For each outcome, the least that keeps the choices for that penalty within the limits."""
        penalty = np.zeros(len(self.baseline))
        scale = float(self.share @ abs(self.revenue).max(axis=1)) + 1e-300

        def rate(outcome: int) -> float:
            slots = best_slots(penalty)
            chosen = self.share @ self.chances[np.arange(len(slots)), slots, outcome]
            return float((1 - self.explore) * chosen + self.explore * self.at_random[outcome])

        for each in [*self.guardrails] * min(len(self.guardrails), 3):
            usual = self.baseline[each.outcome] + 1e-12
            tried = each.direction * _PENALTIES * scale / usual
            room = np.zeros(len(tried))
            for i, penalty[each.outcome] in enumerate(tried):
                room[i] = each.direction * (each.ratio * usual - rate(each.outcome))
            noise = np.sqrt(usual * (1 - min(usual, 1)) / self.matching_rows)
            # The last of the room costs the most revenue, so some is always left.
            aim = min(
                _STANDARD_ERRORS * noise, _MOST_MARGIN * usual, room.max() - 0.2 * abs(room.max())
            )
            penalty[each.outcome] = tried[(room >= aim).argmax()]
        return penalty
