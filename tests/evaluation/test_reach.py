"""How far replay reaches: past a rare propensity, with one run, and among repeat users."""

import numpy as np
import polars as pl
import pytest

import replay
from replay.estimators.replay.forecast import forecast
from replay.log.splitting import GROUPS, halves
from tests.evaluation.logs import even_table, read, score


def replayed(log, policy="thompson", method="replay", **settings):
    result = replay.evaluate(log, [policy], [method], workers=1, progress=False, **settings)
    return score(result, getattr(policy, "name", policy), method)


def test_one_rare_propensity_costs_a_bounded_error_and_not_the_horizon():
    frame = even_table([0.1, 0.2], 10_000)
    plain, rare = read(frame), read(frame.with_columns(frame["p"].scatter(7, 0.02)))
    assert forecast(rare).horizon == forecast(plain).horizon
    lost = (1 / 0.02 - 1 / 0.5) / 10_000
    exact, bounded = replayed(plain), replayed(rare)
    assert bounded["value"] == exact["value"] and "0.48% of its choices" in bounded["note"]
    assert bounded["low"] == pytest.approx(exact["low"] * (1 - lost), rel=1e-3)
    assert bounded["high"] == pytest.approx(exact["high"] + lost * (1 - exact["high"]), rel=1e-3)


def test_an_arm_that_is_rare_everywhere_still_sets_the_limit():
    rare = np.arange(10_000) % 1000 == 0
    frame = even_table([0.1, 0.2], 10_000).with_columns(arm=rare, p=np.where(rare, 0.001, 0.999))
    assert (forecast(read(frame)).threshold, forecast(read(frame)).uncovered) == (0.001, 0)


@pytest.mark.parametrize("order", ["shuffled", "time"])
def test_a_horizon_that_fits_only_once_is_scored(order):
    log = read(even_table([0.1] * 10, 10_000))
    found = replayed(log, horizon=800, order=order)
    assert found["runs"] == 24 and found["low"] < 0.1 < found["high"] < 0.15
    assert "no run can pass 910" in replayed(log, horizon=950)["note"]


class Memoriser:
    """Shows a user an arm that they have clicked, and otherwise one at random."""

    name = "memoriser"

    def __init__(self):
        self.clicked = {}

    def choose(self, context, arms, rng):
        return self.clicked.get(context[0], arms[rng.integers(len(arms))])

    def update(self, context, arm, outcome, reward):
        if reward:
            self.clicked[context[0]] = arm


@pytest.mark.parametrize(
    ("method", "order"), [("replay", "shuffled"), ("replay", "time"), ("dr-ns", "shuffled")]
)
def test_a_learner_gains_nothing_from_meeting_a_repeated_row_again(method, order):
    events = even_table([0.3, 0.3], 300).with_columns(impression_id=pl.col("t"))
    frame, settings = pl.concat([events] * 8), {"shuffles": 4, "order": order}
    found = replayed(read(frame, context="t"), Memoriser(), method, **settings)
    assert found["value"] == pytest.approx(frame["click"].mean(), abs=0.04)
    if (method, order) == ("replay", "shuffled"):
        by_row = replayed(read(frame, context="t", user="none"), Memoriser(), **settings)
        assert by_row["value"] > frame["click"].mean() + 0.06


def test_halves_differ_by_at_most_one_group():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet(np.full(GROUPS, 0.01))
    for _ in range(20):
        assert abs(shares[halves(shares, rng)].sum() - 0.5) <= shares.max() / 2
