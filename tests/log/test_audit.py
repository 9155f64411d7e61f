import pickle

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

from replay.diagnostics.health import log_health
from tests.log.logs import ads, assert_same_log, read, refusal, statuses, whole

ROWS = 10_000


def logged_by(frame, chances, seed=1):
    """The frame with its arms drawn again, from a row of chances each."""
    chances = np.broadcast_to(chances, (frame.height, np.shape(chances)[-1]))
    draws = np.random.default_rng(seed).random((frame.height, 1))
    arm = (draws > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return frame.with_columns(ad=arm, p=chances[np.arange(frame.height), arm])


def test_a_lopsided_log_is_not_uniform_but_may_be_a_fixed_split():
    frame = logged_by(ads(ROWS), [0.6, 0.2, 0.1, 0.1])
    assert "contradicts propensity 'uniform': arm '0'" in refusal(frame, propensity="uniform")
    shares = whole(read(frame, propensity="by-arm")).propensity
    np.testing.assert_allclose(shares, frame["p"], atol=0.015)


@pytest.mark.parametrize("word", ["uniform", "by-arm"])
@pytest.mark.parametrize("column", ["device", "age", "hour"])
def test_an_even_split_that_depends_on_context_or_time_is_refused(word, column):
    frame = ads(ROWS).with_columns(hour=pl.int_range(ROWS))
    side = {
        "device": frame["device"] == "phone",
        "age": frame["age"] > 48,
        "hour": frame["hour"] < 5000,
    }
    frame = logged_by(frame, np.where(side[column].to_numpy()[:, None], [0.6, 0.4], [0.4, 0.6]))
    assert f"depends on '{column}'" in refusal(frame, propensity=word, time="hour")


@pytest.mark.parametrize(("rows", "arms"), [(80, 4), (2000, 2), (2000, 80), (2000, 1000)])
def test_honest_logs_raise_no_alarm(rows, arms):
    # Each test errs once in a million, so these 200 or so do about once in 5,000.
    for seed in range(6):
        frame = logged_by(ads(rows, seed), np.full(arms, 1 / arms), seed + 100).sort("ad")
        frame = frame.with_columns(w=pl.when(reaction="none").then(10).otherwise(1))
        weight = "w" if seed % 2 else None
        for word in ("uniform", "by-arm"):
            log = read(frame, propensity=word, weight=weight)
            assert {check.status for check in log.checks} == {"pass"}


def test_a_favourite_among_candidates_is_not_uniform():
    offers = pl.Series([[0, 1], [1, 2]] * 1000)
    frame = ads(2000).with_columns(offers=offers, ad=pl.Series([0, 1, 0, 2] * 500))
    assert "contradicts" in refusal(frame, candidates="offers", propensity="uniform")


def test_estimated_propensities_recover_a_logit_over_the_eligible_arms():
    frame = ads(ROWS)
    logits = np.outer((frame["age"] - 48) / 20, [1, 0, -1]) + np.array([0.5, 0, 0])
    logits[::2, 1] = -np.inf
    frame = logged_by(frame, softmax(logits, axis=1))
    frame = frame.with_columns(offers=pl.Series([[2, 0], [0, 1, 2]] * (ROWS // 2)))
    log = read(frame, propensity="estimate", candidates="offers")
    assert np.abs(np.log(whole(log).propensity / frame["p"].to_numpy())).mean() < 0.05
    assert log.propensity_kind == "estimate"
    assert statuses(log, "estimated propensities") == ["warn"]
    assert statuses(log, "estimated overlap") == ["pass"] and not statuses(log, "logging policy")


def crossed(rows):
    frame = ads(rows)
    alike = ((frame["device"] == "phone") == (frame["age"] < 44)).to_numpy()
    return logged_by(frame, np.where(alike[:, None], [0.3, 0.7], [0.7, 0.3]))


def assert_estimated_well(frame, **roles):
    log = read(frame, propensity="estimate", **roles)
    assert np.abs(whole(log).propensity - frame["p"].to_numpy()).mean() < 0.04
    assert "fail" not in {check.status for check in [*log.checks, *log_health(log)]}


def test_estimated_propensities_find_an_interaction_among_idle_columns():
    noise = np.random.default_rng(2).normal(size=(2 * ROWS, 6))
    frame = crossed(2 * ROWS).with_columns(noise=noise)
    assert_estimated_well(frame, context=["noise", "device", "age"])


@pytest.mark.parametrize("as_text", [False, True])
def test_estimated_propensities_follow_a_split_that_changes_daily(as_text):
    day = np.arange(2 * ROWS) * 30 // (2 * ROWS)
    date = pl.Series(np.datetime64("2024-05-01") + day)
    frame = ads(2 * ROWS).with_columns(date=date.cast(pl.String) if as_text else date)
    frame = logged_by(frame, np.random.default_rng(3).dirichlet([4, 4, 4], 30)[day])
    assert_estimated_well(frame, context=["date", "age"], time="date")


def test_a_log_with_trees_gives_the_same_rows_in_another_process(tmp_path):
    crossed(3000).write_parquet(tmp_path / "log.parquet")
    log = read(tmp_path / "log.parquet", propensity="estimate")
    copy = pickle.loads(pickle.dumps(log))
    copy.stored.identity = "as in a process that has not read it"
    assert_same_log(copy, log)


@pytest.mark.parametrize("row", range(4))
def test_no_row_sets_its_own_estimated_propensity(row):
    frame = crossed(1000)
    chances = [
        whole(
            read(frame.with_columns(frame["ad"].scatter(row, arm)), propensity="estimate")
        ).propensity[row]
        for arm in (0, 1)
    ]
    assert sum(chances) == pytest.approx(1, abs=1e-4)  # a fit that saw the row would give more


def test_an_estimate_fails_where_the_context_decides_the_arm():
    by_device = ads(4000).with_columns(ad=pl.col("device") == "phone")
    assert statuses(read(by_device, propensity="estimate"), "estimated overlap") == ["fail"]
    by_band = ads(4000).with_columns(ad=pl.col("age").is_between(35, 62))
    assert statuses(read(by_band, propensity="estimate"), "estimated overlap") == ["fail"]


@pytest.mark.parametrize("column", ["watch_time", "spend", "tip", "landing_page", "reaction"])
def test_a_column_that_gives_the_outcome_away_fails(column):
    rng, frame = np.random.default_rng(0), ads(ROWS)
    clicked = (frame["reaction"] == "click").to_numpy()
    frame = frame.with_columns(
        watch_time=rng.lognormal(4.0 * clicked),
        spend=clicked * rng.gamma(2, size=ROWS),
        tip=clicked * (rng.random(ROWS) < 0.05),
        landing_page=pl.when(reaction="click").then("device"),
    )
    (check,) = (c for c in read(frame, context=["age", column]).checks if c.name == "leak")
    assert check.status == "fail" and f"'{column}'" in check.message


@pytest.mark.parametrize(("slope", "base"), [(0, -6), (2, -5), (3, 0), (3, -3)])
def test_a_merely_predictive_column_passes(slope, base):
    rng = np.random.default_rng(0)
    score = rng.normal(size=ROWS)
    frame = ads(ROWS).with_columns(
        score=score, keen=score > 1, y=rng.random(ROWS) < expit(base + slope * score)
    )
    log = read(frame, outcome="y", revenue=None, context=["score", "keen"])
    assert statuses(log, "leak") == ["pass"]
