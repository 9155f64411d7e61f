"""The chances of rankings."""

from itertools import permutations

import numpy as np
import pytest

from replay.policies.ranking.laws import Certain, Law, Shuffled, exploring
from replay.policies.ranking.plackett_luce import PlackettLuce
from tests.displays.logs import enumerated_marginals


@pytest.mark.parametrize("spread", [0, 1, 8, 30, 1000])
def test_plackett_luce_marginals_equal_those_by_enumeration(spread):
    logits = np.random.default_rng(spread).uniform(-spread, spread, (3, 6))
    logits[2, 4:] = -np.inf
    for found, each in zip(PlackettLuce(logits, 4).marginals, logits, strict=True):
        kept = each > -np.inf
        assert found[:, kept] == pytest.approx(enumerated_marginals(each[kept], 4), abs=1e-7)
        assert not found[:, ~kept].any()


def by_kinds(logits, counts, length):
    """Exactly, for arms of a few kinds: only how many of each are left matters."""
    marginals, states = np.zeros((length, len(counts))), {tuple(counts): 1.0}
    for k in range(length):
        following = {}
        for left, chance in states.items():
            kinds = np.flatnonzero(left)
            mass = np.log(np.array(left)[kinds]) + logits[kinds]
            for kind, share in zip(kinds, np.exp(mass - np.logaddexp.reduce(mass)), strict=True):
                marginals[k, kind] += chance * share
                after = tuple(n - (j == kind) for j, n in enumerate(left))
                following[after] = following.get(after, 0) + chance * share
        states = following
    return (marginals / counts).repeat(counts, axis=1)


@pytest.mark.parametrize(
    "logits",
    [
        [0, 0, 0, 0, 0],
        [2, 1, 0, -1, -2],
        [12, 9, 3, 1, 0],
        [1000, 999, 0, -999, -1000],
        [1000, -1000, -1000.5, -1001, -1003],
        [-1000, -1000, 1000, 999.5, 998],
    ],
)
def test_plackett_luce_marginals_for_50_arms_in_6_positions(logits):
    logits, counts = np.array(logits, float), [1, 1, 3, 15, 30]
    (found,) = PlackettLuce(logits.repeat(counts)[None], 6).marginals
    assert found == pytest.approx(by_kinds(logits, counts, 6), abs=1e-7)


RANKINGS = np.array(list(permutations(range(5), 3)))
ELIGIBLE = np.tile([True, True, False, True, True], (len(RANKINGS), 1))
FIXED = Certain(np.tile([3, 0, 1], (len(RANKINGS), 1)), 5)
SOFT = PlackettLuce(np.where(ELIGIBLE, [1, 0, 0, -1, 0.5], -np.inf), 3)


@pytest.mark.parametrize(
    "law",
    [FIXED, SOFT, Shuffled(ELIGIBLE, 3), *(exploring(e, ELIGIBLE, 3, 0.3) for e in (FIXED, SOFT))],
)
def test_a_laws_chances_agree_with_each_other_and_with_its_draws(law):
    joint = law.conditional(RANKINGS).prod(axis=1)
    marginals = [np.bincount(arms, joint, 5) for arms in RANKINGS.T]
    assert joint.sum() == pytest.approx(1)
    assert law.marginals[0] == pytest.approx(np.array(marginals), abs=1e-7)

    rng = np.random.default_rng(0)
    values = rng.random((len(RANKINGS), 3, 5))
    for name, arguments in (
        ("marginal", [RANKINGS]),
        ("conditional", [RANKINGS]),
        ("mean", [values]),
        ("conditional_mean", [RANKINGS, values]),
    ):
        assert getattr(law, name)(*arguments) == pytest.approx(getattr(Law, name)(law, *arguments))

    draws = np.concatenate([law.drawn(rng) for _ in range(300)])
    counts = (draws[:, None] == RANKINGS).all(axis=2).sum(axis=0)
    # At 4.5 standard errors, under 1 seed in 1,000 would fail.
    assert (abs(counts - len(draws) * joint) <= 4.5 * np.sqrt(len(draws) * joint)).all()
