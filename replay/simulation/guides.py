"""Values that are quick to work out in many drawn environments, and that move as a policy's does.

A long run is costly, so only a few environments are played, which says little of how far they
differ. A guide's spread says that, and the runs need only tell the policy from its guide.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from replay.arrays import Floats
from replay.errors import Unanswerable
from replay.log.batch import Batch
from replay.log.problem import Problem
from replay.policies.contract import Frozen
from replay.policies.specs import Policy
from replay.simulation.environment import Environment

ENVIRONMENTS = 100
_MOST_ROWS, _MOST_CELLS = 4000, 2_000_000


class Guide(NamedTuple):
    """Revenue in each environment, the played ones first."""

    uniform: Floats
    goal: Floats  # a frozen policy's own, or that of the best choices that a learner could make
    best: Floats

    def like(self, values: Floats) -> Floats:
        """As far from uniform choice to the goal as these revenues of the played environments."""
        played = slice(len(values))
        gap = (self.goal - self.uniform)[played].mean()
        share = (values.mean(axis=0) - self.uniform[played].mean()) / (gap or np.inf)
        return (self.uniform + np.multiply.outer(share.clip(0, 1), self.goal - self.uniform)).T


def guides_for(
    policies: Sequence[Policy], environments: Iterable[Environment], problem: Problem, pool: Batch
) -> list[Guide]:
    """All on the same rows, whose luck therefore cancels. `pool` is in a random order."""
    arms = len(problem.arms)
    rows = pool.take(slice(min(_MOST_ROWS, _MOST_CELLS // pool.offered(arms).shape[1])))
    offered, share = rows.offered(arms), rows.weight / rows.weight.sum()
    eligible = offered >= 0
    even = eligible * (share / eligible.sum(axis=1))[:, None]
    frozen = {}
    for policy in (each for each in policies if isinstance(each, Frozen)):
        with suppress(Unanswerable):  # its runs will say why
            frozen[policy.name] = policy.distribution(problem, rows) * share[:, None]

    def of_one_arm(revenue: Floats) -> float:
        if not rows.candidates.shape[1]:
            return float((share @ revenue).max())
        totals, offers = (
            np.bincount(offered[eligible], w[eligible]) for w in (even * revenue, even)
        )
        means = np.where(eligible, (totals / offers.clip(1e-300))[offered], -np.inf)
        return float(share @ revenue[np.arange(len(rows)), means.argmax(axis=1)])

    found = []
    for environment in environments:
        revenue = environment.expected_revenue(rows)
        best = share @ revenue.max(axis=1, where=eligible, initial=-np.inf)
        own = (np.vdot(chances, revenue) for chances in (even, *frozen.values()))
        found.append([best, of_one_arm(revenue), *own])
    best, one_arm, uniform, *of_frozen = np.array(found).T
    goals = dict(zip(frozen, of_frozen, strict=True))
    return [
        Guide(uniform, goals.get(each.name, best if each.sees_context else one_arm), best)
        for each in policies
    ]
