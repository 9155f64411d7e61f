"""A result can be passed on."""

import numpy as np
import polars as pl

import replay
from tests.log.logs import ads, read


def test_neither_the_query_nor_the_levels_of_a_wide_column_are_saved(tmp_path):
    rng = np.random.default_rng(1)
    frame = ads(4000).with_columns(
        email=pl.Series([f"u{i}@example.com" for i in rng.integers(40, size=4000)])
    )
    # An interaction, so that a check names one of the addresses too.
    common = frame["email"].mode().sort()[0]
    young = (pl.col("email") == common) & (pl.col("age") < 50)
    frame = frame.with_columns(reaction=pl.when(young).then(pl.lit("hide")).otherwise("reaction"))
    query = "select *, md5(email || 'pepper-91') as hashed from log"
    log = read(frame, query=query, context=["device", "age", "email"])
    result = replay.evaluate(log, ["uniform"], ["ips", "simulation"], runs=2, horizon=50, workers=1)
    assert any("'email=(level 1)'" in check.message for check in result.record.checks)
    result.save(tmp_path)
    for path in tmp_path.iterdir():
        text = (
            str(pl.read_parquet(path).rows())
            if path.suffix == ".parquet"
            else path.read_text("utf-8")
        )
        assert "example.com" not in text and "pepper" not in text, path.name
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "email=(level" in page
    assert "device=tv" in result.tables["coefficients"]["feature"]


def test_rules_name_the_levels_of_a_wide_column_only_if_it_is_a_segment():
    rng = np.random.default_rng(1)
    user, arm = rng.integers(20, size=6000), rng.integers(2, size=6000)
    click = rng.random(6000) < np.where((user < 8) == (arm == 1), 0.6, 0.05)
    frame = pl.DataFrame({"arm": arm, "y": click, "email": [f"u{i}@example.com" for i in user]})
    log = replay.read_log(frame, action="arm", outcome="y", propensity="uniform", context="email")
    for segments, there, absent in ((None, "(level ", "@"), (["email"], "@", "(level ")):
        result = replay.evaluate(log, ["rules"], segments=segments, workers=1)
        words = " ".join(result.record.policies[0].description)
        assert there in words and absent not in words
