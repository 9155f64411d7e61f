"""A log in a temporary folder, or read again by a worker, acts as one held in memory."""

import gc
import pickle
import tempfile
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from numpy.random import default_rng
from scipy.stats import chisquare

import replay
from replay.log import file_rows, limits
from replay.log.batch import Batch
from tests.log.logs import ads, assert_same_log, assert_same_rows, read, whole

ROWS = 6000
FRAME = (
    ads(ROWS)
    .sort("ad", "reaction")
    .with_columns(
        place=pl.int_range(ROWS),
        day=pl.date(2024, 1, 1 + pl.col("age") % 20),
        w=pl.when(pl.int_range(ROWS) > 4000).then(2.0).otherwise(1.0),  # constant at first
    )
)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 700)
    FRAME.write_parquet(tmp_path / "ads.parquet", row_group_size=1000)
    return tmp_path / "ads.parquet"


@pytest.fixture(params=["held", "spilled"])
def size(request, monkeypatch):
    if request.param == "spilled":
        monkeypatch.setattr(limits, "HELD_BYTES", 100_000)


def shuffle(log, seed, **options):
    return Batch.concatenate(list(log.shuffled(default_rng(seed), **options)))


@pytest.mark.parametrize("time", [None, "day"])
def test_rows_and_raw_columns_match_the_log_in_memory(path, size, time):
    log, expected = (read(source, time=time, weight="w") for source in (path, FRAME))
    assert_same_log(log, expected)
    for narrow in (lambda each: each, lambda each: each.where(lambda batch: batch.outcome > 0)):
        rows = whole(narrow(log), ["place", "day"])
        assert_same_rows(rows, whole(narrow(expected)))
        assert rows.table.equals(FRAME["place", "day"][rows.row])
        sample = narrow(log).sample(300, default_rng(0), ["place"])
        assert_same_rows(sample, narrow(expected).sample(300, default_rng(0)))
        np.testing.assert_array_equal(sample.table["place"], sample.row)
    with pytest.raises(replay.InputError, match="no column 'plaice'"):
        log.batches(["plaice"])


def test_a_shuffle_holds_every_row_once_and_repeats_from_its_seed(path, size):
    log = read(path, weight="w")
    with ThreadPoolExecutor(3) as pool:
        first, again, other = pool.map(lambda seed: shuffle(log, seed), [0, 0, 1])
    assert_same_rows(first, again)
    assert_same_rows(first.take(np.argsort(first.row)), whole(log))
    assert (first.row != other.row).mean() > 0.9
    bare = shuffle(log, 0, context=False)
    assert bare.context.shape == (ROWS, 0) and (bare.row == first.row).all()
    some = shuffle(log.where(lambda batch: batch.arm == 1), 0)
    assert sorted(some.row) == np.flatnonzero(FRAME["ad"] == "b").tolist()


def test_every_stretch_of_a_shuffled_sorted_log_is_a_fair_sample(path, size):
    log = read(path)
    for seed in range(5):  # errs once in 2,000
        tenth, stretch = shuffle(log, seed).row * 10 // ROWS, np.arange(ROWS) // 100
        assert chisquare(np.bincount(stretch * 10 + tenth), ddof=68).pvalue > 1e-4


def test_all_orders_are_equally_likely():
    log = read(ads(4).with_columns(y=0), outcome="y", revenue=None)
    rng = default_rng(0)
    orders = Counter(tuple(next(log.shuffled(rng)).row) for _ in range(2400))
    assert len(orders) == 24 and chisquare(list(orders.values())).pvalue > 1e-3


@pytest.mark.parametrize("propensity", ["p", "estimate"])
def test_a_log_from_files_pickles_without_rows_and_is_read_once(path, size, propensity):
    whole_log = read(path, propensity=propensity).where(lambda batch: batch.arm >= 0)
    whole_log = whole_log.where(lambda batch: batch.row % 3 > 0)
    expected, pickled = shuffle(whole_log, 0), pickle.dumps(whole_log)
    assert len(pickled) < 8000
    file_rows._LOADED.clear()  # as in another process
    assert_same_rows(shuffle(pickle.loads(pickled), 0), expected)
    FRAME.reverse().write_parquet(path)
    assert_same_rows(shuffle(pickle.loads(pickled), 0), expected)
    file_rows._LOADED.clear()
    with pytest.raises(replay.InputError, match="differ from when"):
        shuffle(pickle.loads(pickled), 0)


def test_a_log_from_memory_pickles_its_rows():
    log = read(FRAME)
    again = pickle.loads(pickle.dumps(log))
    assert_same_log(again, log)
    assert whole(again, ["place"]).table["place"].equals(FRAME["place"])


def test_raw_columns_are_not_read_from_a_changed_file(path):
    log = read(path)
    FRAME.reverse().write_parquet(path)
    with pytest.raises(replay.InputError, match="has changed"):
        whole(log, ["place"])


def test_the_fingerprint_follows_any_value():
    changed = FRAME.with_columns(FRAME["p"].scatter(77, 0.26))
    assert read(changed).summary.fingerprint != read(FRAME).summary.fingerprint


def test_arrays_do_not_grow_with_the_rows_and_the_folder_is_removed(tmp_path, monkeypatch):
    for name, value in {"BATCH_ROWS": 4000, "HELD_BYTES": 500_000, "SAMPLE_ROWS": 2000}.items():
        monkeypatch.setattr(limits, name, value)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    peaks = []
    for rows in (15_000, 15_000, 75_000):  # the first warms up
        ads(rows).write_parquet(tmp_path / "ads.parquet")
        tracemalloc.start()
        log = read(tmp_path / "ads.parquet")
        assert sum(map(len, log.shuffled(default_rng(0)))) == len(log) == rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1] and list(tmp_path.glob("replay-*"))
    del log
    gc.collect()
    assert not list(tmp_path.glob("replay-*"))
