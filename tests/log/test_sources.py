import gzip
import os
import shutil
import socket
import subprocess
import time

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import replay
from replay.log import limits
from replay.log.settings import LogSettings
from replay.log.sources.opening import open_table
from replay.log.values import arm_ids
from tests.log.logs import ADS, ads, assert_same_log, read, refusal, whole


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


@pytest.mark.parametrize("convert", [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, pl.LazyFrame])
def test_tables_in_memory(convert):
    frame = ads().with_columns(pl.col("ad", "device").cast(pl.Categorical))
    assert_same_log(read(convert(frame)), read(ads()))


def test_a_pandas_column_without_a_role_may_hold_anything():
    frame = ads().to_pandas().assign(notes=[1, "x", {}, None] * 100).set_index("ad")
    assert_same_log(read(frame), read(ads()))
    assert "'notes'" in refusal(frame, context=["notes"])


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
@pytest.mark.parametrize(("ending", "pack"), [("", bytes), (".gz", gzip.compress), (".zst", zstd)])
def test_text_files_and_their_compressions(tmp_path, suffix, ending, pack):
    text = ads().write_csv() if suffix == "csv" else ads().write_ndjson()
    path = tmp_path / f"ads.{suffix}{ending}"
    path.write_bytes(pack(text.encode()))
    assert_same_log(read(path), read(ads()))


def test_a_folder_whose_files_differ_reads_as_one_log(tmp_path):
    frame, folder = ads(), tmp_path / "logs [2024]"
    folder.mkdir()
    frame[:150].cast({"age": pl.Int8, "p": pl.Float32}).write_parquet(folder / "part-2.parquet")
    frame[150:].select(reversed(frame.columns)).write_parquet(folder / "part-10.parquet")
    (folder / "_SUCCESS").touch()
    (folder / "README").write_text("Exported nightly")
    assert_same_log(read(folder), read(frame))
    assert_same_log(read(folder / "part-*.parquet"), read(frame))
    assert_same_log(read(tmp_path / "**" / "*.parquet"), read(frame))
    (folder / "_temporary").mkdir()
    frame.write_parquet(folder / "_temporary" / "part-1.parquet")
    assert_same_log(read(tmp_path / "**" / "part-[12]*.parquet"), read(frame))
    frame.drop("age").write_parquet(folder / "part-11.parquet")
    assert "part-11.parquet lacks the column 'age'" in refusal(folder)
    (folder / "_delta_log").mkdir()
    assert "Delta table" in refusal(folder / "*.parquet")


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
def test_partition_folders_are_columns(tmp_path, suffix):
    frame = ads().with_columns(pl.col("age") // 30).sort("ad", "age")
    for (ad, age), part in frame.partition_by("ad", "age", as_dict=True, include_key=False).items():
        (folder := tmp_path / f"ad={ad}" / f"age={age}").mkdir(parents=True)
        getattr(part, f"write_{suffix.replace('jsonl', 'ndjson')}")(folder / f"rows.{suffix}")
    assert_same_log(read(tmp_path), read(frame))


def test_a_query_finds_its_files_from_the_study_not_the_working_folder(tmp_path, monkeypatch):
    (home := tmp_path / "Ann's study").mkdir()
    ads().write_parquet(home / "ads.parquet")
    ads(seed=1).write_parquet(tmp_path / "ads.parquet")
    monkeypatch.chdir(tmp_path)
    query = "select * from 'ads.parquet' where device != 'notes.csv'"
    settings = LogSettings(query=query, action="ad", outcome="reaction", propensity="p")
    resolved = settings.relative_to(home).query
    assert resolved.endswith("!= 'notes.csv'")
    assert_same_log(read(None, query=resolved), read(ads()))


def test_a_query_can_read_the_path_and_files_beside_it(tmp_path):
    ads().drop("p").write_csv(tmp_path / "ads.csv", separator=";")
    pl.DataFrame({"p": [0.25]}).write_parquet(tmp_path / "p.parquet")
    query = "select * from log, '{log_folder}/p.parquet'"
    assert_same_log(read(tmp_path / "ads.csv", query=query), read(ads()))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("selec 1", "The query failed"),
        ("select 1; select 2", "single SELECT"),
        ("select 1", "no column"),
    ],
)
def test_bad_queries(query, expected):
    assert expected in refusal(None, query=query)


def test_types_widen_when_later_rows_need_it(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 50)
    (tmp_path / "ads.csv").write_text(ads().write_csv() + "a,none,0.25,tv,30.5\n")
    assert_same_log(
        read(tmp_path / "ads.csv"),
        read(pl.read_csv(tmp_path / "ads.csv", infer_schema_length=None)),
    )


@pytest.mark.parametrize(
    "ids", [["007", "7"], ["1.10", "1.1"], ["NA", "3"], ["TRUE", "FALSE"], ["1", "2"]]
)
def test_stored_choices_in_a_text_file_compare_equal_to_the_arms(tmp_path, ids):
    frame = ads().with_columns(ad=pl.Series(ids * 200), pick=pl.Series(ids[::-1] * 200))
    frame.write_csv(tmp_path / "ads.csv")
    log = read(tmp_path / "ads.csv")
    table = whole(log, ["pick", "age"]).table
    assert set(log.problem.arms) == set(ids)
    assert arm_ids(table["pick"]).equals(frame["pick"]) and table["age"].equals(frame["age"])


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("absent.parquet", None, "no log file"),
        ("cut.parquet", b"PAR1 and no more", "whole Parquet file"),
        ("empty.csv", b"", "no rows"),
        ("header.csv", b"ad,reaction,p,device,age\n", "no rows"),
        ("book.xlsx", b"PK\x03\x04\xff\xfe", "whole workbook"),
        ("cut.csv.gz", gzip.compress(ads().write_csv().encode())[:300], "Cannot read"),
        ("array.json", b'[{"ad": 1},\n{"ad": 2}]', "one JSON object a line"),
    ],
)
def test_unreadable_files_exit_2_with_one_message(tmp_path, command, name, content, expected):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    roles = "--action", "ad", "--outcome", "reaction", "--propensity", "p"
    status, _, error = command("run", tmp_path / name, *roles, "--out", tmp_path / "out")
    assert status == 2 and error.count("\n") == 1 and name in error and expected in error


def test_one_spoilt_number_outside_the_sample_is_found(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLE_ROWS", 60)
    (tmp_path / "ads.csv").write_text(ads(2000).write_csv() + "a,none,0.25,tv,thirty\n")
    assert "row 2,001 has 'thirty'" in refusal(tmp_path / "ads.csv")


def test_types_that_polars_lacks_are_read_as_numbers(tmp_path):
    wide = ads().to_arrow()["age"].cast(pa.decimal256(76, 38))
    pq.write_table(ads().drop("age").to_arrow().append_column("age", wide), tmp_path / "a.parquet")
    expected = whole(read(ads())).context
    assert whole(read(tmp_path / "a.parquet")).context == pytest.approx(expected, abs=1e-6)
    query = "select * replace (to_seconds(age) as age) from log"
    assert_same_log(read(ads(), query=query), read(ads()))


def test_a_parquet_file_without_rows(tmp_path):
    ads().clear().write_parquet(tmp_path / "ads.parquet")
    assert "ads.parquet: There are no rows" in refusal(tmp_path / "ads.parquet")


def test_every_writers_columns_work_in_a_role_or_are_refused_by_name(data):
    worked, seen = set(), set()
    for path in sorted((data / "parquet_writers").glob("*.parquet")):
        frame = pl.concat(open_table(path).frames(pl.read_parquet_schema(path)))
        for column in (column for column in frame.head(40) if column.dtype not in seen):
            seen.add(column.dtype)
            present = (
                column.drop_nulls().drop_nans() if column.dtype.is_float() else column.drop_nulls()
            )
            rows = pl.DataFrame({"x": present.rename("x"), "arm": 1, "y": 0})
            for role in ("action", "reward", "context", "time", "position", "weight"):
                keys = {"action": "arm", "outcome": "y", "propensity": "none", role: "x"}
                try:
                    replay.read_log(rows, **keys)
                    worked.add((str(column.dtype.base_type()), role))
                except replay.InputError as error:
                    assert "'x'" in str(error) or not rows.height
    numeric = ("Int8", "Int64", "Float16", "Float32", "Decimal", "Boolean")
    assert {(kind, role) for kind in numeric for role in ("action", "reward", "context")} <= worked
    assert {("Binary", "action"), ("Binary", "context"), ("Datetime", "time")} <= worked
    assert not {kind for kind, _ in worked} & {"Map", "Struct"}
    assert not worked & {("List", "action"), ("Datetime", "reward")}


def test_sparks_far_off_dates_do_not_wrap(data):
    table = open_table(data / "parquet_writers/int96_from_spark.parquet")
    assert next(table.frames(["a"]))["a"].dt.year()[2] == 9999


SECRET = "dummy-secret-7f3a"


@pytest.fixture
def endpoint(tmp_path, monkeypatch):
    """A free loopback port, and an environment that keeps the S3 client to it."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "ACCESS_KEY_ID": "dummy-key",
        "SECRET_ACCESS_KEY": SECRET,
        "REGION": "us-east-1",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    return port


@pytest.fixture
def bucket(tmp_path, endpoint):
    """The folder that rclone serves as s3://logs."""
    if (
        not shutil.which("rclone")
        or b" s3 "
        not in subprocess.run(
            ["rclone", "serve", "--help"], capture_output=True, check=False
        ).stdout
    ):
        pytest.skip("needs rclone 1.65 or later, as an S3 server")
    (folder := tmp_path / "s3" / "logs").mkdir(parents=True)
    arguments = ["--addr", f"127.0.0.1:{endpoint}", "--auth-key", f"dummy-key,{SECRET}"]
    arguments += ["--config", "", "--dir-cache-time", "0s", "--cache-dir", tmp_path / "cache"]
    with subprocess.Popen(["rclone", "serve", "s3", folder.parent, *arguments]) as server:
        try:
            for _ in range(300):
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", endpoint)):
                        break
                time.sleep(0.1)
            yield folder
        finally:
            server.terminate()


def test_s3(bucket, tmp_path, command, monkeypatch):
    frame = ads().sort("ad")
    frame.write_parquet(bucket / "by-ad", partition_by="ad")
    (bucket / "ads.csv.gz").write_bytes(gzip.compress(frame.write_csv().encode()))
    frame.write_ndjson(bucket / "ads.jsonl")
    for path in ("by-ad", "by-ad/*/*.parquet", "ads.csv.gz", "ads.jsonl"):
        assert_same_log(read(f"s3://logs/{path}"), read(frame))
    assert "no log file" in refusal("s3://logs/absent.parquet")

    flags = [f"--{role}={ADS[role]}" for role in ("action", "outcome", "propensity")]
    flags += ["--revenue=click=1,hide=-2", "--policy=uniform", "--method=ips"]
    status, output, _ = command("run", "s3://logs/by-ad", *flags, "--out", tmp_path / "out")
    saved = b"".join(path.read_bytes() for path in (tmp_path / "out").iterdir()) + output.encode()
    assert status == 0 and b"s3://logs/by-ad" in saved
    assert SECRET.encode() not in saved and b"dummy-key" not in saved

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-wrong")
    message = refusal("s3://logs/by-ad")
    assert "credentials" in message and "dummy-wrong" not in message


def test_credentials_in_a_path_are_refused_without_being_repeated(endpoint):
    for source in (
        f"s3://dummy-key:{SECRET}@logs/ads.parquet",
        f"s3://logs/ads.parquet?s3_secret_access_key={SECRET}",
    ):
        message = refusal(source)
        assert "holds a credential" in message and SECRET not in message


def test_ids_that_look_like_decimals_stay_apart_through_a_query(tmp_path):
    (tmp_path / "log.csv").write_text("arm,click\n" + "1.1,1\n1.10,0\n1.1,0\n1.10,0\n" * 5)
    log = replay.read_log(
        tmp_path / "log.csv",
        query="select * from log where click >= 0",
        action="arm",
        outcome="click",
        propensity="uniform",
    )
    assert set(log.problem.arms) == {"1.1", "1.10"}


def test_a_column_named_like_a_pattern_is_refused_by_name():
    table = ads().rename({"age": "^a.*$"})
    with pytest.raises(replay.InputError, match=r"'\^a\.\*\$' for a pattern\. Rename it"):
        read(table, context=["^a.*$"])
