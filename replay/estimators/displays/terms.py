"""What each estimator makes of each row of some displays.

Every one is a mean over rows of d + w (r - q), as in `WeightedSums`, with q = d = 0 if it has no
model. Arrays are displays by positions, and a single column stands for every position.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.errors import Unanswerable
from replay.log import values
from replay.log.displays.layout import Layout
from replay.log.displays.whole import Displays
from replay.log.log import Log
from replay.model.position_effects import PositionEffects
from replay.model.reader import Appeal, Reader, fresh, reactions
from replay.model.reward import RewardModel
from replay.policies.ranking.laws import Law, above, at
from replay.runtime.tasks import generator

_LEAST_REACH = 0.01


class Terms(NamedTuple):
    w: Floats  # its mean is 1 in every position
    q: Floats | None = None
    d: Floats | None = None
    tilt: Floats | None = None  # on w, for the rates of outcomes
    slopes: Floats | None = None  # of the sum of u w r, in the logarithms of the position effects


@dataclass(frozen=True, eq=False)
class Models:
    """Each may instead be the reason that there is none."""

    reader: Reader | Unanswerable
    effects: PositionEffects | Unanswerable
    reward: RewardModel | None = None  # for the methods that take each row alone


def known_marginals(log: Log) -> bool:
    assert log.layout
    return log.layout.kind == "marginal" or log.layout.uniform or bool(log.layout.marginals)


def known_conditionals(log: Log) -> bool:
    assert log.layout
    return log.layout.kind == "conditional" or log.layout.uniform


@dataclass(frozen=True, eq=False)
class Logged:
    """Some displays, with what all policies share. An absent position has propensity 1."""

    log: Log
    displays: Displays
    models: Models
    seed: int = 0

    @property
    def layout(self) -> Layout:
        assert self.log.layout
        return self.log.layout

    @cached_property
    def stated(self) -> Floats:
        return self.displays.grid(self.displays.rows.propensity, 1.0)

    @cached_property
    def choices(self) -> Integers:
        return self.displays.choices(len(self.log.problem.arms))[:, None]

    @cached_property
    def marginal(self) -> Floats:
        layout, table = self.layout, self.displays.rows.table
        if not known_marginals(self.log):
            raise Unanswerable(
                "This method needs each arm's marginal propensity in its position, and the log "
                "has only another kind. If you have both, name the `marginal_propensity` too."
            )
        if layout.uniform and layout.kind != "marginal":
            return 1 / np.where(self.displays.present, self.choices, 1)
        if layout.marginals and table is not None:
            return self.displays.grid(values.numbers(table[layout.marginals]), 1.0)
        return self.stated

    @cached_property
    def conditional(self) -> Floats:
        if not known_conditionals(self.log):
            raise Unanswerable(
                "This method needs each arm's propensity given the arms above it, and the log has "
                "only another kind."
            )
        if self.layout.kind == "conditional":
            return self.stated
        return 1 / np.where(
            self.displays.present, self.choices - np.arange(self.displays.length), 1
        )

    @property
    def reader(self) -> Reader:
        if isinstance(self.models.reader, Unanswerable):
            raise Unanswerable(str(self.models.reader))
        return self.models.reader

    @cached_property
    def appeal(self) -> Appeal:
        return self.reader.appeal(self.displays)

    @cached_property
    def logged_appeal(self) -> Appeal:
        return Appeal(*(at(each, self.displays.shown) for each in self.appeal))

    @cached_property
    def fresh(self) -> Floats:
        return fresh(self.displays).astype(np.float64)

    @cached_property
    def revenue(self) -> Floats | None:
        model = self.models.reward
        return self.displays.grid(model.expected_revenue(self.displays.rows)) if model else None


@dataclass(frozen=True, eq=False)
class Trial:
    """One policy on those displays."""

    logged: Logged
    law: Law

    @property
    def displays(self) -> Displays:
        return self.logged.displays

    @cached_property
    def own_weight(self) -> Floats:
        return self.law.marginal(self.displays.shown) / self.logged.marginal

    @cached_property
    def conditional(self) -> Floats:
        return np.where(self.displays.present, self.law.conditional(self.displays.shown), 1)

    @cached_property
    def weight_so_far(self) -> Floats:
        return (self.conditional / self.logged.conditional).cumprod(axis=1)

    @cached_property
    def anywhere(self) -> Floats:
        """Displays by j by k: the policy's chance of putting in position j the arm shown in k."""
        shown, present = self.displays.shown, self.displays.present
        columns = (np.broadcast_to(arm[:, None], shown.shape) for arm in shown.T)
        return np.stack([self.law.marginal(each) * present for each in columns], axis=2)

    @cached_property
    def expected(self) -> Appeal:
        return Appeal(*map(self.law.mean, self.logged.appeal))

    @cached_property
    def to_come(self) -> tuple[Floats, Floats]:
        """The model's revenue below each position: after a reaction, and how much more without."""
        (revenue, chance), persistence = self.expected, self.logged.reader.persistence
        after, more = np.zeros((2, *revenue.shape))
        for k in range(self.displays.length - 1, 0, -1):
            after[:, k - 1] = after[:, k] + persistence[k] * revenue[:, k]
            more[:, k - 1] = (1 - persistence[k]) * revenue[:, k] + (1 - chance[:, k]) * more[:, k]
        return after, more


def slate_ips(trial: Trial) -> Terms:
    if trial.logged.layout.kind == "joint":
        return Terms(trial.conditional.prod(axis=1, keepdims=True) / trial.logged.stated[:, :1])
    return Terms(trial.weight_so_far[:, -1:])


def rips(trial: Trial) -> Terms:
    return Terms(trial.weight_so_far)


def iips(trial: Trial) -> Terms:
    return Terms(trial.own_weight)


def row_by_row(trial: Trial) -> Terms:
    """For the methods that know nothing of displays."""
    if (revenue := trial.logged.revenue) is None:
        return iips(trial)
    return Terms(trial.own_weight, at(revenue, trial.displays.shown), trial.law.mean(revenue))


def cascade_dr(trial: Trial) -> Terms:
    logged, (after, more) = trial.logged, trial.to_come
    (revenue, chance), read = logged.appeal, logged.reader.attention(logged.fresh)
    open_ = logged.fresh * more
    values = read[:, :, None] * revenue - open_[:, :, None] * chance + (open_ + after)[:, :, None]
    return with_values(trial, values)


def with_values(trial: Trial, values: Floats) -> Terms:
    """Cascade-DR (Kiyohara et al. 2022). `values` guess, for each slot in each position, the
    revenue from there down. They may depend on anything above."""
    shown, weight = trial.displays.shown, trial.weight_so_far
    before = np.hstack([np.ones((len(weight), 1)), weight[:, :-1]])
    return Terms(weight, at(values, shown), before * trial.law.conditional_mean(shown, values))


def cascade(trial: Trial) -> Terms:
    """The reader model's revenue for a ranking that the policy draws, corrected for its errors.

    Each logged arm corrects the model's revenue there, and its chance of ending the reading. Both
    are scaled from how far the logged display is read to how far the policy's would be. What is
    left of the model's errors is of second order, and no weight spans several positions.
    """
    logged, displays, w = trial.logged, trial.displays, trial.own_weight
    reader, own, reward = logged.reader, logged.logged_appeal, displays.grid(displays.rows.reward)
    drawn = trial.law.drawn(generator(logged.seed, f"rankings from row {displays.rows.row[0]}"))
    revenue, chance = (at(each, drawn) for each in logged.appeal)
    reach, logged_reach = above(1 - trial.expected.chance), above(1 - own.chance).clip(_LEAST_REACH)
    tilt = reader.attention(reach) / reader.attention(logged_reach)
    miss = tilt * (reward - reader.attention(logged.fresh) * own.revenue)
    surprise = logged.fresh * reach / logged_reach * (reactions(displays) - own.chance)
    modelled = reader.attention(above(1 - chance)) * revenue
    return Terms(w, reward - miss + surprise * trial.to_come[1], modelled, tilt)


def pbm(trial: Trial) -> Terms:
    """A reaction counts wherever the policy would put that arm, by how often that is looked at."""
    displays, found, chances = trial.displays, trial.logged.models.effects, trial.logged.marginal
    if isinstance(found, Unanswerable):
        raise Unanswerable(str(found))
    looks = displays.present * found.effects
    looks = looks / looks.sum(axis=1, keepdims=True)
    parts = looks[:, :, None] * trial.anywhere / chances[:, None]
    w, paid = parts.sum(axis=1), displays.grid(displays.rows.reward * displays.rows.weight)
    return Terms(w, slopes=np.einsum("djk,dk->j", parts, paid) - (w * paid).sum(axis=1) @ looks)


def pseudo_inverse(trial: Trial) -> Terms:
    """Swaminathan et al. (2017), in closed form for uniformly random rankings without repeats."""
    if not trial.logged.layout.uniform:
        raise Unanswerable(
            "This method needs the logging policy's chance of every pair of arms, which is known "
            "only if its rankings are uniformly random."
        )
    arms, length = trial.logged.choices[:, 0], trial.displays.sizes
    in_place, in_common = np.einsum("dkk->d", trial.anywhere), trial.anywhere.sum(axis=(1, 2))
    # Where every arm is shown all are in common, and that term is a constant.
    spare = np.where(arms > length, (in_common - length) / (arms - length).clip(1), -1)
    return Terms((1 + (arms - 1) * (in_place + spare))[:, None])
