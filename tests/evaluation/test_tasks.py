"""A long log's pass for frozen policies is cut into tasks, and asks a model about few arms."""

import sys
import threading
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import replay
from replay.estimators import frozen, gathering
from replay.log import limits
from replay.runtime.tasks import Runner
from tests.displays.logs import ROLES, cascade, three_slots
from tests.evaluation.logs import even_table, read, score

POLICIES, METHODS = ["uniform", "column:arm=mine"], ["ips", "dr", "switch-dr"]


@pytest.fixture
def path(tmp_path):
    x = np.random.default_rng(1).normal(size=6000)
    rates = np.column_stack([0.2 + 0.1 * np.sign(x), 0.3 + 0 * x])
    even_table(rates, 6000).with_columns(x=x, mine=x < 0).cast({"mine": int}).write_parquet(
        tmp_path / "log.parquet"
    )
    return tmp_path / "log.parquet"


@pytest.fixture
def tasks(monkeypatch):
    """The label and count of each set of tasks."""
    noted, run = [], Runner.map

    def noting(runner, label, task, shared, count):
        noted.append((label, count))
        return run(runner, label, task, shared, count)

    monkeypatch.setattr(Runner, "map", noting)
    return noted


@pytest.mark.parametrize("held_bytes", [limits.HELD_BYTES, 100_000])
def test_stretches_add_up_to_one_pass(path, monkeypatch, tasks, held_bytes):
    monkeypatch.setattr(limits, "HELD_BYTES", held_bytes)
    monkeypatch.setattr(limits, "BATCH_ROWS", 700)
    log = read(path, context="x")
    whole = replay.evaluate(log, POLICIES, METHODS, segments="x")
    monkeypatch.setattr(frozen, "TASK_ROWS", 1000)
    cut = replay.evaluate(log, POLICIES, METHODS, segments="x")
    assert tasks == [("Scoring", 4)]
    assert_frame_equal(cut.scores, whole.scores)
    assert_frame_equal(cut.tables["segments"], whole.tables["segments"])


def test_parts_of_a_log_of_displays_add_up_to_one_pass(monkeypatch, tasks):
    log = three_slots().log
    whole = replay.evaluate(log, ["uniform"], ["iips", "rips"])
    monkeypatch.setattr(frozen, "TASK_ROWS", len(log) // 2)
    assert_frame_equal(replay.evaluate(log, ["uniform"], ["iips", "rips"]).scores, whole.scores)
    assert tasks == [("Scoring", 2)]


def test_a_users_function_meets_the_rows_on_one_thread(path, monkeypatch):
    monkeypatch.setattr(frozen, "TASK_ROWS", 1000)
    monkeypatch.setattr(limits, "BATCH_ROWS", 700)
    threads = set()

    def mine(rows):
        threads.add(threading.get_ident())
        return (rows["x"] < 0).cast(int)

    replay.evaluate(read(path, context="x"), [mine], ["ips"], workers=2)
    assert threads == {threading.get_ident()}


def test_a_users_function_is_not_sent_to_a_cluster(path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(frozen, "TASK_ROWS", 1000)
    monkeypatch.setattr("replay.runtime.cluster.finishing_on_cluster", None)
    log, mine = read(path, context="x"), lambda rows: (rows["x"] < 0).cast(int)
    given = replay.evaluate(log, [mine], ["ips"], scheduler="never reached")
    assert given.scores.equals(replay.evaluate(log, [mine], ["ips"]).scores)


def test_an_edited_function_is_scored_afresh(path, monkeypatch, command):
    monkeypatch.setattr(frozen, "TASK_ROWS", 1000)
    monkeypatch.chdir(path.parent)
    flags = "--action arm --outcome click --propensity p --context x --method ips --out out"

    def run(arm):
        module = SimpleNamespace(pick=lambda rows: [arm] * len(rows))
        monkeypatch.setitem(sys.modules, "mine", module)
        return command("run", path, *flags.split(), "--policy", "python:mine.pick")

    with monkeypatch.context() as broken, suppress(KeyboardInterrupt):
        broken.setattr(replay.Result, "save", Mock(side_effect=KeyboardInterrupt))
        run(0)
    assert run(1)[0] == 0
    expected = score(replay.evaluate(read(path), ["fixed:arm=1"], ["ips"]), "fixed:arm=1", "ips")
    found = score(replay.Result.load("out"), "python:mine.pick", "ips")
    assert found["value"] == pytest.approx(expected["value"])


def test_a_part_of_a_log_of_displays_may_have_no_user(monkeypatch):
    table = cascade().table.with_columns(site=pl.col("page") % 4)
    log = replay.read_log(table, **ROLES, propensity="uniform", user="site")
    whole = replay.evaluate(log, ["uniform"], ["iips"])
    monkeypatch.setattr(frozen, "TASK_ROWS", len(log) // 8)
    assert_frame_equal(replay.evaluate(log, ["uniform"], ["iips"]).scores, whole.scores)


def test_the_default_study_gives_the_same_numbers_on_a_cluster(path, monkeypatch, tasks):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(frozen, "TASK_ROWS", 1000)
    log, options = read(path, context="x"), {"shuffles": 2, "runs": 4}
    local = replay.evaluate(log, workers=1, **options)
    with distributed.LocalCluster(
        host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None
    ) as cluster:
        remote = replay.evaluate(log, scheduler=cluster.scheduler_address, **options)
    assert {("Scoring", 4), ("Training", 4)} <= set(tasks)
    assert remote.scores.equals(local.scores)


@pytest.mark.parametrize("offered", [None, 140])
def test_a_few_drawn_arms_stand_for_all(monkeypatch, offered):
    """Their noise is about a twentieth of half the interval, so chance fails this once in 10^5."""
    rng, rows = np.random.default_rng(0), 20_000
    table = even_table(np.linspace(0.02, 0.6, 150), rows).with_columns(x=rng.normal(size=rows))
    roles = {"context": "x"}
    if offered:
        first = table["arm"].to_numpy() - rng.integers(offered, size=rows)
        lists = pl.Series((first[:, None] + np.arange(offered)) % 150).arr.to_list()
        table, roles = (
            table.with_columns(offer=lists, p=1 / offered),
            roles | {"candidates": "offer"},
        )
    log, policies = read(table, **roles), ["uniform", "best-arm"]
    exact = replay.evaluate(log, policies, ["dr"])
    monkeypatch.setattr(gathering, "_MANY_CELLS", 0)
    drawn = replay.evaluate(log, policies, ["dr"])
    for policy in policies:
        one, other = score(exact, policy, "dr"), score(drawn, policy, "dr")
        half = (one["high"] - one["low"]) / 2
        assert 0 < abs(one["value"] - other["value"]) < half / 4
        assert other["high"] - other["low"] == pytest.approx(2 * half, rel=0.02)
