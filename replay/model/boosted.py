"""A linear model plus trees: its predictions and its stored form."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from replay.arrays import Floats, Integers
from replay.categorical import softmax
from replay.log.batch import Batch
from replay.log.prices import departures
from replay.log.problem import Pricing
from replay.model.every_arm import every_arm, side_by_side
from replay.model.forest import Forest
from replay.model.linear_start import Terms
from replay.model.predictors import Predictors, all_levels
from replay.model.stored import PRICING
from replay.runtime.archive import ARRAY, Schema

_PIECE_CELLS = 1 << 18


@dataclass(frozen=True, eq=False, repr=False)
class BoostedModel:
    """Its *outputs* are a logit per outcome, and then the amounts that vary within outcomes."""

    terms: Terms
    weights: Floats  # arms by outputs by 1 + terms
    predictors: Predictors
    arm_predictors: Floats
    forest: Forest
    revenue: Floats  # per outcome: its mean
    amount: Integers  # per outcome: the output that adds to its revenue, or -1
    revenue_range: Floats  # outcomes by 2: the least and the most that each has paid
    candidate_weights: Floats  # outputs by candidate features
    pricing: Pricing | None  # revenues and amounts are at typical prices

    def __post_init__(self) -> None:
        # Compiled code checks no index, and these may come from a damaged file.
        levels = all_levels(self.arm_predictors, self.candidate_weights.shape[1], self.predictors)
        if not self.forest.fits(levels, self.weights.shape[1]):
            raise ValueError("The trees do not fit the model's predictors and outputs.")

    @property
    def columns(self) -> tuple[str, ...]:
        """The source columns that `Batch.table` must hold."""
        return tuple(source.column for source in self.predictors.sources)

    def probabilities(self, batch: Batch) -> Floats:
        """Rows by slots by outcomes. Empty slots hold zeros."""
        outcomes = len(self.revenue)
        chances = np.empty((len(batch), self._slots(batch), outcomes))
        for rows, outputs in self.outputs(batch):
            chances[rows] = softmax(outputs[:outcomes]).T
        chances[np.nonzero(batch.candidates < 0)] = 0
        return chances

    def expected_revenue(self, batch: Batch) -> Floats:
        """Rows by slots. Empty slots hold zeros."""
        varies = batch.candidates.shape[1] or batch.candidate_features.size or self.pricing
        if self._side_by_side.size and not varies:
            context = self.terms.read(batch.context)
            return every_arm(self._side_by_side, len(self.weights), self.revenue, context)[0]
        revenue = np.empty((len(batch), self._slots(batch)))
        for rows, outputs in self.outputs(batch):
            total = np.zeros(outputs.shape[1:])
            chances = softmax(outputs[: len(self.revenue)])
            if self.pricing:
                part = replace(batch, table=None).take(rows)
                total += np.einsum("ksr,rsk->sr", chances, departures(self.pricing, part))
            for outcome, chance in enumerate(chances):
                pays, amount = self.revenue[outcome], self.amount[outcome]
                if amount >= 0:
                    total += chance * np.clip(pays + outputs[amount], *self.revenue_range[outcome])
                elif pays:
                    total += chance * pays
            revenue[rows] = total.T
        revenue[np.nonzero(batch.candidates < 0)] = 0
        return revenue

    def outputs(self, batch: Batch) -> Iterator[tuple[slice, Floats]]:
        """A few rows at a time: outputs by slots by rows."""
        _, outputs, width = self.weights.shape
        of_rows = self.predictors.read(batch) if len(self.forest.value) else None
        per_slot = outputs * (width if batch.candidates.shape[1] else 1)
        step = max(64, _PIECE_CELLS // (self._slots(batch) * per_slot))
        for start in range(0, len(batch), step):
            rows = slice(start, start + step)
            candidates, of_slots = batch.candidates[rows], batch.candidate_features[rows]
            z = np.ones((len(candidates), width))
            z[:, 1:] = self.terms.read(batch.context[rows])
            if candidates.shape[1]:
                sums = np.einsum("rsoj,rj->osr", self.weights[candidates], z, order="C")
            else:
                sums = np.einsum("soj,jr->osr", self.weights, z.T.copy(), order="C")
            if of_slots.size:
                sums += np.einsum("of,rsf->osr", self.candidate_weights, of_slots)
            if of_rows is not None:
                sums += self.forest.sums(
                    self.arm_predictors, of_slots, of_rows[rows], candidates, outputs
                )
            yield rows, sums

    def with_average_arm(self) -> "BoostedModel":
        """One more arm, which the trees take for a rare one."""

        def longer(table: Floats, share: float) -> Floats:
            return np.concatenate([table, share * table.mean(axis=0, keepdims=True)])

        pricing = self.pricing and replace(
            self.pricing,
            by_arm=longer(self.pricing.by_arm, 1),
            learned=longer(self.pricing.learned, 1),
        )
        weights, predictors = longer(self.weights, 1), longer(self.arm_predictors, 0)
        return replace(self, weights=weights, arm_predictors=predictors, pricing=pricing)

    @cached_property
    def _side_by_side(self) -> Floats:
        """Empty, unless the model has stayed a plain logit."""
        if len(self.forest.value) or (self.amount >= 0).any() or len(self.revenue) < 2:
            return np.zeros(0)
        return side_by_side(self.weights[:, 1:] - self.weights[:, :1])

    def _slots(self, batch: Batch) -> int:
        return batch.slots(len(self.weights))


# The keys here are in users' files, so they never change.
BOOSTED = Schema(
    BoostedModel,
    dict.fromkeys(("weights", "arm_predictors"), ARRAY)
    | dict.fromkeys(("revenue", "amount", "revenue_range", "candidate_weights"), ARRAY)
    | {"terms": Terms, "predictors": Predictors, "pricing": PRICING}
    | {
        "forest": Schema(
            Forest,
            dict.fromkeys(("predictor", "value", "output", "first_level", "goes_right"), ARRAY),
        )
    },
)
