"""A function sees the user's own columns everywhere, and its answers go to the right rows."""

import polars as pl
import pytest

import replay
from tests.log.logs import ads, read

SCORING = {"methods": ["ips"], "workers": 1}


def value(log, policy):
    return replay.evaluate(log, [policy], **SCORING).scores["value"][0]


def by_age(rows):
    return rows.select(pl.when(pl.col("age") < 40).then(pl.lit("a")).otherwise(pl.lit("b")))[:, 0]


def test_generated_rows_come_in_the_sources_units_and_levels(tmp_path):
    frame = ads(2000).with_columns(member=pl.col("age") % 2 == 0, slot=pl.int_range(2000) % 2)
    truth = replay.fit(read(frame, context=["device", "age", "member"], position="slot"))
    truth.save(tmp_path / "model.npz")
    loaded, seen = replay.GroundTruth.load(tmp_path / "model.npz"), []

    def policy(rows):
        seen.append(rows)
        return by_age(rows)

    replay.generate(truth, tmp_path / "out", rows=500, policy=policy)
    rows = pl.read_parquet(tmp_path / "out/log.parquet")
    assert (rows["ad"] == by_age(rows)).all() and rows["ad"].n_unique() == 2
    for source in (truth, loaded, loaded.environment):
        scores = replay.simulate(source, [policy], horizon=100, runs=2, workers=1).scores
        assert scores["value"][0] is not None
    for rows in seen:
        assert set(rows["device"]) == {"phone", "desktop", "tv"} and rows["age"].min() >= 17
        assert rows["member"].dtype == pl.Boolean and set(rows["slot"]) == {0, 1}


def test_positions_and_candidates_look_the_same_from_every_format(tmp_path):
    frame = pl.DataFrame({"ad": [1, 2] * 50, "y": [0, 1, 1, 0] * 25, "slot": [1, 1, 2, 2] * 25})
    frame.with_columns(offers=pl.lit("2|1")).write_csv(tmp_path / "log.csv")
    (frame := frame.with_columns(offers=[2, 1])).write_parquet(tmp_path / "log.parquet")

    def policy(rows):
        # It is also asked about each row in each position, to see whether it repeats an arm.
        assert rows["slot"].equals(frame["slot"]) or set(rows["slot"]) in ({1}, {2})
        assert rows["offers"].equals(frame["offers"])
        assert rows.schema == frame["slot", "offers"].schema
        return 3 - rows["slot"]

    roles = {"action": "ad", "outcome": "y", "position": "slot", "candidates": "offers"}
    for name in ("log.csv", "log.parquet"):
        assert value(replay.read_log(tmp_path / name, propensity="uniform", **roles), policy) == 1


def test_pandas_answers_are_aligned_by_their_index():
    log = read(ads())

    def ordered(rows):
        return rows.with_columns(arm=by_age(rows)).to_pandas().sort_values("age")

    def chances(rows):
        first = ordered(rows)["arm"] == "a"
        return {"a": first * 1.0, "b": 1.0 - first}

    assert value(log, lambda rows: ordered(rows)["arm"]) == value(log, by_age)
    assert value(log, chances) == pytest.approx(value(log, by_age))
    with pytest.raises(replay.InputError, match="order is unknown"):
        value(log, lambda rows: ordered(rows).set_index("age")["arm"])
