"""The role `display`, and what it refuses."""

import pickle

import numpy as np
import polars as pl
import pytest

import replay
from replay.errors import InputError
from replay.log import limits
from replay.log.sources import displays
from tests.displays.logs import BEST, ROLES, as_lists, by_method, cascade, three_slots

CONDITIONAL = ROLES | {"propensity": "p", "slot_propensity": "conditional"}
TABLE = three_slots(1500).table
RAGGED = TABLE.filter(pl.col("position") <= 1 + pl.col("page") % 3)


def scores(source, **roles):
    log = replay.read_log(source, **CONDITIONAL | roles)
    return by_method(replay.evaluate(log, BEST, ["slate-ips", "rips"]))


def test_every_form_of_a_log_scores_alike(tmp_path, monkeypatch):
    follows = (pl.col("arm") == pl.col("position") - 1) / pl.col("p")
    rips = RAGGED.select((follows.cum_prod().over("page") * pl.col("click")).mean()).item()
    expected = pytest.approx(scores(RAGGED))
    assert scores(RAGGED)["rips"] == pytest.approx(rips)

    monkeypatch.setattr(limits, "BATCH_ROWS", 500)  # which cuts displays in two
    lists, shuffled = as_lists(RAGGED), RAGGED.sample(fraction=1, shuffle=True, seed=0)
    text = pl.col("arm", "click", "p", "marginal").cast(pl.List(pl.String)).list.join("|")
    lists.with_columns(text).write_csv(tmp_path / "lists.csv")
    shuffled.with_row_index("time").write_parquet(tmp_path / "rows.parquet")
    assert scores(lists, position=None) == expected
    assert scores(tmp_path / "lists.csv", position=None) == expected
    assert scores(tmp_path / "rows.parquet", time="time") == expected
    monkeypatch.setattr(displays, "_MOST_SORTED_IN_MEMORY", 0)
    monkeypatch.setattr(limits, "HELD_BYTES", 50_000)
    assert scores(tmp_path / "rows.parquet") == expected


def test_a_log_of_displays_travels_without_its_rows(tmp_path):
    as_lists(RAGGED).write_parquet(tmp_path / "log.parquet")
    log = replay.read_log(tmp_path / "log.parquet", **CONDITIONAL | {"position": None})
    copy = pickle.loads(pickle.dumps(log))
    copy.stored.identity = "as in another process"
    assert copy.summary.fingerprint == log.summary.fingerprint


def test_the_unit_is_the_user_or_else_the_display():
    assert replay.read_log(TABLE, **CONDITIONAL).units == 1500
    known = pl.when(pl.col("page") < 1000).then(pl.col("page") // 10)
    assert replay.read_log(TABLE.with_columns(user_id=known), **CONDITIONAL).units == 100 + 500


def test_a_joint_propensity_gives_slate_ips_alone():
    joint = TABLE.with_columns(pl.col("p").product().over("page"))
    log = replay.read_log(joint, **CONDITIONAL | {"slot_propensity": "joint"})
    assert by_method(replay.evaluate(log, BEST)) == {
        "slate-ips": pytest.approx(scores(TABLE)["slate-ips"])
    }


def test_propensities_of_uniform_rankings_are_recognised():
    known = cascade(1000)
    stated = replay.evaluate(replay.read_log(known.table, **CONDITIONAL), BEST)
    assert by_method(stated) == pytest.approx(by_method(known.evaluated(BEST)))


def spoilt(**changes):
    row = (pl.col("page") == 77) & (pl.col("position") == 2)
    table = TABLE.with_columns(user_id=pl.col("page") // 3, age=pl.col("page") % 50)
    return table.with_columns(
        pl.when(row).then(value).otherwise(name).alias(name) for name, value in changes.items()
    )


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        (spoilt(position=1), [], "display '77' has position 1 twice"),
        (spoilt(position=4), [], "display '77' has position 3 but not 2"),
        (spoilt(user_id=9999), [], "display '77' is split between users"),
        (spoilt(age=-1), ["--context", "age"], "display '77' has rows that differ in 'age'"),
        (spoilt(page=None), [], "column 'page' is empty in row 233"),
        (spoilt(p=7).reverse(), [], "The first is row 4,268"),
        (TABLE, ["--slot-propensity", "joint"], "display '0' has rows that differ in 'p'"),
        (
            three_slots().table,
            ["--slot-propensity", "marginal"],
            'fit slot_propensity = "conditional"',
        ),
        (TABLE, ["--propensity", "marginal"], 'fit slot_propensity = "marginal"'),
        (TABLE, ["--propensity", "marginal"], "display '0' has the propensities"),
        (TABLE.with_columns(pl.col("p").product().over("page")), [], "cannot be conditional"),
        (
            TABLE.with_columns(pl.col("position").cast(pl.String).replace("1", "top")),
            [],
            "no order",
        ),
    ],
)
def test_a_faulty_display_is_named(command, tmp_path, table, flags, message):
    table.write_parquet(tmp_path / "log.parquet")
    roles = [f"--{key.replace('_', '-')}={value}" for key, value in CONDITIONAL.items()]
    status, _, error = command("run", tmp_path / "log.parquet", *roles, *flags, "--out", tmp_path)
    assert status == 2
    assert message in " ".join(error.split())


@pytest.mark.parametrize(
    ("table", "roles", "message"),
    [
        (TABLE, {"slot_propensity": None}, "three numbers go by the name"),
        (TABLE, {"display": None}, "for a log with `display`"),
        (as_lists(TABLE), dict.fromkeys(["display", "position", "slot_propensity"]), "holds lists"),
        (
            TABLE.filter(pl.col("click").shift(fill_value=0).cum_sum().over("page") == 0),
            {},
            "ends at its",
        ),
        (TABLE, {"position": None}, "needs `position`"),
        (as_lists(TABLE).with_columns(click=1), {}, "Display '0' needs a list in 'click'"),
        (
            cascade(500).table.with_columns(arm=pl.when(page=77).then(0).otherwise("arm")),
            {"propensity": "uniform", "slot_propensity": None},
            "display '77' shows an arm twice",
        ),
    ],
)
def test_roles_that_do_not_fit_are_refused(table, roles, message):
    with pytest.raises(InputError, match=message):
        replay.read_log(table, **CONDITIONAL | roles)


@pytest.mark.parametrize("behaviour", ["independent", "position-based", "cascade"])
def test_generated_displays_are_read_as_they_were_made(command, tmp_path, behaviour):
    flags = "--rows", 30_000, "--arms", 6, "--features", 1, "--outcomes", 2, "--positions", 3
    assert command("generate", *flags, "--behaviour", behaviour, "--out", tmp_path / "log")[0] == 0
    policy = "--policy", "ranking:arms=arm 1|arm 2|arm 3"
    status, said, _ = command(
        "run", tmp_path / "log/study.toml", *policy, "--out", tmp_path / "out", "--json"
    )
    table = pl.read_parquet(tmp_path / "log/log.parquet").with_columns(pl.col("outcome") != "none")
    clicks = np.reshape(table["outcome"].to_numpy(), (-1, 3))
    assert status == 0
    assert (clicks.sum(axis=1).max() == 1) == (behaviour == "cascade")
    assert ("positions are not independent" in said) == (behaviour == "cascade")


def test_inspect_finds_the_display(command, tmp_path):
    TABLE.write_parquet(tmp_path / "log.parquet")
    assert command("inspect", tmp_path / "log.parquet", "--out", tmp_path / "study.toml")[0] == 0
    draft = (tmp_path / "study.toml").read_text()
    assert '\ndisplay = "page"' in draft
    assert "\n# slot_propensity =" in draft
