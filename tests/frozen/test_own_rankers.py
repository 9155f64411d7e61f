import json
import re
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from replay import InputError, read_log
from replay.policies.specs import as_policy

ROLES = {"action": "ad", "outcome": "click", "propensity": "uniform", "candidates": "ads"}
ROWS = {"ad": ["a", "b"], "click": [0, 1], "ads": [["c", "a", "b"], ["b", "a"]]}
STUDY = '[log]\npath = "log.csv"\naction = "ad"\noutcome = "click"\npropensity = "uniform"\n'


def chances(spec, scores):
    log = read_log(pl.DataFrame(ROWS | {"s": scores}), **ROLES)
    return as_policy(spec).distribution(log.problem, next(log.batches(["s"])))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", [[0.5, 0, 0.5], [0, 1, 0]]),
        (",epsilon=0.3", [[0.45, 0.1, 0.45], [0.15, 0.85, 0]]),
        (f",temperature={1 / np.log(2)}", [[0.4, 0.2, 0.4], [0.2, 0.8, 0]]),
        (",temperature=1e-320", [[0.5, 0, 0.5], [0, 1, 0]]),
    ],
)
@pytest.mark.parametrize("scores", [[[2, 1, 2], [-3, -1]], ["[2, 1, 2]", "-3|-1"]])
def test_chances_follow_the_scores(settings, expected, scores):
    np.testing.assert_allclose(chances(f"column:scores=s{settings}", scores), expected)


@pytest.mark.parametrize(
    ("spec", "second", "message"),
    [
        ("scores=s", [1.0], "row 2 lists 1 for 2 candidates"),
        ("scores=s", None, "row 2 lists 0 for 2"),
        ("scores=s", [1.0, None], "none missing, but row 2"),
        ("scores=s,epsilon=0,temperature=1", [1.0, 2.0], "epsilon or temperature"),
        ("arm=s,epsilon=0.1", [1.0, 2.0], "epsilon or temperature"),
        ("scores=s,epsilon=2", [1.0, 2.0], "epsilon=2"),
    ],
)
def test_bad_scores_are_named(spec, second, message):
    with pytest.raises(InputError, match=message):
        chances(f"column:{spec}", [[1.0, 2.0, 3.0], second])


@pytest.fixture
def shown(tmp_path, monkeypatch):
    """400 rows on which only arm 1 is clicked, in the current folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.delitem(sys.modules, "rankers", raising=False)
    Path("rankers.py").write_text("def second(rows):\n    return ['1'] * len(rows)\n")
    arm = np.arange(400) % 2
    pl.DataFrame({"ad": arm, "click": arm, "x": np.arange(400) // 2}).write_csv("log.csv")
    return arm


def test_the_manuals_query_aligns_a_long_table(shown, command):
    page = (Path(__file__).parents[2] / "docs/how-to/your-ranker.md").read_text("utf-8")
    Path("study.toml").write_text(re.search(r"```toml\n(policies.*?)```", page, re.DOTALL)[1])
    requests = pl.DataFrame({"request_id": range(400), "ad_id": shown, "click": shown, "p": 0.5})
    requests.write_csv("requests.csv")
    long = requests.select("request_id").join(pl.DataFrame({"ad_id": [0, 1]}), how="cross")
    long.with_columns(score="ad_id").sample(800, shuffle=True, seed=0).write_csv("scores.csv")
    assert command("run", "study.toml", "--method", "ips")[0] == 0
    assert pl.read_parquet("replay-out/result-scores.parquet")["value"][0] == pytest.approx(0.975)


def test_a_flag_names_a_module(shown, command):
    Path("study.toml").write_text(STUDY + 'context = ["x"]')
    own = "python:rankers.second"
    status, out, _ = command("run", "study.toml", "--policy", own, "--method", "ips", "--json")
    assert status == 0
    assert own in json.dumps(json.loads(out)["verdict"])
    flags = "--policy", "uniform", "--baseline", own, "--method", "ips"
    assert command("run", "study.toml", *flags)[0] == 0
    scores = pl.read_parquet("replay-out/result-scores.parquet")
    assert dict(scores["policy", "value"].rows()) == {own: 1, "uniform": 0.5}
    for wrong in ("rankers.third", "rankerz.second", "rankers"):
        status, _, error = command("run", "study.toml", "--policy", f"python:{wrong}")
        assert (status, wrong in error) == (2, True)


@pytest.mark.parametrize(
    "line",
    [
        'policies = ["python:rankers.second"]',
        'policies = ["trained:policy=python:rankers.second"]',
        'baseline = "python:rankers.second"',
    ],
)
def test_a_study_file_names_no_code(shown, command, line):
    Path("study.toml").write_text(f"{line}\n{STUDY}")
    status, _, error = command("run", "study.toml")
    assert (status, "names code" in error, "rankers" in sys.modules) == (2, True, False)
