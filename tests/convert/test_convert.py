import gzip
import json
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replay.errors import InputError
from replay.log.convert import writing
from replay.log.convert.conversion import convert
from replay.study.file import Study, read_study_file
from tests.log.logs import whole

SIX = "2:0.1 3:0.2 4:0.3 5:0.4 6:0 1:1.000000"
SAMPLES = {
    "vw-cb": "1:2:0.25 |u age:30 city=Oslo\n2:-1:0.75 tag|u:2 age:20\n",
    "vw-adf": "shared |u city=Oslo\n|a id=x size:2\n0:-1:0.4 |a id=y\n\n0:0:1 |a id=z\n",
    "dsjson": (
        '{"_label_cost":-1,"_label_probability":0.8,"_labelIndex":1,"a":[2,1],"p":[0.8,0.2],'
        '"pdrop":0.75,"Timestamp":"2021-02-04T16:31:29.2460000Z",'
        '"c":{"u":{"age":30,"tags":["a","b"]},"_multi":[{"_tag":"x"},{"_tag":"y","n":2}]}}\n'
    ),
    "yahoo-r6a": (
        f"1241160900 109513 1 |user {SIX} |109498 {SIX} |109513 2:0.9{SIX[5:]}\n"
        f"1241160901 109498 0 |user {SIX} |109498 {SIX}\n"
    ),
    "yahoo-r6b": (
        "1317513291 id-56 0 |user 1 9 11 |id-55 |id-56 \n1317513292 id-55 1 |user 1 |id-55\n"
    ),
    "criteo": (
        "example 1: ab 0 0.25 1 2 1:300 3:7\n0 exid:1 9:5\n0 exid:1 9:4\n"
        "example 2: cd 1 0.5 1 2 1:728 3:8\n1 exid:2 9:1\n0 exid:2 9:4\n"
    ),
}


def converted(folder, content, format, **options):
    source, out = Path(folder, "source"), Path(folder, "out")
    source.write_bytes(content if isinstance(content, bytes) else content.encode())
    return convert([source], format, out, **options), pl.read_parquet(out / "log.parquet")


def log_in(folder):
    return Study(**read_study_file(folder / "study.toml")).relative_to(folder).read_log()


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        (
            "vw-cb",
            {"action": ["1", "2"], "reward": [-2, 1], "u.age": [30, 40], "u.city": ["Oslo", None]},
        ),
        (
            "vw-adf",
            {"candidates": [["a.id=x a.size:2", "a.id=y"], ["a.id=z"]], "propensity": [0.4, 1]},
        ),
        (
            "dsjson",
            {
                "action": ["y"],
                "reward": [1],
                "weight": [4],
                "time": [1612456289.246],
                "u.tags=b": [1],
            },
        ),
        (
            "yahoo-r6a",
            {"action": ["109513", "109498"], "propensity": [0.5, 1], "user_3": [0.2] * 2},
        ),
        ("yahoo-r6b", {"reward": [0, 1], "propensity": [0.5, 1], "user_9": [1, 0]}),
        ("criteo", {"action": ["2", "1"], "weight": [10, 1], "f1": [300, 728], "f3": ["7", "8"]}),
    ],
)
def test_each_format_by_hand(tmp_path, monkeypatch, format, expected):
    monkeypatch.setattr(writing, "CHUNK_EVENTS", 1)
    done, rows = converted(tmp_path, SAMPLES[format], format)
    assert rows[list(expected)].to_dict(as_series=False) == expected and not done.left_out
    log = log_in(tmp_path / "out")
    np.testing.assert_array_equal(whole(log).reward, rows["reward"])
    assert log.problem.features.shared == (format == "yahoo-r6a")


@pytest.mark.parametrize(("arm_id", "arms"), [("a.id", ["y", "z"]), ("place", ["2", "1"])])
def test_arms_named_by_a_feature_or_by_place(tmp_path, arm_id, arms):
    assert (
        converted(tmp_path, SAMPLES["vw-adf"], "vw-adf", arm_id=arm_id)[1]["action"].to_list()
        == arms
    )


def dsjson(actions, place, cost):
    label = {"_label_cost": cost, "_label_probability": 0.5, "_labelIndex": place}
    return json.dumps(label | {"c": {"_multi": actions}}) + "\n"


def adf(actions, place, cost):
    return "".join(f"0:{cost}:0.5 " * (i == place) + f"{a}\n" for i, a in enumerate(actions)) + "\n"


@pytest.mark.parametrize(
    ("write", "good", "bad"),
    [
        (adf, "|a :1 :0", "|a :0 :1"),
        (adf, "good|a x", "bad|a x"),
        (adf, "'good |a x", "'bad |a x"),
        (adf, "event|a x", "event|a y"),
        (adf, "|a id:12345678901", "|a id:12345678902"),
        (adf, "|a x", "|"),
        (dsjson, {"_text": "red shoes"}, {"_text": "blue hats"}),
        (dsjson, {"a": {"_text": "red"}}, {"a": {"_text": "blue"}}),
        (dsjson, {"_tag": 1}, {"_tag": 2}),
        (dsjson, {"id": 2**60}, {"id": 2**60 + 1}),
    ],
)
def test_an_arm_keeps_its_name_wherever_it_is_listed(tmp_path, write, good, bad):
    events = [([good, bad], 0, -1), ([bad, good], 1, -1), ([good, bad], 1, 0), ([bad, good], 0, 0)]
    text = "".join(write(*event) for event in events)
    _, rows = converted(tmp_path, text, "vw-adf" if write is adf else "dsjson")
    assert sorted(rows.group_by("action").agg(pl.mean("reward"))["reward"]) == [0, 1]


def test_an_article_without_features_stays_in_the_pool(tmp_path):
    done, rows = converted(tmp_path, f"1 5 1 |user {SIX} |5 {SIX} |6 7:1.000000 |7\n", "yahoo-r6a")
    assert not done.left_out and rows["propensity"].to_list() == [1 / 3]
    assert log_in(tmp_path / "out").problem.arms == ("5", "6", "7")


def test_a_null_character_costs_only_its_record(tmp_path):
    done, _ = converted(tmp_path, SAMPLES["vw-cb"] + "1:2:0.25 |u\0 age:30\n", "vw-cb")
    assert done.events == 2 and done.left_out == {"a null character": 1}


def test_criteos_ranks_do_not_give_away_which_of_equal_products_was_shown(tmp_path):
    text = "".join(
        f"example {n}: a 0 0.5 1 2\n0 exid:{n} 9:4\n0 exid:{n} 9:4\n" for n in range(400)
    )
    assert 160 < (converted(tmp_path, text, "criteo")[1]["action"] == "1").sum() < 240


def test_vowpal_wabbits_own_files(data, tmp_path):
    for name, reference in json.loads((data / "vw/reference.json").read_text()).items():
        format = {".vw": "vw-cb", ".dat": "vw-adf"}.get(Path(name).suffix, "dsjson")
        done = convert([data / "vw" / name], format, tmp_path / name)
        log = log_in(tmp_path / name)
        costs = (arm["size"] * arm["mean"] for arm in reference.get("cost", {}).values())
        assert done.events == len(log) == reference["events"] and not done.left_out
        assert whole(log).reward.sum() == pytest.approx(-reference.get("cost_sum", sum(costs)))
        assert [len(log.problem.arms)] == reference.get("n_actions", [len(log.problem.arms)])


@pytest.mark.parametrize(
    ("name", "format", "events", "left_out"),
    [
        ("cb_adf_sm.data", "vw-adf", 4, 0),
        ("cb_multi_cost.dat", "vw-cb", 5, 0),
        ("cb_test.ldf", "vw-adf", 2, 1),
        ("cb_test_nonewline.ldf", "vw-adf", 2, 1),
        ("cb_test_with_empty_shared_feature.ldf", "vw-adf", 2, 1),
    ],
)
def test_vowpal_wabbits_corner_cases(data, tmp_path, name, format, events, left_out):
    done = convert([data / "vw" / name], format, tmp_path)
    assert len(log_in(tmp_path)) == events and done.left_out.total() == left_out


def test_malformed_lines_are_counted_and_shown_and_nothing_is_overwritten(tmp_path, command):
    lines = SAMPLES["vw-cb"] + "1:2:25 | a\n1:x:0.5 | a\n2:1:0 | a\n"
    (tmp_path / "a.vw.gz").write_bytes(gzip.compress(lines.encode()))
    arguments = "convert", tmp_path / "a.vw.gz", "--format", "vw-cb", "--out", tmp_path / "out"
    status, output, _ = command(*arguments)
    assert status == 0 and "Converted 2 events" in output
    for text in (output, (tmp_path / "out/study.toml").read_text()):
        assert "Left out 2 with a probability" in text and "line 3: '1:2:25 | a'" in text
        assert "Left out 1 with a missing or unreadable number" in text
    status, _, error = command(*arguments)
    assert status == 2 and "exists already" in error


def test_the_wrong_format_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="holds no dsjson events"):
        converted(tmp_path, SAMPLES["vw-cb"], "dsjson")
    assert not (tmp_path / "out").exists()


_PIECES = [
    *'|:= \n{}[]",*^$\\',
    "\n\n",
    "nan",
    "1e999",
    "-1",
    "0",
    "null",
    "shared",
    "reward",
    "\\ud800",
    "\x00",
    "é",
]


@st.composite
def damaged(draw, text):
    content = text.encode()
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        patch = draw(st.sampled_from(_PIECES).map(str.encode) | st.binary(max_size=3))
        content = content[:start] + patch + content[start + draw(st.integers(0, 6)) :]
    return content


@pytest.mark.parametrize("format", SAMPLES)
@settings(max_examples=25)
@given(data=st.data())
def test_any_input_gives_a_log_or_an_input_error(format, data):
    content = data.draw(damaged(SAMPLES[format]) | st.binary(max_size=40))
    with tempfile.TemporaryDirectory() as folder:
        try:
            done, _ = converted(folder, content, format)
            log = log_in(Path(folder, "out"))
        except InputError:
            return
        assert len(log) == done.events and np.isfinite(whole(log).context).all()
        assert whole(log).reward.sum() == pytest.approx(done.reward_sum)
