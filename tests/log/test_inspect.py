import tomllib

import numpy as np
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


def drafted(frame, folder, command):
    frame.write_csv(folder / "log.csv")
    _, output, _ = command("inspect", folder / "log.csv", "--out", folder / "study.toml")
    return tomllib.loads((folder / "study.toml").read_text())["log"], output


def test_ids_arms_and_outcomes_are_not_drafted_as_context(tmp_path, command):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "userid": rng.integers(700, size=1000),
            "version": rng.choice(["new", "old"], 1000),
            "treat": rng.integers(2, size=1000),
            "outcome.score": rng.normal(size=1000),
        }
    )
    keys, output = drafted(frame, tmp_path, command)
    assert (keys["action"], keys["reward"], keys["context"]) == ("treat", "outcome.score", [])
    assert "could also be in 'version'" in output


def test_only_what_describes_the_visit_beforehand_is_context(tmp_path, command):
    rng = np.random.default_rng(0)
    frame = ads(1000).with_columns(
        contact=pl.Series([f"u{i}@example.com" for i in rng.integers(12, size=1000)]),
        line=pl.int_range(1000),
        format=pl.col("ad").is_in(["a", "b"]),
        session_pages=pl.Series(rng.poisson(3, 1000)),
        clicks=pl.Series(rng.poisson(3, 1000)),
        past_clicks=pl.Series(rng.poisson(3, 1000)),
        paid=pl.Series(rng.integers(2, size=1000)),
    )
    context = drafted(frame, tmp_path, command)[0]["context"]
    assert context == ["device", "age", "past_clicks", "paid"]


def test_a_table_of_totals_is_drafted_with_its_count(tmp_path, command):
    frame = pl.DataFrame({"arm": list("AABB"), "click": [1, 0, 1, 0], "n": [100, 400, 400, 100]})
    keys, _ = drafted(frame, tmp_path, command)
    assert (keys["count"], keys["outcome"], keys["context"]) == ("n", "click", [])


def test_a_column_that_depends_on_the_arm_is_not_drafted(tmp_path, command):
    rng, rows = np.random.default_rng(0), 20_000
    age = rng.integers(18, 70, rows)
    chance = np.where(age < 40, 0.6, 0.4)
    arm, click = rng.random(rows) < chance, rng.random(rows) < 0.05
    columns = {"arm": arm * 1, "click": click, "p": np.where(arm, chance, 1 - chance), "age": age}
    columns["depth"] = 1 + rng.poisson(np.where(click, np.where(arm, 1.5, 6), 3))
    keys, output = drafted(pl.DataFrame(columns), tmp_path, command)
    assert keys["context"] == ["age"] and "The draft leaves it out." in output
