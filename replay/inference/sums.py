"""The running sums from which every estimate of one frozen policy is made."""

from copy import copy

import numpy as np

from replay.arrays import Arrays, Floats, Integers
from replay.inference.allowance import Allowance
from replay.inference.shrunk_sums import ShrunkSums
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.problem import Problem
from replay.log.splitting import GROUPS, by_group, group_of

_NOT_SUMMED = {"reward_range", "tamed", "rule", "thresholds"}


class WeightedSums:
    """Write u for a row's own weight, w for its importance weight, r for its reward, q for the
    model's revenue for its logged arm, and d for the model's revenue for the policy's choice.
    """

    def __init__(self, problem: Problem, tamed: dict[str, ShrunkSums], levels: int = 0) -> None:
        self.reward_range = problem.reward_range
        # By group of rows: u, uw, uwr, ud and uw(r - q).
        self.rows, self.weight, self.earned, self.modelled, self.residual = np.zeros((5, GROUPS))
        self.products = np.zeros((3, 3))  # of u, uw and uwr with each other
        self.cubes = 0.0  # of uw
        self.largest = 0.0  # uw
        self.largest_row_weight = 0.0  # u
        self.count = self.kept = self.positives = 0
        self.positive_powers = np.zeros(2)  # uw and its square, over rows with r != 0
        self.by_outcome = np.zeros(len(problem.outcomes))  # uw
        self.by_arm = np.zeros(len(problem.arms))  # uw
        self.tamed = tamed
        self.has_users = False
        self.by_level = np.zeros((5, levels, GROUPS))  # the first five again, within breakdowns
        self.outcome_weight = np.zeros((len(problem.outcomes), GROUPS))  # uw

    def add(self, batch: Batch, w: Floats, q: Floats | None, d: Floats | None) -> None:
        u, kept = batch.weight, np.flatnonzero(w)
        self.count += len(batch)
        self.has_users = batch.has_users
        self.rows += by_group(batch.unit, u)
        self.products[0, 0] += u @ u
        self.largest_row_weight = max(self.largest_row_weight, float(u.max()))
        if d is not None:
            self.modelled += by_group(batch.unit, u * d)
            for each in self.tamed.values():
                each.add_rows(u, d)
        if not len(kept):
            return

        unit, u, w, r = batch.unit[kept], u[kept], w[kept], batch.reward[kept]
        uw = u * w
        terms = np.stack([u, uw, uw * r])
        self.weight += by_group(unit, uw)
        self.earned += by_group(unit, terms[2])
        self.products[1:] += terms[1:] @ terms.T
        self.products[0, 1:] = self.products[1:, 0]
        self.cubes += float((uw * uw) @ uw)
        self.largest = max(self.largest, float(uw.max()))
        self.kept += len(kept)
        positive = uw[r != 0]
        self.positives += int(np.count_nonzero(r > 0))
        self.positive_powers += positive.sum(), positive @ positive
        self.by_outcome += np.bincount(batch.outcome[kept], uw, len(self.by_outcome))
        self.by_arm += np.bincount(batch.arm[kept], uw, len(self.by_arm))
        cells = batch.outcome[kept].astype(np.intp) * GROUPS + group_of(unit)
        np.add.at(self.outcome_weight.reshape(-1), cells, uw)
        if q is not None and d is not None:
            miss = r - q[kept]
            self.residual += by_group(unit, uw * miss)
            for each in self.tamed.values():
                each.add_matches(u, w, miss, d[kept])

    def add_levels(
        self, batch: Batch, levels: Integers, w: Floats, q: Floats | None, d: Floats | None
    ) -> None:
        """`levels` is breakdowns by rows."""
        u, r, uw = batch.weight, batch.reward, batch.weight * w
        terms = [u, uw, uw * r] + ([] if q is None or d is None else [u * d, uw * (r - q)])
        for cells in levels * GROUPS + group_of(batch.unit):
            for total, term in zip(self.by_level, terms, strict=False):
                np.add.at(total.reshape(-1), cells, term)

    def within(self, level: int) -> "WeightedSums":
        part = copy(self)
        part.rows, part.weight, part.earned, part.modelled, part.residual = self.by_level[:, level]
        part.count = max(round(self.count * part.rows.sum() / self.rows.sum()), 1)
        return part

    def of_outcome(self, outcome: int) -> "WeightedSums":
        """As if that outcome earned 1, and the others nothing."""
        part = copy(self)
        part.earned, part.reward_range = self.outcome_weight[outcome], (0.0, 1.0)
        return part

    def arrays(self) -> Arrays:
        """For `absorb`, in another task."""
        return {
            f"{prefix}{name}": np.asarray(value)
            for prefix, owner in self._owners()
            for name, value in vars(owner).items()
            if name not in _NOT_SUMMED
        }

    def absorb(self, arrays: Arrays) -> None:
        """Add the sums over other rows."""
        for prefix, owner in self._owners():
            for name in vars(owner).keys() - _NOT_SUMMED:
                join = np.maximum if name.startswith(("largest", "has_")) else np.add
                total = join(getattr(owner, name), arrays[prefix + name])
                setattr(owner, name, total if total.ndim else total.item())

    def _owners(self) -> list[tuple[str, object]]:
        return [("", self), *((f"{name}.", each) for name, each in self.tamed.items())]

    @property
    def mean_weight(self) -> float:
        return float(self.weight.sum() / self.rows.sum())

    def allowance(self, log: Log) -> Allowance:
        total = self.weight.sum()
        value = self.earned.sum() / total
        errors, centred = (self.earned - value * self.weight) / total, np.array([0, -value, 1])
        variance = centred @ self.products @ centred / total**2
        heavy_rows = self.products[1, 1] / self.heavy**2
        shares = self.weight / total
        return Allowance.of(log, shares, errors, variance, 1 / self.heavy_share, heavy_rows)

    @property
    def effective_rows(self) -> float:
        return float(self.weight.sum() ** 2 / self.products[1, 1])

    @property
    def effective_positives(self) -> float:
        total, squares = self.positive_powers
        return float(total**2 / squares) if squares else 0.0

    @property
    def heavy(self) -> float:
        """The uw of the rows that make the variance: how heavy an unseen click is likely to be."""
        return float(self.cubes / self.products[1, 1])

    @property
    def heavy_score(self) -> float:
        """A heavy row's uw, counted in rows of average u."""
        return max(float(self.heavy * self.count / self.rows.sum()), 1.0)

    @property
    def heavy_share(self) -> float:
        return float(self.heavy / self.weight.sum())
