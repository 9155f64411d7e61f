import numpy as np
import polars as pl
import pytest

import replay
from replay.estimators.frozen import logging_estimate
from replay.experiments.calibration.scenarios import VERDICTS, Scenario
from replay.experiments.calibration.study import by_method, write_calibration
from replay.experiments.calibration.trials import measure_scores, measure_verdicts
from tests.evaluation.logs import ExploreThenCommit, even_table, read

ARMS = ["fixed:arm=0", "fixed:arm=1", "fixed:arm=2"]


def verdict_of(rates, rows, policies=ARMS, methods=("replay",)):
    result = replay.evaluate(read(even_table(rates, rows)), policies, methods)
    return result, result.record.verdict


def test_a_clear_leader_wins_with_its_lift():
    result, verdict = verdict_of([0.1, 0.2, 0.1], 30_000)
    assert result.winner == "fixed:arm=1"
    assert verdict.lift.low < 0.2 - 0.4 / 3 < verdict.lift.high
    assert verdict.relative_lift.low < 0.5 < verdict.relative_lift.high
    assert f"{verdict.relative_lift.value:.1%} more" in verdict.text


def test_the_verdict_writes_a_large_revenue_out():
    table = even_table([0.1, 0.5], 3000)
    result = replay.evaluate(read(table, revenue={"true": 5000}), ARMS[:2], ["replay"])
    assert f"earns {result.scores['value'][1]:,.0f} per row" in result.record.verdict.text


def test_two_leaders_are_a_tie():
    result, verdict = verdict_of([0.2, 0.2, 0.1], 30_000)
    assert (result.winner, verdict.kind, sorted(verdict.leaders)) == (None, "tie", ARMS[:2])


def test_the_rows_asked_for_show_a_lift_of_a_tenth():
    table = pl.DataFrame({"arm": np.arange(1500) % 3, "click": np.arange(1500) < 75, "p": 1 / 3})
    verdict = replay.evaluate(read(table), ARMS, ["replay"]).record.verdict
    assert verdict.kind == "cannot-tell"
    # By partition: (2.39 + 0.84)^2 * 2 * 0.05 * 0.95 / 0.005^2 is 40,000.
    assert 25_000 < verdict.rows_needed < 80_000


def test_one_click_names_no_winner():
    table = even_table([0.0, 0.0, 0.0], 3000).with_columns(click=pl.col("t") == 5)
    assert replay.evaluate(read(table), ARMS, ["replay"]).winner is None


def test_a_simulation_alone_names_no_winner():
    result, verdict = verdict_of([0.1, 0.5, 0.1], 3000, methods=["simulation"])
    assert (result.winner, verdict.kind, verdict.leaders) == (None, "model-only", ARMS[1:2])


def test_a_policy_without_a_score_bars_a_winner():
    result, verdict = verdict_of([0.1, 0.5, 0.1], 3000, [*ARMS, "fixed:arm=9"])
    assert result.winner is None
    assert "'fixed:arm=9'" in verdict.text and "'fixed:arm=1' is best" in verdict.text


def test_wrong_propensities_bar_a_winner():
    table = even_table([0.1, 0.5, 0.1], 9000).with_columns(p=0.1)
    assert replay.evaluate(read(table), [*ARMS, "thompson"], ["replay"]).winner is None


def test_a_winner_on_estimated_propensities_says_so():
    log = read(even_table([0.1, 0.5, 0.1], 3000), propensity="estimate")
    result = replay.evaluate(log, ARMS, ["replay"])
    assert result.winner == ARMS[1] and "estimated propensities" in result.record.verdict.text


def test_anytime_differences_hold_whenever_both_intervals_do():
    log = read(even_table([0.1, 0.2, 0.1], 9000))
    result = replay.evaluate(log, ARMS[:2], ["replay"], anytime=True)
    gap = result.tables["differences"].filter(policy=ARMS[1], other=ARMS[0])
    assert gap["low"].item() < result.scores["low"][1] - result.scores["high"][0]


def test_differences_are_paired_on_shared_rows():
    table = even_table([0.3, 0.3, 0.3], 30_000)
    table = table.with_columns(mine=(pl.col("t") % 50 == 0).cast(pl.Int64))
    result = replay.evaluate(read(table), ["fixed:arm=0", "column:arm=mine"], ["replay"])
    gap = result.tables["differences"].filter(policy="fixed:arm=0", other="column:arm=mine")
    differing = table.filter(pl.col("mine") == 1, pl.col("arm") < 2).height
    by_hand = 2 * 2.24 * np.sqrt(0.21 * differing) / 10_000  # unpaired, it is seven times this
    assert by_hand * 0.9 < gap["high"][0] - gap["low"][0] < by_hand * 1.5


def test_sensitivity_matches_scoring_with_the_other_revenue():
    rng = np.random.default_rng(0)
    table = even_table([0.1, 0.1], 2000).with_columns(
        click=pl.Series(rng.choice(["none", "click", "hide"], 2000, p=[0.7, 0.2, 0.1]))
    )
    first, second = (
        replay.evaluate(read(table, revenue={"click": 1, "hide": cost}), ARMS[:1], ["replay"])
        for cost in (-2, -4)
    )
    moved = first.tables["sensitivity"].filter(outcome="hide", revenue=-4, policy=ARMS[0])
    assert moved["value"].item() == pytest.approx(second.scores["value"].item())


def test_winners_are_rare_among_equals_and_common_at_five_standard_errors():
    """At true rates of 2% and 90%, each assertion fails less than 1 time in 100."""
    assert measure_verdicts(VERDICTS[0], 60, seed=0)[0]["named a winner"] <= 4 / 60
    assert measure_verdicts(VERDICTS[3], 60, seed=0)[0]["named the best"] >= 48 / 60


def test_the_calibration_study_finds_intervals_that_cover(tmp_path):
    """At true 95% cover, some row of five falls below 33 of 40 in 1 run of 300."""
    scenario = Scenario(4, 0.1, 3000, "skewed", gaps="one leads", learners=("epsilon-greedy",))
    scores = pl.DataFrame(measure_scores(scenario, 40, seed=0))
    assert scores["coverage"].min() >= 33 / 40
    assert (scores["bias"].abs() < 0.6 * scores["error"]).all()
    assert by_method(scores).filter(policies="learning")["error over one pass"].item() < 0.6
    named = pl.DataFrame({"named a winner": [0.0], "named the best": [None]})
    write_calibration(scores, named, pl.DataFrame({"met": [True]}), tmp_path / "page.html")
    assert scenario.name in (tmp_path / "page.html").read_text()


def with_house_ads(share):
    """Arms are equal. Forced rows go to arm 0 and never click."""
    forced = pl.col("t") % 100 < 100 * share
    return even_table([0.5, 0.5], 40_000).with_columns(
        arm=pl.when(forced).then(0).otherwise("arm"),
        click=pl.col("click") & ~forced,
        p=pl.when(forced).then(1.0).otherwise("p"),
    )


def test_a_few_forced_rows_are_left_out_for_everyone():
    result = replay.evaluate(read(with_house_ads(0.04)), [ARMS[1], "thompson"], ["replay"])
    assert result.record.log.rows == 38_400
    assert result.record.verdict.lift.low < 0 < result.record.verdict.lift.high
    assert any("1,600 of 40,000 rows" in check.message for check in result.record.checks)


def test_the_forecast_is_for_the_rows_that_are_scored(tmp_path, command):
    with_house_ads(0.04).write_parquet(tmp_path / "log.parquet")
    roles = "--action", "arm", "--outcome", "click", "--propensity", "p"
    flags = *roles, "--policy", "uniform", "--out", tmp_path / "out"
    assert "19,200 of 38,400 rows" in command("run", tmp_path / "log.parquet", *flags)[1]


def test_many_forced_rows_leave_a_score_only_for_a_policy_that_follows_them():
    result = replay.evaluate(read(with_house_ads(0.1)), [*ARMS[:2], "thompson"], ["replay"])
    assert result.scores["value"].to_list() == [pytest.approx(0.45, abs=0.015), None, None]
    assert result.winner is None


def test_a_rollout_logged_as_an_even_split_is_refused():
    table = even_table([0.1, 0.1], 10_000)
    ramped = np.random.default_rng(1).random(10_000) < np.linspace(0.1, 0.9, 10_000)
    with pytest.raises(replay.InputError, match="depends on 't'"):
        read(table.with_columns(arm=pl.Series(ramped).cast(pl.Int64)), time="t")


def test_intervals_allow_for_payments_beyond_the_largest_seen():
    """Lognormal with sigma 2. At true 95% cover, this fails 1 time in 100."""
    covered = 0
    for seed in range(150):
        table = even_table([0.05, 0.05], 3000, seed)
        paid = table["click"].to_numpy() * np.random.default_rng([seed, 1]).lognormal(0, 2, 3000)
        log = read(table.with_columns(paid=paid), outcome=None, reward="paid")
        _, low, high = logging_estimate(log).interval
        covered += low <= 0.05 * np.exp(2) <= high
    assert covered >= 136


def test_the_logging_policys_name_is_taken():
    policy = ExploreThenCommit(1)
    policy.name = "logging policy"
    with pytest.raises(replay.InputError, match="the log's own"):
        verdict_of([0.1, 0.1], 100, [policy])
