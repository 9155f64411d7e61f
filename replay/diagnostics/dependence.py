"""Tests whether what a position earns depends on the rest of its display.

Keen readers react in every position, so reactions that go together prove nothing. The tests ask
instead about the *arms* elsewhere, which chance put there, and about reactions that exclude one
another. Arrays are displays by positions.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, ndtr, pdtr

from replay.arrays import Floats, Integers
from replay.inference.assumptions import Assumption
from replay.log.displays.whole import Displays
from replay.log.splitting import by_group, fold_of
from replay.model.cross_fitting import FOLDS
from replay.model.reader import Fit, fresh, reactions

# Error rates: where a false alarm only leads to another precise estimator, and where it may not.
_READILY, _RELUCTANTLY = 0.01, 0.001
_FEWEST_REACTIONS = 20
_SWEEPS = 4
_STOPPING = "reactions are rarer after a reaction above"
_ABOVE = "what a position earns depends on the arms above it"


def rejected_by(
    sample: Displays, fit: Fit, chances: Floats, shared_reward: bool
) -> dict[Assumption, str]:
    """Each assumption that the log rejects, and why. `chances` are those of the logged arms."""
    if sample.length < 2 or reactions(sample).sum() < _FEWEST_REACTIONS:
        return {}
    tests, found = _Tests(sample, fit, chances), {}
    if tests.bending() < _READILY:
        found[Assumption.ADDITIVE] = "good arms together do not earn the sum of their parts"
    if shared_reward:
        return found
    plain, stopping = tests.residuals(False), tests.residuals(True)
    if stops := tests.stopping() < _READILY:
        found |= dict.fromkeys((Assumption.INDEPENDENT, Assumption.ADDITIVE), _STOPPING)
    elif tests.on_above(plain) < _READILY / 2 or tests.on_pairs(plain) < _RELUCTANTLY:
        found[Assumption.INDEPENDENT] = _ABOVE
    alpha = _RELUCTANTLY if stops else _READILY / 2
    if tests.on_above(stopping) < alpha or tests.on_pairs(stopping) < _RELUCTANTLY:
        found[Assumption.CASCADE] = f"{_ABOVE}, beyond the reactions that they drew"
    if tests.on_below(stopping if stops else plain) < _RELUCTANTLY:
        found[Assumption.FROM_THE_TOP] = "what a position earns depends on the arms below it"
    return found


@dataclass(frozen=True, eq=False)
class _Residuals:
    """Of the reward, centred within cells of rows that should earn alike."""

    cells: Integers
    weight: Floats
    errors: Floats

    def centred(self, values: Floats) -> Floats:
        cells, weight = self.cells.ravel(), self.weight.ravel()
        means = np.bincount(cells, weight * values.ravel()) / np.bincount(cells, weight).clip(
            1e-300
        )
        return values - means[self.cells]

    @cached_property
    def terms(self) -> Floats:
        return self.weight * self.centred(self.errors)


@dataclass(frozen=True, eq=False)
class _Tests:
    """Each returns a p-value."""

    sample: Displays
    fit: Fit
    chances: Floats

    @cached_property
    def arm(self) -> Integers:
        return self.sample.grid(self.sample.rows.arm).astype(np.int64)

    @cached_property
    def inverse(self) -> Floats:
        """Weights that undo the logger's targeting, which would pass for dependence."""
        inverse = self.sample.present / self.chances
        return np.minimum(inverse, np.quantile(inverse[self.sample.present], 0.995))

    @cached_property
    def lead(self) -> Floats:
        """Of each logged arm, over the others on offer."""
        return self.inverse * (self.fit.logged.revenue - self.fit.usual)

    @cached_property
    def _cells(self) -> Integers:
        return self.arm * self.sample.length + np.arange(self.sample.length)

    def residuals(self, may_stop: bool) -> _Residuals:
        sample, expected = self.sample, self.fit.logged.revenue
        # Each fold's model has errors of its own, which are in both the residuals and the leads.
        cells = self._cells * FOLDS + fold_of(sample.tops.unit, FOLDS)[:, None]
        reward = sample.grid(sample.rows.reward)
        if may_stop:
            cells, expected = (
                2 * cells + fresh(sample),
                expected * self.fit.reader.attention(fresh(sample)),
            )
        return _Residuals(cells, self.inverse * sample.tops.weight[:, None], reward - expected)

    def stopping(self) -> float:
        """Rows after a reaction, against what their arms draw in those positions."""
        sample, reacted = self.sample, reactions(self.sample)
        later = sample.present & ~fresh(sample)
        cells, present = self._cells.ravel(), sample.present.ravel()
        drawn, shown = (np.bincount(cells, each) for each in (reacted.ravel(), present))
        others = (drawn[self._cells] - reacted) / (shown[self._cells] - 1).clip(1)
        expected, seen = others[later].sum(), reacted[later].sum()
        # Where most rows react, the count varies less than a Poisson one.
        scale = max((others * (1 - others))[later].sum() / max(expected, 1e-300), 0.01)
        return float(pdtr(seen / scale, expected / scale))

    def on_above(self, residuals: _Residuals) -> float:
        above = residuals.centred(self.lead.cumsum(axis=1) - self.lead)
        return self._of_sum((residuals.terms * above).sum(axis=1))

    def on_below(self, residuals: _Residuals) -> float:
        """An arm that is above cannot be below, so what that explains is taken out."""
        so_far = self.lead.cumsum(axis=1)
        above, below = (
            residuals.centred(each) for each in (so_far - self.lead, so_far[:, -1:] - so_far)
        )
        weighted = residuals.weight * above
        slope = (weighted * below).sum(axis=0) / (weighted * above).sum(axis=0).clip(1e-300)
        return self._of_sum((residuals.terms * (below - slope * above)).sum(axis=1))

    def on_pairs(self, residuals: _Residuals) -> float:
        """Effects that do not go with appeal: of one arm on all below it, or on another arm."""
        terms, arm, inverse = residuals.terms, self.arm, self.inverse[:, :-1]
        below = terms[:, :0:-1].cumsum(axis=1)[:, ::-1]
        pairs = arm[:, :-1] * (arm.max() + 1) + arm[:, 1:]
        alone = self._of_cells(arm[:, :-1], inverse * below)
        return 2 * min(alone, self._of_cells(pairs, inverse * terms[:, 1:]))

    def bending(self) -> float:
        """Whether a display's revenue is curved in the sum of its arms' appeal."""
        sample, logged = self.sample, self.fit.logged.revenue
        lead, usual = (logged - self.fit.usual).sum(axis=1), self.fit.usual.sum(axis=1)
        own = ((logged - self.fit.usual) ** 2).sum(axis=1)
        plain = np.column_stack([np.ones(len(sample)), sample.sizes, usual, lead, own])
        both = np.column_stack([sample.grid(sample.rows.reward).sum(axis=1), lead**2 - own])
        errors, curve = map(self._beyond_parts, (both - plain @ np.linalg.lstsq(plain, both)[0]).T)
        return self._of_sum(errors * curve)

    def _beyond_parts(self, totals: Floats) -> Floats:
        """Less their fit by a part for each arm in each position, by backfitting."""
        fold = fold_of(self.sample.tops.unit, FOLDS)
        cells = np.where(self.sample.present, self.arm + 1, 0).T * FOLDS + fold
        for arm in [*cells] * _SWEEPS:
            totals = totals - (np.bincount(arm, totals) / np.bincount(arm).clip(1))[arm]
        return totals

    def _of_sum(self, terms: Floats) -> float:
        by_unit = by_group(self.sample.tops.unit, terms)
        spread = np.linalg.norm(by_unit)
        return float(2 * ndtr(-abs(by_unit.sum()) / spread)) if spread > 1e-12 else 1.0

    @cached_property
    def _units(self) -> Integers:
        return np.unique(self.sample.tops.unit, return_inverse=True)[1]

    def _of_cells(self, cells: Integers, terms: Floats) -> float:
        """The sum of the squares of cells' totals, against a chi-square law with its moments."""
        units = self._units.max() + 1
        if units < len(self.sample):  # a user's terms in a cell are not independent
            keys, place = np.unique(cells * units + self._units[:, None], return_inverse=True)
            cells, terms = keys // units, np.bincount(place.ravel(), terms.ravel()) * 1.0
        if cells.max() > 2**22:
            cells = np.unique(cells, return_inverse=True)[1]
        cells, terms = cells.ravel(), terms.ravel()
        squares = terms * terms
        totals, own = np.bincount(cells, terms), np.bincount(cells, squares)
        variance = 2 * (own @ own - squares @ squares)
        if variance <= 0:
            return 1.0
        # With rare reactions the law is skewed by the few pairs of them that share a cell.
        cubes = np.bincount(cells, squares * terms)
        third = 4 * (cubes @ cubes - (squares * squares) @ squares) + 8 * (own * own) @ own
        scale = third / (4 * variance)
        freedom = variance / (2 * scale**2)
        return float(chdtrc(freedom, max((totals @ totals - own.sum()) / scale + freedom, 0)))
