"""What goes wrong ends in a message, and leaves nothing behind."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import replay
from replay import compiled
from replay.log import limits
from replay.policies import compiled_learner, contract
from replay.runtime.tasks import Runner
from tests.log.logs import ads, read, refusal

ENDLESS = """
import ctypes, time
from replay.cli import app, main
from replay.runtime.scratch import temporary_folder

@app.command()
def wait(compiled: bool):
    folder = temporary_folder()
    lock = ctypes.create_string_buffer(128)
    library = ctypes.CDLL(None)
    library.pthread_mutex_lock(lock)
    print(folder.name, flush=True)
    # Like a kernel, a second lock lets go of the GIL and does not return for a signal.
    library.pthread_mutex_lock(lock) if compiled else time.sleep(600)

main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="calls the C library")
@pytest.mark.parametrize(("name", "stuck"), [("SIGTERM", 0), ("SIGHUP", 0), ("SIGINT", 1)])
def test_a_signal_stops_a_command_and_removes_its_temporary_folder(name, stuck):
    number = getattr(signal, name)
    start = f"import signal; signal.signal({int(number)}, signal.SIG_DFL)\n{ENDLESS}"
    arguments = [sys.executable, "-c", start, "wait", str(stuck)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            folder = Path(process.stdout.readline().strip())
            assert folder.name.startswith("replay-") and folder.is_dir()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.1)
            process.send_signal(number)
            assert process.wait(60) == 128 + number and not folder.exists()
        finally:
            process.kill()


@pytest.fixture
def full_disk():
    """Call it, and no file can grow."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)

    def failure(work):
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
        try:
            with pytest.raises((OSError, replay.InputError)) as error:
                work()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
        return str(error.value)

    return failure


@pytest.mark.parametrize(("name", "query"), [("a.csv", None), ("a.pq", None), ("a.pq", "from log")])
def test_a_full_disk_names_the_temporary_folder(tmp_path, monkeypatch, full_disk, name, query):
    ads().write_csv(tmp_path / "a.csv")
    ads().write_parquet(tmp_path / "a.pq")
    read(tmp_path / name, query=query)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(limits, "HELD_BYTES", 100)
    message = full_disk(lambda: read(tmp_path / name, query=query))
    assert f"Cannot write in '{tmp_path}'" in message and "TMPDIR" in message


def test_a_full_disk_leaves_no_empty_study_file(tmp_path, full_disk):
    from replay.cli.inspect import inspect

    ads().write_parquet(tmp_path / "ads.parquet")
    message = full_disk(lambda: inspect(str(tmp_path / "ads.parquet"), tmp_path / "s/study.toml"))
    assert f"Cannot write in '{tmp_path / 's'}'" in message and not list(tmp_path.glob("s/*"))


def test_a_damaged_or_unwritable_cache_costs_a_compilation(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def hits():
        def double(x):
            return 2 * x

        function = compiled.entry(double)
        assert function(2) == 4
        return sum(function.stats.cache_hits.values())

    assert [hits(), hits()] == [0, 1]
    for suffix in ("nbc", "nbi"):
        (file,) = tmp_path.rglob(f"*.{suffix}")
        os.truncate(file, 40)
        assert [hits(), hits()] == [0, 1]
    file.unlink()
    file.mkdir()
    assert [hits(), hits()] == [0, 0]


def test_the_caches_key_covers_the_records_that_a_kernel_builds():
    assert contract.__file__ in set(compiled._files(compiled_learner._ask.py_func))


def test_a_scheduler_without_workers_says_so(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("replay.runtime.cluster._WAIT_SECONDS", 1)
    options = {"host": "127.0.0.1", "n_workers": 0, "dashboard_address": None}
    with (
        distributed.LocalCluster(**options) as cluster,
        pytest.raises(replay.InputError, match="no workers"),
    ):
        Runner(scheduler=cluster.scheduler_address).map("", max, None, 2)


def test_amounts_too_large_to_square_are_refused():
    frame = ads().with_columns(y=(pl.col("age") > 50) * limits.LARGEST_AMOUNT)
    keys = {"outcome": None, "reward": "y", "revenue": None, "context": []}
    scores = replay.evaluate(read(frame, **keys), ["uniform"], ["ips", "dr"]).scores
    assert np.isfinite(scores["low", "high"].to_numpy()).all()
    assert "size up to 1e+30" in refusal(frame.with_columns(pl.col("y") * 1e50), **keys)
    assert "size up to 1e+30" in refusal(ads(), revenue={"click": 1e80, "hide": 0})


def test_a_damaged_model_gets_a_message(tmp_path):
    replay.fit(read(ads())).save(whole := tmp_path / "whole.npz")
    content, path = whole.read_bytes(), tmp_path / "damaged.npz"
    expected = replay.GroundTruth.load(whole).weights
    for place in np.random.default_rng(0).integers(len(content), size=150):
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x5B]) + content[place + 1 :])
        try:
            np.testing.assert_array_equal(replay.GroundTruth.load(path).weights, expected)
        except replay.InputError as error:
            assert "damaged" in str(error)
    with zipfile.ZipFile(whole) as old, zipfile.ZipFile(path, "w") as new:
        index = json.loads(old.read("model.json"))
        index["problem"]["arms"].pop()
        for name in old.namelist():
            new.writestr(name, json.dumps(index) if name == "model.json" else old.read(name))
    with pytest.raises(replay.InputError, match="damaged"):
        replay.GroundTruth.load(path)


def test_a_policys_own_error_gives_the_seed():
    class Broken:
        def choose(self, context, arms, rng):
            return 1 / 0

        def update(self, context, arm, outcome, reward):
            pass

    for policy in (Broken(), lambda rows: 1 / 0):
        with pytest.raises(ZeroDivisionError) as error:
            replay.evaluate(read(ads()), [policy], ["replay"], seed=41, workers=1)
        assert "41" in error.value.__notes__[0].partition("seed")[2]


def test_losses_count_as_evidence():
    frame = ads(4000).with_columns(churn=pl.int_range(4000) < 600)
    log = read(frame, outcome="churn", revenue={"churn": -1})
    checks = replay.evaluate(log, ["fixed:arm=a"], ["ips"]).record.checks
    found = {check.name: check for check in checks if "positive" in check.name}
    assert found["positive outcomes"].value == 600
    assert {check.status for check in found.values()} == {"pass"}


def test_mnl_bayes_learns_from_a_reward_alone():
    frame = ads(4000).with_columns(y=(pl.col("ad") == "c") * pl.col("age") / 10)
    log = read(frame, outcome=None, reward="y", revenue=None, context=[])
    scores = replay.evaluate(log, ["mnl-bayes"], ["replay"], horizon=300, shuffles=2).scores
    assert scores["value"][0] > 0.8 * frame.filter(ad="c")["y"].mean()


def test_a_command_without_its_argument_says_so(command):
    status, _, error = command("run")
    assert status == 2 and "Missing argument" in error


@pytest.mark.parametrize("spec", ["ofuglb:exploration=1e308", "mnl-thompson:prior_sd=1e308"])
def test_a_setting_that_overflows_is_refused(spec):
    with pytest.raises(replay.InputError, match="too large"):
        replay.evaluate(read(ads()), [spec])
