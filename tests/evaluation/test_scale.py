import errno
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import replay
from replay.estimators.replay import shuffles
from replay.runtime.checkpoints import FOLDER, Stage
from tests.evaluation.logs import even_table, read

FLAGS = ["--action", "arm", "--outcome", "click", "--propensity", "p", "--method", "replay"]
RUN = ["run", "log.parquet", *FLAGS, "--policy", "thompson", "--workers", "1"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    even_table([0.1, 0.3], 40_000).write_parquet("log.parquet")
    return tmp_path


@pytest.fixture
def played(monkeypatch):
    """The shuffles that this process plays."""
    numbers, play = [], shuffles.play_shuffle
    monkeypatch.setattr(
        shuffles, "play_shuffle", lambda setup, i: numbers.append(i) or play(setup, i)
    )
    return numbers


def fill_the_disk_at_task_five(command, monkeypatch):
    keep = Stage.keep

    def cut_short(stage, i, arrays):
        keep(stage, i, arrays)
        if i == 5:
            os.truncate(stage.folder / "5.npz", 1000)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Stage, "keep", cut_short)
        status, _, error = command(*RUN)
    assert status == 2 and "No space" in error


def test_a_run_resumes_after_a_full_disk(folder, command, monkeypatch, played):
    command(*RUN, "--out", "whole")
    command(*RUN, "--seed", 1)
    earlier = replay.Result.load("replay-out").scores
    fill_the_disk_at_task_five(command, monkeypatch)
    assert replay.Result.load("replay-out").scores.equals(earlier)
    played.clear()
    command(*RUN)
    assert played == list(range(5, 24))
    assert replay.Result.load("replay-out").scores.equals(replay.Result.load("whole").scores)


@pytest.mark.parametrize("change", ["log", "settings"])
def test_other_tasks_are_never_resumed(folder, command, monkeypatch, played, change):
    fill_the_disk_at_task_five(command, monkeypatch)
    if change == "log":
        even_table([0.1, 0.3], 40_000, seed=1).write_parquet("log.parquet")
    played.clear()
    command(*RUN, *(("--horizon", 5000) if change == "settings" else ()))
    assert played == list(range(24))


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_run_resumes_after_a_signal(folder, command, played, name):
    long = [*RUN, "--shuffles", "150"]
    command(*long, "--out", "whole")
    command(*RUN)
    earlier = replay.Result.load("replay-out").scores
    start = "import signal; signal.signal(2, signal.default_int_handler); import replay.__main__"
    with subprocess.Popen([sys.executable, "-c", start, *long], stderr=subprocess.PIPE) as process:
        while process.poll() is None and len(list(folder.glob(f"replay-out/{FOLDER}/*/*/*"))) < 3:
            time.sleep(0.002)
        process.send_signal(getattr(signal, name))
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    assert replay.Result.load("replay-out").scores.equals(earlier)
    played.clear()
    command(*long)
    assert 0 < len(played) < 150
    assert replay.Result.load("replay-out").scores.equals(replay.Result.load("whole").scores)


def test_a_cluster_gives_the_local_numbers_though_a_worker_dies(folder):
    distributed = pytest.importorskip("distributed")
    died = folder / "died"

    class DiesOnce:
        def __init__(self):
            self.home = os.getpid()

        def choose(self, context, arms, rng):
            if os.getpid() != self.home and rng.bit_generator.state["state"]["state"] % 500 == 0:
                try:
                    died.touch(exist_ok=False)
                    os._exit(1)
                except FileExistsError:
                    pass
            return arms[rng.integers(2)]

        def update(self, context, arm, outcome, reward):
            pass

    policies = ["thompson", DiesOnce(), "uniform"]
    options = {"shuffles": 4, "runs": 4, "horizon": 100}
    even_table([0.1, 0.3], 1000).write_parquet("small.parquet")
    log = read("small.parquet")
    local = replay.evaluate(log, policies, **options)
    with distributed.LocalCluster(
        host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None
    ) as cluster:
        remote = replay.evaluate(log, policies, scheduler=cluster.scheduler_address, **options)
    assert died.exists()
    assert remote.scores.equals(local.scores)


def test_editing_a_kernel_in_another_file_recompiles_its_entry(tmp_path):
    (tmp_path / "outer.py").write_text(
        "from inner import step\nfrom replay.compiled import entry\n"
        "@entry\ndef run(x):\n    return step(x)\n"
        "print(run(1), sum(run.stats.cache_hits.values()))\n"
    )

    def run(increment):
        source = f"from replay.compiled import kernel\n@kernel\ndef step(x): return x + {increment}"
        (tmp_path / "inner.py").write_text(source)
        printed = subprocess.check_output([sys.executable, "-B", tmp_path / "outer.py"], text=True)
        return np.array(printed.split(), int).tolist()

    assert [run(1), run(1), run(2)] == [[2, 0], [2, 1], [3, 0]]
