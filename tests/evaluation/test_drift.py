import numpy as np
import polars as pl
import pytest

import replay
from replay.diagnostics.drift import drift_check
from replay.policies.specs import as_policy
from replay.simulation.logs import generated_log
from tests.evaluation.logs import ExploreThenCommit, even_table, read, score, skewed_environment


def swapping_log(rows=20_000):
    """The better arm changes halfway. The file is not in time order."""
    rates = np.repeat([[0.6, 0.2], [0.2, 0.6]], rows // 2, axis=0)
    return read(even_table(rates, rows).sample(fraction=1, shuffle=True, seed=0), time="t")


def test_a_drifting_log_is_replayed_in_time_order():
    result = replay.evaluate(swapping_log(), [ExploreThenCommit(100)], ["replay"], shuffles=4)
    found = score(result, "explore-then-commit")
    assert result.record.study["order"] == "time"
    assert found["last_value"] == pytest.approx(0.2, abs=0.04)  # it stays on the arm that faded
    assert found["value"] == pytest.approx(0.4, abs=0.03)


def test_shuffling_on_request_hides_the_drift_and_says_so():
    result = replay.evaluate(swapping_log(), ["thompson"], ["replay"], order="shuffled", shuffles=4)
    assert score(result, "thompson")["last_value"] == pytest.approx(0.4, abs=0.04)
    assert any("shuffled anyway" in check.message for check in result.record.checks)


def test_arms_that_come_and_go_count_as_drift():
    table = even_table([0.1, 0.1], 4000).with_columns(first=pl.col("t") // 2000)
    table = table.with_columns(
        arm=pl.col("arm") + pl.col("first"), offered=pl.concat_list("first", pl.col("first") + 1)
    )
    check = drift_check(read(table, time="t", candidates="offered"))
    assert check.status == "warn" and "come and go" in check.message


def test_a_rare_click_rate_that_doubles_is_seen_across_many_arms():
    rates = np.repeat([[0.004] * 80, [0.008] * 80], 30_000, axis=0)
    assert drift_check(read(even_table(rates, 60_000), time="t")).status == "warn"


def test_steady_logs_rarely_raise_the_alarm():
    """Some have a learning logger. At a true rate of 1.5%, this fails 1 time in 250."""
    learner = as_policy("epsilon-greedy:epsilon=0.3")
    logs = [read(even_table([0.01, 0.02, 0.3], 3000, seed)) for seed in range(50)]
    logs += [generated_log(skewed_environment(), 3000, seed, learner) for seed in range(50)]
    assert sum(drift_check(log).status == "warn" for log in logs) <= 5


@pytest.mark.parametrize("arms, horizon", [(20, None), (4, 500)])
def test_runs_in_time_order_reach_the_end_of_the_log(arms, horizon):
    """All arms are equal, so a run that stopped before the slump would seem to win."""
    rates = np.repeat([[0.3] * arms, [0.03] * arms], [4800, 1200], axis=0)
    log = read(even_table(rates, 6000), time="t")
    result = replay.evaluate(log, ["thompson"], ["replay"], horizon=horizon)
    found = score(result, "thompson")
    assert result.winner is None
    assert found["low"] < 0.246 < found["high"] < 0.29
    assert found["last_value"] == pytest.approx(0.03, abs=0.025)


def test_users_who_come_in_bursts_are_no_drift():
    """The check errs 1 time in 100, so 3 of 20 would come 1 time in 1,000."""
    alarms = {"user_id": 0, "none": 0}
    for seed in range(20):
        rates = np.random.default_rng(seed).beta(0.5, 4, 200).repeat(50)
        table = even_table(np.outer(rates, [1, 1]), 10_000, seed + 100)
        table = table.with_columns(user_id=table["t"] // 50)
        for user in alarms:
            alarms[user] += drift_check(read(table, time="t", user=user)).status == "warn"
    assert alarms["user_id"] < 3 and alarms["none"] > 10
