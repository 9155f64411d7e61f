"""A way to sort rows into levels, within each of which policies are compared too."""

from collections.abc import Callable
from dataclasses import dataclass

from replay.arrays import Integers
from replay.log.batch import Batch

PERIOD, EARLY, LATE = "(period)", "early", "late"
LATE_FROM = 2 / 3  # of the log


@dataclass(frozen=True)
class Breakdown:
    name: str
    levels: tuple[str, ...]
    level_of: Callable[[Batch], Integers]
    columns: tuple[str, ...] = ()  # of the source, which it reads from `Batch.table`
