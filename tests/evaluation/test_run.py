import json
import shlex
from pathlib import Path

import polars as pl
import pytest

from replay import Result
from replay.cli.options import study_from
from tests.evaluation.logs import even_table, score

DATASETS = Path(__file__).parents[2] / "datasets"
ROLES = ("--action", "arm", "--outcome", "click", "--propensity", "p")
QUICK = ("--policy", "thompson", "--policy", "fixed:arm=1", "--shuffles", 4)
STUDY = """
policies = ["thompson", "table:path=mix.csv"]
methods = ["replay"]
[log]
path = "log.parquet"
action = "arm"
outcome = "click"
propensity = "p"
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    even_table([0.1, 0.3], 3000).write_parquet("log.parquet")
    return tmp_path


def test_the_recorded_command_remakes_the_result(folder, command):
    status, printed, _ = command("run", "log.parquet", *ROLES, *QUICK, "--out", "my result")
    assert status == 0 and "Replay keeps about 1,500 of 3,000 rows" in printed
    stored = json.loads((folder / "my result/result.json").read_text())
    assert {"format", "scores", "winner"} <= stored.keys()
    assert command(*shlex.split(stored["command"])[1:])[0] == 0
    assert Result.load("my result").scores.to_dicts() == stored["scores"]
    assert not list((folder / "my result").glob(".*"))


def test_an_empty_context_flag_replaces_the_context_of_the_study_file(folder):
    (folder / "study.toml").write_text(STUDY + 'context = ["age"]\n')
    assert study_from("study.toml", {}).log.context == ["age"]
    assert study_from("study.toml", {"context": [""]}).log.context == []


def test_repeated_flags_add_up(folder, command):
    revenues = "--revenue", "none=-1", "--revenue", "click=3"
    assert command("run", "log.parquet", *ROLES, *QUICK, *revenues)[0] == 0
    assert [each.revenue for each in Result.load("replay-out").record.log.outcomes] == [-1, 3]


def test_a_study_file_finds_its_files_beside_itself(folder, command, monkeypatch):
    (folder / "study.toml").write_text(STUDY)
    (folder / "mix.csv").write_text("arm,probability\n0,0.5\n1,0.5\n")
    (folder / "elsewhere").mkdir()
    monkeypatch.chdir(folder / "elsewhere")
    assert command("run", "../study.toml", "--horizon", 50)[0] == 0
    result = Result.load("replay-out")
    assert score(result, "thompson")["horizon"] == 50
    assert score(result, "table:path=mix.csv")["value"] == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize(
    "arguments, message",
    [
        (("absent.parquet", *ROLES), "absent.parquet"),
        (("absent.toml",), "absent.toml"),
        (("log.parquet", *ROLES, "--context", "colour"), "colour"),
        (("log.parquet", *ROLES, "--policy", "tompson"), "Did you mean 'thompson'"),
        (("log.parquet", *ROLES[:4]), "never assumed"),
        (("log.parquet", *ROLES[2:]), "action"),
        (("log.parquet", *ROLES, "--revenue", "click"), "cannot read 'click'"),
        (("percent.parquet", *ROLES), "row 1"),
        (("empty.parquet", *ROLES), "no rows"),
        (("typo.toml",), "Did you mean 'policies'"),
        (("broken.toml",), "line 1"),
        (("future.toml",), "format 2"),
        (("appended.toml",), "Move it above [log]"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_the_result_whole(
    folder, command, arguments, message
):
    log = pl.read_parquet("log.parquet")
    log.with_columns(p=50.0).write_parquet("percent.parquet")
    log.clear().write_parquet("empty.parquet")
    (folder / "typo.toml").write_text(STUDY.replace("policies", "polices"))
    (folder / "appended.toml").write_text(STUDY + "horizon = 100")
    (folder / "broken.toml").write_text("seed = = 1")
    (folder / "future.toml").write_text("format = 2" + STUDY)
    command("run", "log.parquet", *ROLES, "--policy", "uniform", "--method", "ips")
    before = {file: file.read_bytes() for file in (folder / "replay-out").iterdir()}

    status, _, error = command("run", *arguments)
    assert status == 2
    assert message in error and error.count("\n") == 1
    assert (
        before and {file: file.read_bytes() for file in (folder / "replay-out").iterdir()} == before
    )


def test_the_demo_shows_what_context_is_worth_beside_the_truth(folder, command):
    status, printed, _ = command("demo")
    assert status == 0 and "Context pays" in printed
    page, result = (folder / "replay-demo/report.html").read_text(), Result.load("replay-demo")
    assert "Context pays" in page and "Starting from nothing" in page and len(page.encode()) < 1e6
    assert (
        printed.count("Guardrail kept: 'hide'") == 1
        and (folder / "replay-demo/policy.npz").exists()
    )
    truth, lift = result.record.truth, result.record.verdict.lift
    assert abs(truth.saved - truth.baseline - lift.value) < lift.high - lift.low
    rates = result.tables["rates"].select(
        "truth", value="change", low="change_low", high="change_high"
    )
    for table, known in ((result.tables["segments"], 3), (rates, 4)):
        within = (table["value"] - table["truth"]).abs() < table["high"] - table["low"]
        assert within.sum() == known
    scores = result.scores.filter(pl.col("method") != "simulation")
    # Twice the half-width is four standard errors.
    misses = (scores["value"] - scores["truth"]).abs() / (scores["high"] - scores["low"])
    assert misses.null_count() == 0 and misses.max() < 1


def test_the_demo_leaves_a_users_files_alone(folder, command):
    (folder / "log.parquet").rename("ads.parquet")
    before = (folder / "ads.parquet").read_bytes()
    assert command("demo", "--out", ".")[0] == 2
    assert (folder / "ads.parquet").read_bytes() == before


def test_hillstroms_answer_is_one_mail_for_everybody(folder, command, data):
    log = data / "hillstrom/hillstrom.csv"
    printed = command("run", DATASETS / "hillstrom.toml", "--log", log)[1]
    assert "Always send Mens E-Mail; personalising shows no gain" in printed
    assert "visit rate against 'always No E-Mail'" in printed and "revenue" not in printed


@pytest.mark.parametrize("as_parquet", [False, True])
def test_real_logs(folder, command, data, as_parquet):
    def run(study, log, *policies):
        if as_parquet:
            pl.read_csv(log, infer_schema_length=None).write_parquet(log := f"{study}.parquet")
        flags = [word for policy in policies for word in ("--policy", policy)]
        assert command("run", DATASETS / f"{study}.toml", "--log", log, *flags)[0] == 0
        return Result.load("replay-out")

    mail = run("hillstrom", data / "hillstrom/hillstrom.csv", "fixed:arm=Mens E-Mail", "uniform")
    assert round(score(mail, "fixed:arm=Mens E-Mail")["value"], 3) == 0.183
    assert round(score(mail, "uniform")["value"], 3) == 0.147
    shop = run("open-bandit", data / "obd/random/all/all.csv", "thompson", "uniform")
    assert shop.winner is None and shop.record.verdict.kind == "cannot-tell"
