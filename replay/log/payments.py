"""Reads the columns that revenue and cost name, and settles which a policy may see."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import ndtr

from replay.arrays import Floats
from replay.checks import Check
from replay.log import limits, values
from replay.log.batch import Batch, pieces
from replay.log.encoding import PriceColumn
from replay.log.outcomes import Outcomes
from replay.log.prices import pooling, slot_revenue, typical_rewards
from replay.log.problem import Pricing, Problem
from replay.log.slots import holds_lists, require_finite, slot_numbers
from replay.log.survey import extremes, plausible

_FALSE_ALARMS = 0.002  # that a row's price is taken for the shown arm's


@dataclass(frozen=True, eq=False)
class Payment:
    column: str
    listed: bool  # a number for each candidate, not one for the row
    loading: Floats  # per outcome: 1 if it pays this column, and -1 more if that is the cost
    centre: float = 0.0
    hidden: str = ""  # why it counts only towards what the row earned

    def shown(self, frame: pl.DataFrame, batch: Batch, arms: int) -> Floats:
        """For each row's logged arm."""
        if not self.listed:
            return values.numbers(frame[self.column])
        numbers = slot_numbers(frame[self.column], batch.offered(arms), batch.row)
        return numbers[np.arange(len(batch)), batch.slot]


@dataclass(frozen=True, eq=False)
class Payments:
    columns: list[Payment]
    arm_cost: Floats

    @staticmethod
    def of(
        outcomes: Outcomes, cost: str | None, arm_cost: Floats, sample: pl.DataFrame
    ) -> "Payments | None":
        names = dict.fromkeys(filter(None, [*outcomes.columns, cost]))
        columns = [
            Payment(
                name,
                holds_lists(sample[name]),
                np.array([float(each == name) - (cost == name) for each in outcomes.columns]),
            )
            for name in names
        ]
        return Payments(columns, arm_cost) if columns or arm_cost.any() else None

    @property
    def known(self) -> list[Payment]:
        return [each for each in self.columns if not each.hidden]

    @property
    def price_columns(self) -> list[PriceColumn]:
        return [PriceColumn(column=p.column, listed=p.listed, centre=p.centre) for p in self.known]

    @property
    def notes(self) -> Iterator[Check]:
        for each in filter(lambda each: each.hidden, self.columns):
            message = (
                f"Column '{each.column}' {each.hidden}, so it counts towards what a row earned, "
                "and no policy sees it. If it is known before the choice, list it per candidate."
            )
            yield Check("prices", "pass", message)

    def paid(self, frame: pl.DataFrame, batch: Batch) -> Floats:
        """What they add to each row's reward."""
        total = -self.arm_cost[batch.arm]
        for each in self.columns:
            times = each.loading[batch.outcome]
            amount = np.where(times == 0, 0, each.shown(frame, batch, len(self.arm_cost)))
            require_finite(frame[each.column], np.abs(amount) <= limits.LARGEST_AMOUNT, batch.row)
            total += times * amount
        return total

    def judged(self, frame: pl.DataFrame, sample: Batch) -> "Payments":
        """A model that saw a price which follows from the choice would bias every score."""
        arms, columns = len(self.arm_cost), []
        for each in self.columns:
            shown = each.shown(frame, sample, arms)
            if hidden := "" if each.listed else _why_hidden(each, shown, sample, arms):
                columns.append(replace(each, hidden=hidden))
            else:
                centre = np.average(np.nan_to_num(shown), weights=sample.weight)
                columns.append(replace(each, centre=float(centre)))
        return replace(self, columns=columns)


def _why_hidden(payment: Payment, shown: Floats, sample: Batch, arms: int) -> str:
    pays, shown = payment.loading[sample.outcome] != 0, np.nan_to_num(shown)
    if (payment.loading < 0).any():
        return "holds the cost of the arm shown alone"
    if pays.any() and not pays.all():
        blank = shown == 0
        if not np.ptp(shown[~pays]) or blank[~pays].mean() > blank[pays].mean() + 0.1:
            return "is filled in once the outcome is known"
    return "depends on the arm shown" if _follows_arm(shown, sample, arms) else ""


def _follows_arm(shown: Floats, sample: Batch, arms: int) -> bool:
    """Weighted by 1 / propensity, an arm's rows have the prices of all the rows that offer it."""
    rank = pl.Series(shown).rank().to_numpy() / len(shown)
    propensity = sample.propensity
    if np.isnan(propensity).any():
        propensity = np.bincount(sample.arm)[sample.arm] / len(sample)
    weight, surprises = sample.weight / propensity, []
    for term in (rank - 0.5, np.abs(rank - 0.5)):
        usual = np.full(arms, np.average(term, weights=sample.weight))
        if sample.candidates.shape[1]:
            row, slot = np.nonzero(sample.candidates >= 0)
            arm, share = sample.candidates[row, slot], sample.weight[row]
            offers = np.bincount(arm, share, arms).clip(1e-300)
            usual = np.bincount(arm, share * term[row], arms) / offers
        gap = weight * (term - usual[sample.arm])
        noise = np.bincount(sample.arm, gap**2, arms) + 1e-12
        surprises += [np.bincount(sample.arm, gap, arms) / np.sqrt(noise)]
        surprises += [[gap.sum() / np.sqrt(noise.sum())]]
    z = np.abs(np.concatenate(surprises))
    return bool(2 * len(z) * ndtr(-z.max()) < _FALSE_ALARMS)


def priced(
    problem: Problem,
    payments: Payments | None,
    reward_column: bool,
    batches: Callable[[], Iterable[Batch]],
) -> Problem:
    """With its pricing, if it needs any, and with the revenue and range that follow."""
    plain = Pricing.plain(len(problem.arms), len(problem.outcomes))
    if payments:
        known, cost = payments.known, payments.arm_cost
        loading = np.array([each.loading for each in known]).reshape(len(known), len(plain.pooling))
        pricing = replace(
            plain,
            loading=loading,
            by_arm=plain.by_arm + (cost.mean() - cost)[:, None],
            settled=not reward_column and len(known) == len(payments.columns),
        )
        revenue = problem.revenue + [each.centre for each in known] @ loading - cost.mean()
        problem = _measured(replace(problem, revenue=revenue, pricing=pricing), batches())
    if problem.pricing.settled if problem.pricing else not reward_column:
        return problem
    rows = pooling(problem, batches())
    if np.isinf(rows).all():
        return problem
    return replace(problem, pricing=replace(problem.pricing or plain, pooling=rows))


def _measured(problem: Problem, batches: Iterable[Batch]) -> Problem:
    """The range takes in every price on offer, as a policy may choose any."""
    outcomes, ends = len(problem.outcomes), []
    seen: Floats = np.zeros(0)
    excess, weight = np.zeros((2, outcomes))
    for piece in (part for batch in batches for part in pieces(problem, batch)):
        offered = slot_revenue(problem, piece)[piece.offered(len(problem.arms)) >= 0]
        ends += [offered.min(), offered.max()]
        seen = extremes(seen, piece.reward)
        above = typical_rewards(problem, piece) - problem.revenue[piece.outcome]
        excess += np.bincount(piece.outcome, piece.weight * above, outcomes)
        weight += np.bincount(piece.outcome, piece.weight, outcomes)
    revenue = problem.revenue + excess / weight.clip(1e-300)
    ends += [*revenue, *(seen if problem.pricing and problem.pricing.settled else plausible(seen))]
    return replace(problem, revenue=revenue, reward_range=(float(min(ends)), float(max(ends))))
