"""How a trained policy ranks: it fills the positions from the top, each from the arms left."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from replay.arrays import Flags, Floats, Integers
from replay.log.batch import Batch
from replay.log.encoding import Encoding, encode_columns
from replay.log.problem import Problem
from replay.policies.ranking.laws import Certain, Law, exploring
from replay.policies.ranking.ranker import Ranker

if TYPE_CHECKING:
    from replay.policies.trainer import Chooser


@dataclass(frozen=True, eq=False)
class Placing:
    """Puts rows in another position. That is the last part of an encoded context."""

    encoding: Encoding | None

    @cached_property
    def _codes(self) -> Floats:
        encoding = self.encoding
        if not (encoding and encoding.position):
            return np.zeros((1, 0), np.float32)
        labels = pl.DataFrame({encoding.position: encoding.positions})
        return encode_columns(encoding.context[-1:], labels)

    def __call__(self, batch: Batch, position: int) -> Batch:
        """One beyond the log's positions is taken for the last. The context may lack its own."""
        position, encoding, table = min(position, len(self._codes) - 1), self.encoding, batch.table
        if not (encoding and encoding.position):
            return batch
        code = self._codes[position]
        rest = batch.context[:, : len(encoding.features) - len(code)]
        if table is not None and encoding.position in table.columns:
            table = table.with_columns(
                pl.lit(encoding.positions[position]).alias(encoding.position)
            )
        return replace(
            batch,
            context=np.hstack([rest, np.broadcast_to(code, (len(batch), len(code)))]),
            position=np.full(len(batch), position, np.int16),
            table=table,
        )


class Filling(Ranker):
    """With probability `explore` the whole display is drawn at random instead."""

    def __init__(
        self, name: str, chooser: "Chooser", explore: float, encoding: Encoding | None, length: int
    ) -> None:
        self.name, self.chooser, self.explore, self.length = name, chooser, explore, length
        self.columns, self.placing = chooser.columns, Placing(encoding)

    def law(self, problem: Problem, batch: Batch) -> Law:
        offered = batch.offered(len(problem.arms))
        return self.among(batch, offered, offered >= 0, offered >= 0)

    def among(self, batch: Batch, offered: Integers, eligible: Flags, known: Flags) -> Law:
        """Slots that the chooser does not know come last."""
        ranking, rows = np.full((len(batch), self.length), -1), np.arange(len(batch))
        left = eligible.copy()
        for position in range(self.length if self.explore < 1 else 0):
            open_ = left & known
            asked, order = self.placing(batch, position).narrowed(offered, open_)
            best = order[rows, self.chooser.best_slots(asked)]
            best = np.where(open_.any(axis=1), best, left.argmax(axis=1))
            ranking[:, position] = np.where(left.any(axis=1), best, -1)
            left[rows, best] = False
        return exploring(Certain(ranking, offered.shape[1]), eligible, self.length, self.explore)
