import pickle
import tomllib

import numpy as np
import polars as pl
import pytest

import replay
from replay.diagnostics.health import log_health
from replay.log import limits, users
from replay.log.splitting import fold_of
from replay.log.users import UnitCounter, units_of
from tests.log.logs import ads, assert_same_log, read, refusal, statuses, whole

IDS = np.random.default_rng(0).integers(150, size=400) + 1000


def health(log, name):
    return next(check for check in log_health(log) if check.name == name)


@pytest.mark.parametrize(
    "name", ["user_id", "userId", "User ID", "hashed_customer_id", "session_id", "fullVisitorId"]
)
def test_a_repeated_id_is_found_by_its_name_and_reported(name):
    log = read(ads().with_columns(pl.Series(name, IDS)))
    assert (log.user, log.units) == (name, len(set(IDS)))
    assert f"'{name}'" in health(log, "users").message


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("user_id", np.arange(400)),
        ("user_id", np.zeros(400)),
        ("user_age", IDS),
        ("campaign_id", IDS),
        ("device_id", IDS % 3),
        ("event_id", IDS % 3),
        ("member", IDS % 2),
    ],
)
def test_other_columns_leave_the_log_as_it_was(name, ids):
    log = read(ads().with_columns(pl.Series(name, ids)))
    assert (log.user, log.units) == (None, 400)
    assert_same_log(log, read(ads()))


def test_the_column_that_joins_most_rows_wins_unless_the_key_says_otherwise():
    frame = ads().with_columns(session_id=IDS, user_id=IDS // 2, site=IDS % 7)
    assert read(frame).user == "user_id"
    assert read(frame, user="site").units == 7
    assert_same_log(read(frame, user="none"), read(ads()))
    assert "no column 'sight'" in refusal(frame, user="sight")


def test_repeated_events_are_named():
    check = health(read(ads().with_columns(impression_id=np.arange(400) // 2)), "users")
    assert check.status == "warn" and "200 rows repeat an event" in check.message


@pytest.mark.parametrize("pattern", ["{}", "00{}", "{}.10", "é{}", "900000000000000{}"])
def test_every_format_and_process_gives_the_same_units(tmp_path, monkeypatch, pattern):
    ids = [None, *map(pattern.format, IDS[1:])]
    frame = ads().with_columns(user_id=pl.Series(ids))
    frame.write_csv(tmp_path / "log.csv")
    frame.write_parquet(tmp_path / "log.parquet")
    frame.write_ndjson(tmp_path / "log.jsonl")
    expected = read(frame)
    assert expected.units == len(set(ids))
    for name in ("log.csv", "log.parquet", "log.jsonl"):
        assert_same_log(read(tmp_path / name), expected)
    assert_same_log(pickle.loads(pickle.dumps(read(tmp_path / "log.csv"))), expected)
    monkeypatch.setattr(limits, "HELD_BYTES", 4000)
    shuffled = next(read(tmp_path / "log.csv").shuffled(np.random.default_rng(0)))
    np.testing.assert_array_equal(shuffled.unit, whole(expected).unit[shuffled.row])


def test_a_unit_is_a_fixed_function_of_the_id_and_a_missing_id_stands_alone():
    bits = 0xCBF29CE484222325
    for byte in b"17":
        bits = (bits ^ byte) * 0x100000001B3 % 2**64
    unit = ((bits ^ bits >> 32) * 0x94D049BB133111EB % 2**64 >> 2) + 2**62
    for ids in ([17, None], [17.0, np.nan], [" 17", "NA"], ["17.0", ""]):
        assert units_of(pl.Series(ids), np.array([4, 5])).tolist() == [unit, 5]


def test_folds_keep_a_user_together():
    batch = whole(read(ads().with_columns(user_id=IDS)))
    assert len(set(zip(IDS, fold_of(batch.unit, 3), strict=True))) == len(set(IDS))


def test_more_ids_than_are_held_are_counted_closely(monkeypatch):
    monkeypatch.setattr(users, "_MOST_IDS_HELD", 2500)
    counter = UnitCounter()
    for part in np.split(np.arange(80_000) % 40_000, 20):
        counter.add(units_of(pl.Series(part), part))
    assert counter.repeats and counter.units == pytest.approx(40_000, rel=0.08)  # 4 errors


@pytest.mark.parametrize("propensity", ["p", "uniform", "by-arm"])
def test_arms_drawn_for_each_user_do_not_put_the_propensities_in_doubt(propensity):
    # The support check errs in 1 log of 1,000, and the others far less.
    for seed in range(5):
        rng = np.random.default_rng(seed)
        people = ads(300, seed).with_row_index("user_id")
        frame = people[np.repeat(np.arange(300), np.ceil(rng.lognormal(2, 1.2, 300)).astype(int))]
        log = read(frame, propensity=propensity)
        assert {check.status for check in log.checks if check.name != "leak"} == {"pass"}
        assert health(log, "support").status == "pass"
    assert "name that column as `user`" in refusal(frame, propensity=propensity, user="none")


def test_wrong_propensities_are_still_found_among_users():
    frame = ads(8000).with_columns(user_id=np.arange(8000) // 100, p=0.3)
    assert health(read(frame), "support").status == "fail"


@pytest.mark.parametrize(("column", "by_site"), [("site", True), ("user_id", False), (None, False)])
def test_inspect_drafts_the_user(command, tmp_path, column, by_site):
    frame = ads(1000).with_columns(pl.Series(column or "site", np.arange(1000) // 25))
    if by_site:
        frame = frame.with_columns(pl.col("ad").first().over("site"))
    frame.write_csv(tmp_path / "log.csv")
    assert command("inspect", tmp_path / "log.csv", "--out", tmp_path / "study.toml")[0] == 0
    drafted = tomllib.loads((tmp_path / "study.toml").read_text())["log"]
    assert drafted.get("user") == column and column not in drafted["context"]
    assert command("inspect", tmp_path / "log.csv", "--user", "none")[0] == 0


@pytest.mark.parametrize("keys", [["ad"], ["reaction"], ["ad", "reaction"]])
def test_sorting_a_log_leaves_its_intervals_as_wide(keys):
    def width(frame):
        result = replay.evaluate(read(frame), ["fixed:arm=a"], ["snips", "ips"], progress=False)
        return (result.scores["high"] - result.scores["low"]).to_numpy()

    frame = ads(60_000)
    assert width(frame.sort(keys)) == pytest.approx(width(frame), rel=0.06)  # 4 standard errors
    assert read(frame.sort(keys)).units == 60_000 and not whole(read(frame)).has_users


def test_one_large_user_of_a_rare_arm_does_not_put_the_propensities_in_doubt():
    user = np.append(np.zeros(400, int), np.arange(20_000) // 5 + 1)
    rare = (user == 0) | (user % 400 == 0)
    frame = ads(len(user)).with_columns(user_id=user, ad=rare, p=np.where(rare, 0.0025, 0.9975))
    assert health(read(frame), "support").status == "pass"


def test_a_flag_on_one_user_who_always_clicks_is_no_leak():
    frame = ads(2000).with_columns(user_id=np.arange(2000) // 50, bot=np.arange(2000) < 50)
    frame = frame.with_columns(reaction=pl.when("bot").then(pl.lit("click")).otherwise("reaction"))
    assert statuses(read(frame, context="bot"), "leak") == ["pass"]
    assert statuses(read(frame, context="bot", user="none"), "leak") == ["fail"]


def test_repeating_every_row_does_not_sharpen_the_models_checks():
    def width(frame):
        rates = replay.fit(read(frame)).diagnose(0).tables["calibration"].filter(by="arm")
        return (rates["high"] - rates["low"]).mean()

    events = ads(600).with_row_index("impression_id")
    assert width(pl.concat([events] * 10)) == pytest.approx(width(events), rel=0.1)
