"""Logs from reading to a verdict, the public data sets among them."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import replay
from replay.study.file import Study, read_study_file
from tests.log.logs import ads, assert_same_log, read, whole

DATASETS = Path(__file__).parents[2] / "datasets"


def log_of(study, path):
    return Study(**read_study_file(DATASETS / f"{study}.toml")).with_log(str(path)).read_log()


def test_hillstrom(data):
    log = log_of("hillstrom", data / "hillstrom/hillstrom.csv")
    assert log.problem.arms == ("Mens E-Mail", "No E-Mail", "Womens E-Mail")
    assert log.problem.outcomes == ("none", "conversion", "visit")
    assert log.summary.counts.tolist() == [
        [17413, 267, 3627],
        [19044, 122, 2140],
        [18149, 189, 3049],
    ]
    assert {check.status for check in log.checks} == {"pass"}


def test_open_bandit_reads_alike_from_a_lone_parquet_copy(data, tmp_path):
    source = data / "obd/random/all/all.csv"
    pl.read_csv(source, try_parse_dates=True, infer_schema_length=None).write_parquet(
        tmp_path / "a.parquet"
    )
    assert_same_log(log_of("open-bandit", tmp_path / "a.parquet"), log_of("open-bandit", source))


@pytest.mark.parametrize(
    ("path", "arms", "clicks"),
    [
        ("random/all/all", 80, 38),
        ("random/men/men", 34, 46),
        ("bts/all/all", 80, 42),
        ("bts/men/men", 34, 69),
    ],
)
def test_open_bandit_with_positions_and_item_features(data, path, arms, clicks):
    log = log_of("open-bandit-items", data / f"obd/{path}.csv")
    assert len(log.problem.arms) == arms and log.summary.outcome_counts[1] == clicks
    assert log.positions == ("1", "2", "3") and log.problem.features.shared


def test_a_bts_report_says_why_replay_keeps_so_little(data, tmp_path, command):
    flags = "--log", data / "obd/bts/men/men.csv", "--policy=uniform", "--policy=thompson"
    assert command("run", DATASETS / "open-bandit-items.toml", *flags, "--out", tmp_path)[0] == 0
    result = json.loads((tmp_path / "result.json").read_text())
    scores = {(each["policy"], each["method"]): each["value"] for each in result["scores"]}
    assert result["winner"] is None and scores["thompson", "replay"] is None
    assert scores["uniform", "replay"] > 0 and scores["thompson", "simulation"] > 0
    assert "least propensity" in (tmp_path / "report.html").read_text()


def test_kuairand(data):
    path = data / "kuairand_standard/standard_0425_0430.parquet"
    log = log_of("kuairand-standard", path)
    feed = pl.read_parquet(path).filter(tab=1)
    assert len(log) == feed.height and log.propensity_kind == "none" and len(log.problem.arms) < 100
    assert (
        log.summary.outcome_counts[log.problem.outcomes.index("is_hate")] == feed["is_hate"].sum()
    )
    roles = {"action": "video_id", "outcome": "is_click", "propensity": "none"}
    checks = replay.read_log(path, **roles, context=["play_time_ms", "tab", "duration_ms"]).checks
    assert [check.message.split("'")[1] for check in checks] == ["play_time_ms"]


def test_the_studies_whose_files_are_not_at_hand_read_generated_ones(tmp_path):
    rng, rows = np.random.default_rng(0), 500
    flags = "treatment", "conversion", "visit", "is_hate", "is_like", "long_view", "is_click", "tab"
    frame = pl.DataFrame(
        {name: rng.integers(2, size=rows) for name in flags}
        | {name: rng.integers(30, size=rows) for name in ("video_id", "hourmin", "time_ms")}
        | {f"f{index}": rng.normal(size=rows) for index in range(12)}
    )
    frame.write_csv(tmp_path / "log.csv")
    videos = pl.DataFrame({"video_id": range(30), "tag": ["39,68", "39", None] * 10})
    videos.write_csv(tmp_path / "video_features_basic_pure.csv")
    assert log_of("criteo-uplift", tmp_path / "log.csv").problem.arms == ("0", "1")
    assert log_of("kuairand", tmp_path / "log.csv").problem.arms == ("39", "untagged")


def offered_sets(rows, arms, sizes, rng):
    """A log that is uniform over random sets, which are clicked the more the smaller they are."""
    size = rng.choice(sizes, rows)
    order = rng.permuted(np.tile(np.arange(arms), (rows, 1)), axis=1)
    offers = pl.select(
        pl.lit(pl.Series(order)).arr.to_list().list.head(pl.lit(size)).list.sort()
    ).to_series()
    return pl.DataFrame({"ad": order[:, 0], "offers": offers, "y": rng.random(rows) < 1 / size})


def test_replay_is_unbiased_when_the_size_of_the_set_goes_with_the_click_rate():
    # Every arm is alike, so any policy earns the mean of 1 / size, 0.103. Keeping every row that
    # matches would favour small sets, and give 0.204.
    sizes = np.arange(2, 31)
    frame = offered_sets(120_000, 30, sizes, np.random.default_rng(0))
    log = replay.read_log(
        frame, action="ad", outcome="y", candidates="offers", propensity="uniform"
    )
    policies = ["uniform", "epsilon-greedy", "thompson"]
    scores = replay.evaluate(log, policies, ["replay"], horizon=500, workers=1).scores
    for row in scores.filter(pl.col("policy").is_in(policies)).iter_rows(named=True):
        assert row["value"] == pytest.approx(np.mean(1 / sizes), abs=0.015)  # 3 standard errors
        assert row["low"] < np.mean(1 / sizes) < row["high"] < 0.15


def test_a_policy_is_offered_the_rows_arms_and_hears_of_no_other():
    offered, updated = set(), set()

    class Last:
        def choose(self, context, arms, rng):
            offered.add(arms)
            return arms[-1]

        def update(self, context, arm, outcome, reward):
            updated.add(arm)

    shown, offers = [1, 2, 2, 3, 4, 4] * 100, [[1, 2], [1, 2], [2, 3], [2, 3], [4], [4]] * 100
    frame = ads(600).with_columns(ad=pl.Series(shown), offers=pl.Series(offers))
    log = read(frame, candidates="offers", propensity="uniform")
    replay.evaluate(log, [Last()], ["replay"], shuffles=4, workers=1)
    assert offered == {("1", "2"), ("2", "3"), ("4",)} and updated == {"2", "3", "4"}


def test_ten_thousand_ads_with_ten_eligible_take_ten_slots():
    rng = np.random.default_rng(0)
    offers = (rng.integers(10_000, size=(20_000, 1)) + np.arange(10) * 997) % 10_000
    frame = pl.DataFrame({"ad": offers[:, 3], "offers": offers, "y": rng.random(20_000) < 0.1})
    log = replay.read_log(
        frame, action="ad", outcome="y", candidates="offers", propensity="uniform"
    )
    assert len(log.problem.arms) == 10_000 and whole(log).candidates.shape == (20_000, 10)
    (row,) = (
        replay.evaluate(log, ["thompson"], ["replay"], workers=1)
        .scores.filter(policy="thompson")
        .iter_rows(named=True)
    )
    assert row["horizon"] > 800 and row["low"] < 0.1 < row["high"]


def test_an_arm_that_was_never_tried_gets_no_estimate():
    frame = ads().with_columns(ad=pl.lit("A"), p=1.0, offers=pl.lit(["A", "B"]))
    result = replay.evaluate(
        read(frame, candidates="offers"), ["fixed:arm=B"], ["ips", "snips", "replay"], workers=1
    )
    scores = result.scores.filter(policy="fixed:arm=B")
    assert scores["value"].is_null().all() and scores["note"].str.len_chars().min() > 10


def test_a_leak_bars_a_winner_and_an_estimated_propensity_is_labelled(tmp_path):
    frame = ads(4000).with_columns(
        reaction=pl.when(pl.col("ad") == "a", pl.col("age") > 30)
        .then(pl.lit("click"))
        .otherwise("reaction")
    )
    frame = frame.with_columns(spend=(pl.col("reaction") == "click") * pl.col("age"))

    def result(**changes):
        return replay.evaluate(
            read(frame, **changes), ["fixed:arm=a", "uniform"], ["snips"], workers=1
        )

    assert result().winner == "fixed:arm=a"
    assert result(context=["spend"]).winner is None
    result(propensity="estimate").save(tmp_path)
    for name in ("result.json", "report.html"):
        assert "propensities were estimated" in (tmp_path / name).read_text()
