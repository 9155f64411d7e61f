import json

import numpy as np
import polars as pl
import pytest

import replay
from replay.experiments.calibration.cases import all_cases
from replay.experiments.calibration.known import Known, each_arm, greedy
from tests.evaluation.logs import even_table, read

CASES = {case.name: case for case in all_cases()}


@pytest.mark.parametrize(
    "case, figure, least, most",
    [
        ("hidden gain", "recommends the best", 8, 10),
        ("one leader", "names the best", 3, 10),
        ("two equal leaders", "names another", 0, 3),
        ("noise context", "says that context pays", 0, 2),
        ("time, novelty", "barred", 9, 10),
        ("time, late conversions", "recommends the worse", 0, 1),
        ("time, conversions a day late", "recommends the better", 8, 10),
        ("time, common drift", "recommends the better", 9, 10),
        ("guardrail, barely broken", "recommends the next", 8, 10),
        ("guardrail, trained policy", "recommends", 7, 10),
        ("20 equal segments", "all 20 intervals hold", 7, 10),
        ("plan, exploring 40%", "shows the lift", 4, 10),
    ],
)
def test_the_advice_on_ten_logs(case, figure, least, most):
    """At the rates in the calibration study, each fails less than 1 time in 100."""
    assert least <= sum(CASES[case].trial(seed)[figure] for seed in range(10)) <= most


def test_the_stated_lift_allows_for_being_picked_only_as_far_as_noise_could_pick():
    def stated_and_seen(rates):
        result = replay.evaluate(read(even_table(rates, 40_000, 3)), each_arm(10), ["replay"])
        seen = result.scores.filter(policy=result.recommended)["value"].item()
        return result.record.verdict.lift.value, seen - result.record.log.revenue.value

    stated, seen = stated_and_seen(np.linspace(0.062, 0.045, 10))
    assert 0 < stated < 0.9 * seen
    stated, seen = stated_and_seen([0.2] + [0.05] * 9)
    assert stated == pytest.approx(seen, rel=0.005)


def test_a_reversed_lead_is_given_early_and_late():
    rates = np.column_stack(
        [np.full(40_000, 0.05), np.where(np.arange(40_000) < 24_000, 0.12, 0.03)]
    )
    result = replay.evaluate(read(even_table(rates, 40_000), time="t"), each_arm(2), ["replay"])
    assert result.recommended is None and "has reversed: +0.03" in result.record.verdict.text


def test_dates_sorted_by_outcome_within_a_day_do_not_look_unfinished():
    table = even_table([0.1, 0.15], 20_000).with_columns(day=pl.col("t") // 4000)
    log = read(table.sort("day", "click", descending=[False, True]), time="day")
    result = replay.evaluate(log, each_arm(2), ["replay"])
    assert result.recommended == "fixed:arm=1" and result.record.log.rows == 20_000


def test_a_model_ranks_where_the_context_predicts_the_reward():
    rng = np.random.default_rng(0)
    x = rng.normal(size=8000)
    clicks = 1 / (1 + np.exp(-3 * x[:, None] - [0, 0.3]))
    for context, method in (("x", "sndr"), ("noise", "replay")):
        log = Known.drawn(rng, 8000, clicks, None, {"x": x, "noise": x[::-1]}, context=context).log
        assert (
            replay.evaluate(log, "fixed:arm=1").scores.filter("headline")["method"].item() == method
        )


@pytest.fixture(scope="module")
def ads():
    """Arm 2 earns most, is hidden most, and harms the old."""
    rng = np.random.default_rng(0)
    age = rng.integers(18, 70, 60_000)
    clicks = np.column_stack(
        [np.full(60_000, 0.05), np.full(60_000, 0.08), np.where(age > 60, 0.01, 0.15)]
    )
    return Known.drawn(rng, 60_000, clicks, None, {"age": age}, [0.02, 0.01, 0.05], context="age")


def test_a_lift_is_quoted_against_the_baseline(ads):
    result = replay.evaluate(ads.log, "fixed:arm=1", ["snips"], baseline="fixed:arm=0")
    verdict = result.record.verdict
    assert result.winner == "fixed:arm=1" and "more than 'fixed:arm=0'" in verdict.text
    assert verdict.lift.low < 0.03 < verdict.lift.high


def test_a_guardrail_stops_the_higher_earner_and_the_verdict_names_it(ads, tmp_path):
    result = replay.evaluate(
        ads.log, each_arm(3), ["snips"], baseline="fixed:arm=0", guardrails={"Hide": "+5%"}
    )
    assert result.recommended == result.policy.name == "fixed:arm=1" and result.winner is None
    assert (
        "'fixed:arm=2' earns more, but breaks the guardrail hide +5%" in result.record.verdict.text
    )
    rate = result.tables["rates"].filter(policy="fixed:arm=2", outcome="hide").row(0, named=True)
    assert rate["value"] == pytest.approx((ads.table.filter(arm=2)["outcome"] == "hide").mean())
    assert rate["change_low"] < 1.5 < rate["change_high"]
    assert "guardrails: &#39;Hide&#39; +5%" in result.save(tmp_path).read_text("utf-8")


def test_a_floor_is_a_guardrail_too(ads):
    result = replay.evaluate(
        ads.log, each_arm(3)[1:], ["snips"], baseline="fixed:arm=0", guardrails={"hide": "-2%"}
    )
    assert result.recommended == "fixed:arm=2" and result.record.verdict.leaders == ["fixed:arm=2"]


@pytest.mark.parametrize("policy", ["boosted", "rules", "best-arm", "mnl-bayes", "linucb"])
def test_training_respects_a_guardrail(ads, policy):
    def hides(**limits):
        chances = replay.train(ads.log, policy, **limits).probabilities(ads.table).to_numpy()
        return chances.mean(axis=0) @ [0.02, 0.01, 0.05]

    assert hides() > 0.04 and hides(guardrails={"hide": "+5%"}) < 1.05 * 0.08 / 3


def test_segments_match_a_run_on_each_and_flag_harm(ads):
    result = replay.evaluate(ads.log, "fixed:arm=2", ["snips"], segments="age")
    lifts = result.tables["segments"]
    assert (
        lifts.columns == ["column", "level", "policy", "value", "low", "high"] and len(lifts) == 5
    )
    oldest = ads.table.filter(pl.col("age") > int(lifts["level"][-1].removeprefix("over ")))
    by_hand = [(rows["outcome"] == "click").mean() for rows in (oldest.filter(arm=2), oldest)]
    assert lifts["value"][-1] == pytest.approx(by_hand[0] - by_hand[1])
    findings = " ".join(result.record.verdict.findings)
    assert "differs by 'age'" in findings and f"'age: {lifts['level'][-1]}'" in findings


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"guardrails": {"hid": "+5%"}}, "Did you mean 'hide'"),
        ({"guardrails": {"hide": 0.05}}, "guardrail 'hide' is 0.05"),
        ({"segments": "outcome"}, "is the log's outcome"),
        ({"segments": "agee"}, "Did you mean 'age'"),
        ({"baseline": "thompson"}, "The baseline 'thompson' learns"),
        ({"explore": 2}, "'explore' is wrong"),
    ],
)
def test_bad_settings_name_their_key(ads, settings, message):
    with pytest.raises(replay.InputError, match=message):
        replay.evaluate(ads.log, "uniform", ["snips"], **settings)


def test_a_plan_matches_the_textbook_size():
    known = Known.drawn(
        np.random.default_rng(0), 200_000, [0.1, 0.05, 0.05, 0.05], greedy(np.zeros(1, int), 4, 0.2)
    )
    (row,) = replay.plan(known.log, "10%", [0.1], rows_per_day=1000).to_dicts()
    logger = 0.9 * 0.1 + 0.1 * 0.0625
    rows = 2.8**2 * 1.1 * logger * (1 - 1.1 * logger) * 40 / (0.1 * logger) ** 2
    assert row["rows"] == pytest.approx(rows, rel=0.08) and row["days"] == row["rows"] / 1000
    assert row["cost"] == pytest.approx(rows * 0.1 * 0.0375, rel=0.15)


def test_pipelines_get_json_a_status_and_the_version(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    even_table([0.1, 0.3], 3000).write_parquet("log.parquet")
    log = "log.parquet", "--action", "arm", "--outcome", "click", "--propensity", "p"
    for arm, status, name in ((1, 0, "fixed:arm=1"), (0, 3, None)):
        found = command(
            "run", *log, "--policy", f"fixed:arm={arm}", "--json", "--require", "recommendation"
        )
        assert (found[0], json.loads(found[1])["recommended"]) == (status, name)
    assert command("--version")[:2] == (0, f"mnl-replay {replay.__version__}\n")
    assert (
        len(json.loads(command("plan", *log, "--lift", "5%", "--explore", "0.1,20%", "--json")[1]))
        == 2
    )
    assert command("plan", *log, "--lift", "5")[0] == 2
