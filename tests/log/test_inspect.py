import tomllib

import polars as pl

from replay.study.file import Study, read_study_file
from tests.log.logs import ads


def test_the_draft_suggests_roles_but_leaves_the_propensity_open(tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ads(2000).with_columns(
        request_id=pl.int_range(2000),
        seconds=pl.when(reaction="click").then(pl.col("age")).otherwise(0),
    ).write_csv("ads.csv")
    status, output, _ = command("inspect", "ads.csv", "--out", "studies/ads.toml")
    assert status == 0 and "2,000 rows" in output and "'seconds' gives the outcome away" in output
    assert "If 'p' is the propensity: Replay keeps about 500 of 2,000 rows" in output
    path = tmp_path / "studies/ads.toml"
    draft = tomllib.loads(path.read_text())
    roles = {"action": "ad", "outcome": "reaction", "context": ["device", "age"]}
    assert draft["log"] == {"path": "../ads.csv", **roles}
    assert draft["revenue"] == {"click": 1, "hide": -1}
    status, _, error = command("run", path)
    assert status == 2 and "never assumed" in error

    path.write_text(path.read_text().replace("# propensity =", "propensity ="))
    assert len(Study(**read_study_file(path)).relative_to(path.parent).read_log()) == 2000
    status, _, error = command("inspect", "ads.csv", "--out", path)
    assert status == 2 and "exists already" in error


def test_without_a_propensity_it_tries_the_words(tmp_path, command):
    frame = ads(2000).drop("p").with_columns(pl.col("ad").replace("d", "a"))
    frame.write_parquet(tmp_path / "ads.parquet")
    _, output, _ = command("inspect", tmp_path / "ads.parquet")
    assert "If uniform: The log contradicts" in output and "If by-arm: Replay keeps" in output
    assert '# propensity = ""' in output


def test_unfamiliar_and_awkward_names(tmp_path, command):
    odd = 'what "they"\ndid \x1b[31m'
    frame = ads().rename({"ad": "was", "reaction": odd})
    frame.with_columns(pl.col(odd).replace("click", "a = [b]")).write_parquet(
        tmp_path / "x.parquet"
    )
    status, output, _ = command("inspect", tmp_path / "x.parquet")
    assert status == 0 and "--action" in output and "\x1b" not in output
    flags = "--action", "was", "--outcome", odd, "--propensity", "p", "--out", tmp_path / "s.toml"
    assert command("inspect", tmp_path / "x.parquet", *flags)[0] == 0
    log = Study(**read_study_file(tmp_path / "s.toml")).read_log()
    assert log.problem.outcomes == ("none", "a = [b]", "hide")
