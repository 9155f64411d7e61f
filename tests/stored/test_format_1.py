"""The files in format-1/ were written from a generated log by commit 2fbc781. They are never
remade: a new format gets a folder of its own."""

import json
import shutil
from pathlib import Path
from zipfile import ZipFile

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import replay
from tests.report.reading import Page


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "old")


def test_a_result_opens_whole(command, old):
    result, stored = replay.Result.load(old / "result"), (old / "result/result.json").read_text()
    assert result.scores.to_dicts() == json.loads(stored)["scores"]
    assert {"scores", *result.tables} == set(json.loads(stored)["tables"])
    assert result.record.log.rows == 1500
    assert command("report", old / "result")[0] == 0
    page = Page((old / "result/report.html").read_text(encoding="utf-8"))
    assert json.loads(stored)["verdict"]["text"] in page.text and len(page.headings) >= 16


@pytest.mark.parametrize("name", ["per-arm", "shared"])
def test_a_model_predicts_as_it_did_and_is_stored_under_the_same_keys(old, name):
    model = replay.GroundTruth.load(old / f"{name}.npz")
    rows = pl.read_parquet(old / "log.parquet").head(20).select("device", "age")
    assert_frame_equal(model.predict(rows), pl.read_parquet(old / f"{name}-predictions.parquet"))
    assert replay.simulate(model, "uniform", horizon=50).scores["value"].item() is not None

    model.save(old / "again.npz")
    with ZipFile(old / f"{name}.npz") as before, ZipFile(old / "again.npz") as after:
        assert json.loads(after.read("model.json")) | {"log": None} == json.loads(
            before.read("model.json")
        )
        assert_frame_equal(
            *(pl.read_parquet(each.read("coefficients.parquet")) for each in (before, after))
        )


def test_a_study_file_runs_with_every_setting_that_it_had(command, old):
    assert command("run", old / "study.toml", "--out", old / "again")[0] == 0
    before, after = (replay.Result.load(old / name) for name in ("result", "again"))
    assert after.record.log.fingerprint == before.record.log.fingerprint
    for key in before.record.study.keys() - {"log"}:
        assert after.record.study[key] == before.record.study[key]
    frozen = (each.scores.filter(policy="uniform", method="replay") for each in (before, after))
    assert_frame_equal(*(scores.select("value") for scores in frozen))
