import json
from dataclasses import replace
from datetime import datetime, timedelta
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest

import replay
from replay.cli.options import study_from
from replay.errors import InputError
from replay.log.batch import offers
from replay.policies.specs import as_policy
from replay.simulation.logs import generated_log
from replay.simulation.synthetic import random_environment
from tests.model.logs import ad_log, ad_table


@pytest.fixture(scope="module")
def truth():
    return replay.fit(ad_log())


def read_back(study):
    return study_from(str(study), {}).read_log(), pl.read_parquet(study.with_name("log.parquet"))


def test_a_saved_model_predicts_and_simulates_without_its_log(truth, tmp_path):
    truth.save(tmp_path / "model.npz")
    truth.save(tmp_path / "model.npz")
    loaded, rows = replay.GroundTruth.load(tmp_path / "model.npz"), ad_table(20, seed=1)
    assert loaded.predict(rows).equals(truth.predict(rows))
    assert loaded.coefficients.equals(truth.coefficients)
    ours, theirs = (
        replay.simulate(each, "fixed:arm=a", 5000, 8).scores for each in (truth, loaded)
    )
    assert theirs["value"][0] == pytest.approx(ours["value"][0], abs=0.01)
    with ZipFile(tmp_path / "model.npz") as archive:
        assert json.loads(archive.read("model.json"))["format"] == 1
        assert pl.read_parquet(archive.read("coefficients.parquet")).equals(truth.coefficients)


def test_a_saved_model_holds_no_value_of_a_single_row(tmp_path):
    table = ad_table().with_columns(income=np.random.default_rng(0).integers(10**8, 10**9, 6000))
    replay.fit(ad_log(table, context=["income", "device"])).save(tmp_path / "model.npz")
    with ZipFile(tmp_path / "model.npz") as archive:
        text = archive.read("model.json").decode()
        assert sum(each.file_size for each in archive.infolist()) < 30_000
    assert not any(f"{income}.0" in text for income in table["income"])


def test_only_a_model_is_replaced_or_loaded(truth, tmp_path):
    path = tmp_path / "notes.npz"
    with pytest.raises(InputError, match="does not exist"):
        replay.GroundTruth.load(path)
    path.write_text("mine")
    for action in (truth.save, replay.GroundTruth.load):
        with pytest.raises(InputError, match="not a saved model"):
            action(path)
    assert path.read_text() == "mine"
    for number, words in ((2, "Upgrade"), (1, "damaged")):
        with ZipFile(path, "w") as archive:
            archive.writestr(
                "model.json", json.dumps({"format": number, "generator": "mnl-replay"})
            )
        with pytest.raises(InputError, match=words):
            replay.GroundTruth.load(path)


def test_a_generated_log_reads_back_with_the_generators_mean_and_contexts(truth, tmp_path):
    log, table = read_back(replay.generate(truth, tmp_path, rows=70_000))
    row = replay.evaluate(log, "uniform", ["replay"], progress=False).scores.row(0, named=True)
    mean = truth.expected_revenue(next(truth.log.batches())).mean()
    assert len(log) == 70_000 and row["low"] < mean < row["high"]
    young = table.group_by(young=pl.col("age") < 40).agg((pl.col("device") == "phone").mean())
    np.testing.assert_allclose(young.sort("young")["device"], [0.2, 0.8], atol=0.04)
    with pytest.raises(InputError, match="exists already"):
        replay.generate(truth, tmp_path)


def test_every_kind_of_column_and_role_survives(tmp_path):
    table, rng = ad_table(3000), np.random.default_rng(0)
    table = table.with_columns(
        outcome=pl.when(pl.col("age") > 25).then("age"),
        seen=pl.Series([datetime(2024, 1, 1) + timedelta(hours=i) for i in range(3000)]),
        taste=pl.Series(rng.normal(size=(3000, 2)).tolist()),
        city=pl.Series(rng.zipf(1.3, 3000)).cast(pl.String) + " town",
        slot=rng.integers(1, 4, 3000),
        offered=pl.concat_list("ad", pl.lit("d")),
    )
    log = ad_log(
        table,
        context=["outcome", "seen", "taste", "city"],
        propensity="none",
        position="slot",
        candidates="offered",
        arm_features=pl.DataFrame({"ad": list("abcd"), "price": [1, 2, 4, 8]}),
    )
    replay.fit(log).save(tmp_path / "model.npz")
    study = replay.generate(replay.GroundTruth.load(tmp_path / "model.npz"), tmp_path, rows=20_000)
    again, made = read_back(study)
    assert (again.context_columns, again.positions) == (log.context_columns, log.positions)
    assert again.problem.features.shared and set(made["propensity"]) == {0.5}
    assert made["outcome"].null_count() / len(made) == pytest.approx(8 / 52, abs=0.03)
    assert made["seen"].dt.year().unique().to_list() == [2024]
    assert made["taste"].list.get(1).std() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("spec", ["epsilon-greedy:epsilon=0.3", "thompson"])
def test_a_learner_logs_true_propensities_and_learns(spec):
    """If they are true, each arm's inverse weights average 1. The bound is 4 standard errors."""

    def contexts(rows, rng):
        return offers(np.zeros((rows, 0)), candidates=np.tile([[2, 0, 1, -1]], (rows, 1)))

    environment = replace(
        replay.Instance([[-1.0], [-0.5], [0.0], [9.0]], [[1.0]], [1]).environment, contexts=contexts
    )
    rows = generated_log(environment, 30_000, 0, as_policy(spec)).stored
    for arm in range(3):
        weights = (rows.arm == arm) / rows.propensity
        assert abs(weights.mean() - 1) < 4 * weights.std() / np.sqrt(len(rows))
    assert np.mean(rows.arm == 2) > 0.7


def test_outcomes_follow_the_environments_probabilities():
    environment = random_environment(3, 2, [-1.0, 0.0], 1, 1)
    rows = generated_log(environment, 40_000, 0).stored
    errors = np.eye(3)[rows.outcome] - environment.logged_probabilities(rows)
    assert np.abs(errors.T @ np.insert(rows.context, 0, 1, axis=1)).max() / len(rows) < 0.01


def test_an_instance_generates_a_log_with_its_arm_features(tmp_path):
    instance = replay.Instance([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]], [[1, -1], [0, 1]], [2, 3])
    log, _ = read_back(replay.generate(instance, tmp_path, rows=500, policy="epsilon-greedy"))
    assert log.problem.features.shared and log.problem.revenue.tolist() == [0, 2, 3]


def test_the_commands_chain(command, tmp_path):
    first, second, model = tmp_path / "first", tmp_path / "second", tmp_path / "model.npz"
    assert command("generate", "--rows", 5000, "--arms", 3, "--out", first)[0] == 0
    status, output, _ = command("fit", first / "study.toml", "--out", model)
    assert status == 0 and "held-out log loss" in output and "x1" in output
    assert (
        command("generate", model, "--policy", "fixed:arm=arm 2", "--rows", 99, "--out", second)[0]
        == 0
    )
    assert pl.read_parquet(second / "log.parquet")["arm", "propensity"].unique().rows() == [
        ("arm 2", 1)
    ]

    for arguments, words in (
        (["generate", model, "--arms", 3], "random instance"),
        (["generate", model, "--policy", "fixed:arm=z", "--out", tmp_path / "third"], "cannot log"),
        (["fit", first / "study.toml", "--out", first / "log.parquet"], "left as it is"),
    ):
        status, _, error = command(*arguments)
        assert status == 2 and words in error
    assert not list((tmp_path / "third").iterdir())
