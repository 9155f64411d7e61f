"""What a default study spares itself among very many arms or outcomes, on generated logs."""

import numpy as np
import polars as pl
import pytest

import replay
from replay.study.lineup import startable

ROLES = {"action": "arm", "outcome": "kind", "propensity": "p", "context": ["x", "y", "z"]}


def table(arm, outcomes=2):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(len(arm), 3)), ROLES["context"])
    return frame.with_columns(arm=arm, kind=rng.integers(outcomes, size=len(arm)), p=0.001)


def test_a_slow_learner_is_left_out_by_default_and_runs_when_named():
    revenue = {kind: kind for kind in range(50)}
    log = replay.read_log(table(np.arange(2000) % 4, 50), revenue=revenue, **ROLES)
    policies, checks = startable(log, None, None)
    assert {"linucb", "thompson"} <= {each.name for each in policies}
    assert [each.policy for each in checks] == ["mnl-bayes", "mnl-ucb"]
    assert "Name it" in checks[0].message
    assert [each.name for each in startable(log, ["mnl-bayes"], None)[0]] == ["mnl-bayes"]
    tuned = replay.tune(log, runs=2, shuffles=2, methods=["replay"], progress=False)
    assert set(checks) <= set(tuned.record.checks)


@pytest.mark.parametrize(("popular", "own"), [(0, 1), (2000, 4)])
def test_arms_get_slopes_only_if_a_typical_rows_arm_has_rows_to_learn_them(popular, own):
    arm = np.append(np.arange(3000) % 1500, np.zeros(popular, int))
    assert replay.fit(replay.read_log(table(arm), **ROLES)).design.own == own


def test_a_learner_without_context_ranks_arms_past_its_shortlist():
    rng, arms, rows = np.random.default_rng(0), 500, 60_000
    offered = (rng.integers(arms, size=(rows, 1)) + np.array([0, arms // 2])) % arms
    logged = pl.DataFrame({"offered": offered, "arm": offered[:, 0]}).with_columns(
        pl.col("offered").arr.to_list(), click=rng.random(rows) < offered[:, 0] / arms
    )
    roles = {"action": "arm", "outcome": "click", "candidates": "offered", "propensity": "uniform"}
    policy = replay.train(replay.read_log(logged, **roles), "thompson", explore=0)
    # Each pair's rates are 0.25 apart, over four standard errors: a miss has a chance under 0.1%.
    pairs = [[low, low + 125] for low in range(0, 375, 25)]
    chosen = policy.choose(pl.DataFrame({"offered": pairs}))
    assert chosen["arm"].cast(int).to_list() == [high for _, high in pairs]

    unlucky = logged.head(2000).with_columns(click=pl.col("arm") < 400)
    policy.update(replay.read_log(unlucky, **roles))
    chosen = policy.choose(pl.DataFrame({"offered": [[low, 495] for low in range(0, 300, 10)]}))
    assert set(chosen["arm"].cast(int)) == {495}
