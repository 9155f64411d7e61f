"""The same rows give the same log, whatever they come in."""

import datetime as dt
import json
import pickle
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import replay
from replay.log import file_rows, limits
from tests.log.logs import ads, assert_same_log, assert_same_rows, read, refusal, whole

WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": pl.DataFrame.write_parquet,
    "feather": lambda frame, path: frame.write_ipc(path, compression="zstd"),
    "arrows": pl.DataFrame.write_ipc_stream,
}
TRIAL = {"action": "arm", "outcome": "y", "propensity": "by-arm"}


def sources(frame, folder, suffixes=WRITERS):
    yield frame
    for suffix in suffixes:
        WRITERS[suffix](frame, path := Path(folder, f"log.{suffix}"))
        yield path


@st.composite
def tables(draw):
    rows = draw(st.integers(4, 12))

    def column(values, dtype=None):
        return pl.Series(draw(st.lists(values, min_size=rows, max_size=rows)), dtype=dtype)

    ids = [[1, 2, 30], ["007", "7", "NA"], ["1.10", "1.1"], ["a, b", 'say "é"', "x\ny"], [2**62, 3]]
    amounts = st.floats(-1e9, 1e9) | st.integers(-3, 3).map(float)
    return pl.DataFrame(
        {
            "arm": column(st.sampled_from(draw(st.sampled_from(ids)))),
            "earned": column(amounts, pl.Float64),
            "p": column(st.floats(1e-9, 1), pl.Float64),
            "slot": column(st.integers(1, 3)),
            "day": column(st.dates(dt.date(1001, 1, 1)), pl.Date),
            "age": column(st.none() | st.integers(-99, 99), pl.Int64),
            "member": column(st.none() | st.booleans(), pl.Boolean),
            "town": column(st.sampled_from([None, "Oslo", " oslo", "a;b", "東京"]), pl.String),
        }
    )


@settings(max_examples=15)
@given(tables())
def test_every_source_gives_the_same_log(frame):
    roles = {"action": "arm", "reward": "earned", "propensity": "p", "position": "slot"}
    roles |= {"time": "day", "context": ["age", "member", "town"]}
    expected = replay.read_log(frame, **roles)
    with tempfile.TemporaryDirectory() as folder:
        for source in sources(frame, folder):
            assert_same_log(replay.read_log(source, **roles), expected)
            if str(source).endswith(("csv", "jsonl", "parquet")):
                queried = replay.read_log(source, query="select * from log", **roles)
                assert_same_log(queried, expected)


def test_a_workbook(tmp_path):
    frame = ads().with_columns(p=pl.lit(1 / 7), id=pl.lit("007"))
    frame.write_excel(tmp_path / "ads.xlsx")
    rows = whole(read(tmp_path / "ads.xlsx", propensity="none"), ["p"])
    assert_same_rows(rows, whole(read(frame, propensity="none")))
    assert rows.table["p"][0] == pytest.approx(1 / 7, rel=1e-14)


def test_json_numbers_may_be_quoted_and_unused_fields_may_hold_anything(tmp_path):
    records = ads().cast({"age": pl.String}).to_dicts()
    for odd in ([1.0], [1.0, float("nan")], [1, True, [2], {"a": None}, "x"]):
        lines = [json.dumps(row | {"unused": odd[i % len(odd)]}) for i, row in enumerate(records)]
        (path := tmp_path / "ads.jsonl").write_text("\n".join(lines))
        assert_same_log(read(path), read(ads()))
    for broken in ('{"ad": "a",', "[1]"):
        path.write_text("\n".join([*lines[:150], "", broken, *lines[150:]]))
        assert "ads.jsonl, line 152" in refusal(path)


@pytest.mark.parametrize("word", ["NA", "null", "-", None])
def test_an_unknown_outcome_is_no_failure(tmp_path, word):
    counts = {("A", "1"): 80, ("A", "0"): 20, ("B", "1"): 120, ("B", "0"): 60, ("A", word): 100}
    rows = [row for row, count in counts.items() for _ in range(count)]
    frame = pl.DataFrame(rows, {"arm": pl.String, "y": pl.String}, orient="row")
    for source in sources(frame, tmp_path, ["csv", "jsonl"]):
        with pytest.raises(replay.InputError, match=r"100 of 380 rows.* row 281,.*unknown"):
            replay.read_log(source, **TRIAL, revenue={1: 1, 0: 0})
    known = replay.read_log(source, query="from log where y is not null", **TRIAL)
    assert known.summary.counts.tolist() == [[20, 80], [60, 120]]


def test_letter_case_in_arms_is_judged_alike_in_every_format(tmp_path):
    frame = pl.DataFrame({"arm": ["HATS", "hats"] * 4, "y": [0, 1] * 4})
    for source in sources(frame, tmp_path):
        with pytest.raises(replay.InputError, match="both 'HATS' and 'hats'"):
            replay.read_log(source, **TRIAL)
    for source in sources(frame.with_columns(arm=pl.Series(["xYz", "xyZ"] * 4)), tmp_path):
        assert replay.read_log(source, **TRIAL).problem.arms == ("xYz", "xyZ")


@pytest.mark.parametrize("zone", ["+05:30", "Z"])
def test_a_time_zone_may_be_an_offset(tmp_path, zone):
    at = pa.array(range(400, 0, -1), pa.timestamp("ms", zone))
    pq.write_table(table := ads().to_arrow().append_column("at", at), tmp_path / "ads.parquet")
    for source in (table, tmp_path / "ads.parquet"):
        assert_same_log(read(source), read(ads()))
        assert whole(read(source, time="at")).row.tolist() == list(range(399, -1, -1))


@pytest.mark.parametrize(
    "reader",
    [
        "'{}.csv'",
        "(select 'é(' x) a, '{}.csv' where late.y >= 0",
        "READ_CSV('{}.csv', header = true -- )\n)",
        "read_csv_auto(['{}.csv'], sample_size = -1) t",
        '"{}.jsonl" t',
        "read_json('{}.jsonl')",
    ],
)
def test_a_query_takes_a_columns_type_from_every_row(tmp_path, reader):
    frame = pl.DataFrame({"arm": ["a", "b"] * 12_500, "y": ["0"] * 24_990 + ["0.35"] * 10})
    frame.write_csv(tmp_path / "late.csv")
    lines = (f'{{"arm": "{arm}", "y": {y}}}\n' for arm, y in frame.rows())
    (tmp_path / "late.jsonl").write_text("".join(lines))
    query = "select arm, y from " + reader.format(tmp_path / "late")
    log = replay.read_log(query=query, action="arm", reward="y", propensity="none")
    assert whole(log).reward.sum() == pytest.approx(3.5)


@pytest.mark.parametrize(
    ("extra", "fault"),
    [
        ("1 as x, 2 as x", "shares its name"),
        ("[interval 1 day] as x", "has the type list"),
        ("union_value(k := 1) as x", "has the type sparse_union"),
    ],
)
def test_a_querys_odd_columns_matter_only_when_used(extra, fault):
    query = f"select {extra}, *, interval 1 day as wait from log"
    assert_same_log(read(ads(), query=query), read(ads()))
    assert f"column 'x' {fault}" in refusal(ads(), query=query, context="x")


def test_a_joins_key_may_come_twice():
    query = "select * from log left join (select 'a' as ad) side on log.ad = side.ad order by line"
    assert_same_log(read(ads().with_row_index("line"), query=query), read(ads()))


def test_a_query_may_speak_of_passwords_and_installs_nothing():
    query = "select *, current_setting('autoinstall_known_extensions') as downloads from log"
    log = read(ads().with_columns(reset_password=1), query=f"{query} where reset_password = 1")
    assert len(log) == 400 and not whole(log, ["downloads"]).table["downloads"].any()


@pytest.mark.parametrize("held", [limits.HELD_BYTES, 1000])
def test_another_process_gets_the_rows_of_the_querys_one_run(tmp_path, monkeypatch, held):
    monkeypatch.setattr(limits, "HELD_BYTES", held)
    ads(4000).write_parquet(path := tmp_path / "ads.parquet")
    log = read(path, query="select * from log using sample 10% (bernoulli)")
    pickled = pickle.dumps(log)
    file_rows._LOADED.clear()
    path.unlink()
    assert_same_log(pickle.loads(pickled), log)


TOTALS = pl.DataFrame({"arm": list("AABBB"), "y": [1, 0, 1, 0, 1], "n": [100, 400, 400, 100, 0]})


def test_a_count_gives_the_interval_of_that_many_rows(tmp_path):
    for source in sources(TOTALS, tmp_path, ["csv"]):
        log = replay.read_log(source, count="n", **TRIAL)
        assert log.summary.counts.tolist() == [[400, 100], [100, 400]]
        file_rows._LOADED.clear()
        assert_same_log(pickle.loads(pickle.dumps(log)), log)
    score = replay.evaluate(log, ["fixed:arm=B"], ["snips"]).scores.row(0, named=True)
    assert [score["low"], score["value"], score["high"]] == pytest.approx(
        [0.762, 0.8, 0.834], abs=0.004
    )


def test_counted_rows_come_mixed_within_each_time():
    days = pl.concat([TOTALS.with_columns(day=day) for day in (2, 1)])
    rows = whole(replay.read_log(days, count="n", time="day", **TRIAL), ["day"])
    assert rows.table["day"].is_sorted()
    # Of 1,999 pairs of neighbours half differ, give or take 23.
    assert 900 < np.count_nonzero(np.diff(rows.arm)) < 1100


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("n", [1, 2.5, 1, 1, 1], "row 2 has '2.5'"),
        ("n", [1, 1, -1, 1, 1], "row 3 has '-1'"),
        ("n", [10**12] * 5, "limit is 100,000,000"),
        ("n", [0] * 5, "no rows"),
        ("arm", ["A", "A", "B", None, "B"], "row 4,"),
    ],
)
def test_faults_in_a_table_of_totals_name_its_own_rows(column, values, expected):
    frame = TOTALS.with_columns(pl.Series(column, values, strict=False))
    with pytest.raises(replay.InputError, match=expected):
        replay.read_log(frame, count="n", **TRIAL)
