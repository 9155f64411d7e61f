"""How a policy fills some displays: the chance of each ranking of their slots.

Arrays are displays by positions, and then by slots. A ranking holds slots, and is padded with -1.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from replay.arrays import Flags, Floats, Integers
from replay.categorical import draw
from replay.errors import Unanswerable


def at(values: Floats, slots: Integers) -> Floats:
    """The value of one slot in each position, or 0 for padding."""
    return np.take_along_axis(values, slots[:, :, None], axis=2)[:, :, 0] * (slots >= 0)


def above(chances: Floats) -> Floats:
    """The product over the positions above each."""
    return np.hstack([np.ones((len(chances), 1)), chances[:, :-1].cumprod(axis=1)])


class Law(ABC):
    @property
    @abstractmethod
    def marginals(self) -> Floats:
        """The chance of each slot in each position."""

    @abstractmethod
    def conditionals(self, shown: Integers) -> Floats:
        """The same, given what was shown above. Raises Unanswerable if that is unknown."""

    @abstractmethod
    def drawn(self, rng: np.random.Generator) -> Integers:
        """A ranking for each display. Raises Unanswerable likewise."""

    # A law that can give these without an array of every slot does so.

    def marginal(self, slots: Integers) -> Floats:
        return at(self.marginals, slots)

    def conditional(self, shown: Integers) -> Floats:
        return at(self.conditionals(shown), shown)

    def mean(self, values: Floats) -> Floats:
        return np.einsum("dks,dks->dk", self.marginals, values)

    def conditional_mean(self, shown: Integers, values: Floats) -> Floats:
        return np.einsum("dks,dks->dk", self.conditionals(shown), values)


@dataclass(frozen=True, eq=False)
class Certain(Law):
    ranking: Integers
    slots: int

    @cached_property
    def marginals(self) -> Floats:
        return (self.ranking[:, :, None] == np.arange(self.slots)).astype(np.float64)

    def conditionals(self, shown: Integers) -> Floats:
        return self.marginals

    def drawn(self, rng: np.random.Generator) -> Integers:
        return self.ranking

    def marginal(self, slots: Integers) -> Floats:
        return ((slots == self.ranking) & (slots >= 0)).astype(np.float64)

    def conditional(self, shown: Integers) -> Floats:
        return self.marginal(shown)

    def mean(self, values: Floats) -> Floats:
        return at(values, self.ranking)

    def conditional_mean(self, shown: Integers, values: Floats) -> Floats:
        return self.mean(values)


def unused(eligible: Flags, shown: Integers) -> Flags:
    """The slots that are still free in each position."""
    free = np.repeat(eligible[:, None], shown.shape[1], axis=1)
    for k in range(shown.shape[1] - 1):
        rows = np.flatnonzero(shown[:, k] >= 0)
        free[rows, k + 1 :, shown[rows, k]] = False
    return free


def by_score(scores: Floats, length: int) -> Integers:
    """The highest first. A slot at minus infinity is never shown."""
    order = np.argsort(-scores, axis=1, kind="stable")[:, :length]
    order[np.take_along_axis(scores, order, axis=1) == -np.inf] = -1
    return np.pad(order, ((0, 0), (0, length - order.shape[1])), constant_values=-1)


@dataclass(frozen=True, eq=False)
class Shuffled(Law):
    """Every ranking of the eligible slots alike."""

    eligible: Flags  # displays by slots
    length: int

    @cached_property
    def _left(self) -> Integers:
        return self.eligible.sum(axis=1, keepdims=True) - np.arange(self.length)

    @cached_property
    def _chance(self) -> Floats:
        return (self._left > 0) / self._left[:, :1]

    @cached_property
    def marginals(self) -> Floats:
        return self._chance[:, :, None] * self.eligible[:, None]

    def conditionals(self, shown: Integers) -> Floats:
        return unused(self.eligible, shown) / self._left.clip(1)[:, :, None]

    def drawn(self, rng: np.random.Generator) -> Integers:
        keys = np.where(self.eligible, rng.random(self.eligible.shape), -np.inf)
        return by_score(keys, self.length)

    def marginal(self, slots: Integers) -> Floats:
        return self._chance * (slots >= 0) * np.take_along_axis(self.eligible, slots, axis=1)

    def conditional(self, shown: Integers) -> Floats:
        possible = self.marginal(shown) > 0
        for k in range(self.length - 1):
            possible[:, k + 1 :] &= shown[:, k + 1 :] != shown[:, k, None]
        return possible / self._left.clip(1)

    def mean(self, values: Floats) -> Floats:
        return self._chance * np.einsum("dks,ds->dk", values, self.eligible.astype(np.float64))


@dataclass(frozen=True, eq=False)
class Mixture(Law):
    """Each display is drawn whole from one law or, with the chance `share`, from the other."""

    usual: Law
    other: Law
    share: float | Floats  # one for all, or a column of one for each display

    @cached_property
    def marginals(self) -> Floats:
        return _mixed(
            np.atleast_2d(self.share)[..., None], self.usual.marginals, self.other.marginals
        )

    def conditionals(self, shown: Integers) -> Floats:
        parts = (each.conditionals(shown) for each in (self.usual, self.other))
        return _mixed(self._share_given(shown)[:, :, None], *parts)

    def drawn(self, rng: np.random.Generator) -> Integers:
        usual, other = self.usual.drawn(rng), self.other.drawn(rng)
        return np.where(rng.random((len(usual), 1)) < self.share, other, usual)

    def marginal(self, slots: Integers) -> Floats:
        return _mixed(self.share, self.usual.marginal(slots), self.other.marginal(slots))

    def conditional(self, shown: Integers) -> Floats:
        parts = (each.conditional(shown) for each in (self.usual, self.other))
        return _mixed(self._share_given(shown), *parts)

    def mean(self, values: Floats) -> Floats:
        return _mixed(self.share, self.usual.mean(values), self.other.mean(values))

    def conditional_mean(self, shown: Integers, values: Floats) -> Floats:
        parts = (each.conditional_mean(shown, values) for each in (self.usual, self.other))
        return _mixed(self._share_given(shown), *parts)

    def _share_given(self, shown: Integers) -> Floats:
        """The chance that the other law is at work, given what is above."""
        other = self.share * above(self.other.conditional(shown))
        total = other + (1 - self.share) * above(self.usual.conditional(shown))
        return other / np.where(total > 0, total, 1)


def _mixed(share: float | Floats, usual: Floats, other: Floats) -> Floats:
    return (1 - share) * usual + share * other


def exploring(law: Law, eligible: Flags, length: int, share: float | Floats) -> Law:
    return Mixture(law, Shuffled(eligible, length), share) if np.any(share) else law


@dataclass(frozen=True, eq=False)
class ByPosition(Law):
    """Chances for each position alone, which say how they go together only if arms may repeat."""

    chances: Floats
    independent: bool

    @property
    def marginals(self) -> Floats:
        return self.chances

    def conditionals(self, shown: Integers) -> Floats:
        self._require_independence()
        return self.chances

    def drawn(self, rng: np.random.Generator) -> Integers:
        self._require_independence()
        slots = draw(self.chances.reshape(-1, self.chances.shape[2]), rng)
        return np.where(self.chances.any(axis=2), slots.reshape(self.chances.shape[:2]), -1)

    def _require_independence(self) -> None:
        if not self.independent:
            raise Unanswerable(
                "It gives each position's probabilities alone, and this method needs those of "
                "whole rankings. Give it as rankings, or as scores."
            )
