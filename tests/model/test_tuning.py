from dataclasses import replace

import numpy as np
import pytest

import replay
from benchmarks.simulator import tuning
from replay.simulation.logs import generated_log
from replay.study import evaluation
from replay.study import tuning as module
from tests.model.logs import ad_table

QUICK = {"runs": 4, "shuffles": 4, "progress": False}


@pytest.fixture(scope="module")
def log():
    return generated_log(
        replay.Instance([[-2.0], [0.0], [-2.0]], [[1.0]], [1]).environment, 6000, 0
    )


def test_the_better_setting_is_chosen_and_set_against_the_default(log):
    result = replay.tune(log, ["epsilon-greedy:epsilon=0.9 | 0.2", "uniform"], **QUICK)
    assert result.tables["search"]["chosen"].to_list() == [False, True]
    assert set(result.scores["policy"]) == {
        "epsilon-greedy:epsilon=0.2",
        "epsilon-greedy",
        "uniform",
    }


def test_the_main_setting_is_searched_within_its_range(log):
    search = replay.tune(log, "epsilon-greedy", **QUICK).tables["search"]
    values = [spec.partition("=")[2] for spec in search["policy"]]
    assert values == ["", "0.003", "0.01", "0.03", "0.3", "1"]


def test_the_search_never_sees_the_rows_that_score(log, monkeypatch):
    scored = []

    def run(rows, *arguments):
        scored.append(rows.stored.row)
        return evaluation.run(rows, *arguments)

    monkeypatch.setattr(module, "run", run)
    before = replay.tune(log, "epsilon-greedy", **QUICK)
    rows = log.stored
    outcome = np.where(np.isin(rows.row, scored[0]), 1 - rows.outcome, rows.outcome)
    flipped = replace(log, stored=replace(rows, outcome=outcome, reward=1.0 * outcome))
    after = replay.tune(flipped, "epsilon-greedy", **QUICK)
    assert after.tables["search"].equals(before.tables["search"])
    assert after.scores["value"].min() > before.scores["value"].max()


def test_the_score_is_unbiased_where_arms_are_equal():
    """Three standard errors, so an unbiased score fails about 1% of seeds."""
    found = tuning(logs=15)
    assert abs(found["reported"] - 0.05) < 3 * found["standard error"] < 0.005


@pytest.mark.parametrize(
    ("policies", "words"),
    [
        ("uniform", "nothing to tune"),
        ("epsilon-greedy:epsilon=0.1|7", "epsilon=7"),
        ("linucb:ridge=" + "1|" * 20 + "2,exploration=" + "1|" * 20 + "2", "limit is 200"),
        ([["uniform", "thompson"]], "policies that learn"),
    ],
)
def test_bad_searches_are_refused(log, policies, words):
    with pytest.raises(replay.InputError, match=words):
        replay.tune(log, policies, **QUICK)


def test_the_command_writes_a_report_and_the_search(command, tmp_path):
    ad_table().write_parquet(tmp_path / "ads.parquet")
    roles = "--action", "ad", "--outcome", "reaction", "--propensity", "uniform"
    rest = "--revenue", "click=1,hide=-2", "--policy", "epsilon-greedy:epsilon=0.1|0.5"
    status, output, _ = command("tune", tmp_path / "ads.parquet", *roles, *rest, "--out", tmp_path)
    assert status == 0 and "The search chose" in output
    assert replay.Result.load(tmp_path).tables["search"]["chosen"].sum() == 1
    assert "Simulated revenue" in (tmp_path / "report.html").read_text()


def test_the_command_scores_by_the_settings_of_the_study_file(command, tmp_path):
    ad_table().write_parquet(tmp_path / "ads.parquet")
    (tmp_path / "study.toml").write_text(
        """
        title = "Ours"
        policies = ["epsilon-greedy:epsilon=0.1|0.5"]
        methods = ["replay"]
        order = "time"
        anytime = true
        runs = 4
        shuffles = 4
        revenue = {click = 1, hide = -2}
        log = {path = "ads.parquet", action = "ad", outcome = "reaction", propensity = "uniform"}
        """
    )
    assert command("tune", tmp_path / "study.toml", "--out", tmp_path)[0] == 0
    ran = replay.Result.load(tmp_path).record.study
    stated = {"title": "Ours", "methods": ["replay"], "order": "time", "anytime": True}
    assert {key: ran[key] for key in stated} == stated
