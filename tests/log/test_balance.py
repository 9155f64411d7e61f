"""Seeded. A sound log fails these checks about 3 times in 1,000 at most."""

import numpy as np
import polars as pl
import pytest

import replay
from replay.log import limits
from replay.log.audit import balance
from replay.log.audit.bins import edges_below, number_bins
from tests.evaluation.logs import read
from tests.log.logs import statuses


def late_column(rows=20_000, rate=0.05, young=0.6):
    rng = np.random.default_rng(0)
    age = rng.integers(18, 62, rows)
    chance = np.where(age < 40, young, 1 - young)
    arm, click = rng.random(rows) < chance, rng.random(rows) < rate
    pages = 1 + rng.poisson(np.where(click, np.where(arm, 1.5, 6), 3))
    p = np.where(arm, chance, 1 - chance)
    return pl.DataFrame({"arm": arm * 1, "click": click, "p": p, "age": age, "pages": pages})


def failure(log):
    (check,) = (check for check in log.checks if check.status == "fail")
    return check.message


def test_a_column_recorded_after_the_choice_is_named_and_bars_a_winner():
    log = read(late_column(), context=["age", "pages"])
    message = failure(log)
    assert (
        "'pages' depends on the arm" in message and "Most likely it was recorded after" in message
    )
    assert "'age'" not in message and "estimate" not in message
    assert replay.evaluate(log, ["uniform"], ["snips"]).record.verdict.kind == "cannot-tell"
    assert statuses(read(late_column(), context="age"), "balance") == ["pass"]


@pytest.mark.parametrize("word", ["uniform", "by-arm"])
@pytest.mark.parametrize("young", [0.5, 0.6])
def test_a_stated_split_never_sends_a_late_column_to_be_estimated(word, young):
    with pytest.raises(replay.InputError, match=r"'pages'.*recorded after") as error:
        read(late_column(100_000, young=young), context=["age", "pages"], propensity=word)
    assert "estimate" not in str(error.value)


def test_rows_beyond_the_sample_count_too(monkeypatch):
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 2000)
    assert "'pages'" in failure(read(late_column(), context=["age", "pages"]))


def test_a_share_of_a_large_log_is_tested_fairly_however_it_is_sorted(monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 5000)
    monkeypatch.setattr(balance, "_MOST_CELLS", 30_000)
    frame = late_column(60_000).sort("arm", "age")
    assert statuses(read(frame, context="age"), "balance") == ["pass"]
    assert "'pages'" in failure(read(frame, context="pages"))


def test_propensities_of_another_logger_are_blamed_when_most_columns_are_off():
    frame = late_column().with_columns(p=1 - pl.col("p"), band=pl.col("age") // 10)
    message = failure(read(frame, context=["age", "band"]))
    assert "Most likely the propensities" in message


@pytest.mark.parametrize("slope", [0, 0.3])
@pytest.mark.parametrize("treated", ["it's on", "off"])
def test_one_arms_chance_is_recognised_and_the_advised_query_mends_it(slope, treated):
    rng = np.random.default_rng(0)
    chance = 1 / (1 + np.exp(-slope * rng.normal(size=5000) - (not slope)))
    arm = np.where(rng.random(5000) < chance, treated, "none")
    frame = pl.DataFrame({"arm": arm, "click": rng.random(5000) < 0.3, "p": chance})
    message = failure(read(frame))
    assert f"the chance of arm '{treated}' in every row" in message
    advised = message.partition("query: ")[2].removesuffix(".")
    mended = read(frame, query=f"select arm, click, {advised} as p from log")
    assert {check.status for check in mended.checks} <= {"pass"}


def test_the_table_matches_a_slow_count():
    rng = np.random.default_rng(0)
    values, edges = rng.integers(6, size=(1, 50)).astype("f4"), np.array([[1, 3]], "f4")
    candidates = np.array([[*rng.permutation(5)[:2], -1] for _ in range(50)], np.int32)
    arm, p, weight = candidates[:, 0].copy(), rng.uniform(0.1, 1, 50), rng.uniform(1, 2, 50)
    sums, slow = np.zeros((2, 1, 4, 4, 3))
    balance._tabulate(sums, 1 + edges_below(values, edges), candidates, arm, p, weight)
    for i, place in enumerate(1 + np.searchsorted(edges[0], values[0])):
        slow[0, place, arm[i] % 3] += weight[i] / p[i], 0, weight[i] ** 2 * (1 - p[i]) / p[i] ** 2
        np.add.at(slow[0, place, :, 1], candidates[i, :2] % 3, weight[i])
    np.testing.assert_allclose(sums, slow)


def test_a_common_value_and_the_missing_ones_have_bins_of_their_own():
    numbers = np.array([1, 2, 5, 5, 5, 5, 5, 5, 8, 9, np.nan])
    assert number_bins(numbers, np.array([0.3, 0.6, 0.8])).tolist() == [0, 0, *[1] * 6, 2, 3, 4]
