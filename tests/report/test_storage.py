import errno
import json
import math
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from replay import InputError, Result
from replay.report.document import write_document
from replay.results.record import FORMAT, Bounded
from replay.results.storage import check_writable
from tests.report.results import ordinary, unanswered

OLD = ordinary(["a", "b"])
OLD = Result(OLD.record, OLD.scores, {"costs": OLD.tables["costs"]})
NEW = unanswered()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def same(one, other):
    return (
        one.record == other.record
        and one.scores.equals(other.scores)
        and one.tables.keys() == other.tables.keys()
        and all(table.equals(other.tables[name]) for name, table in one.tables.items())
    )


def test_a_saved_result_opens_as_it_was(tmp_path):
    result = ordinary()
    assert result.save(tmp_path / "new" / "out") == tmp_path / "new" / "out" / "report.html"
    for place in ("", "result.json", "report.html"):
        assert same(Result.load(tmp_path / "new" / "out" / place), result)


def test_result_json_is_plain_json_with_the_scores(tmp_path):
    result = ordinary(study={"theta": np.eye(2), "seed": np.int64(3), "path": Path("ads.csv")})
    result.record.verdict.relative_lift = Bounded(value=1, low=0, high=math.inf)
    result.save(tmp_path)
    stored = json.loads((tmp_path / "result.json").read_bytes(), parse_constant=pytest.fail)
    assert (stored["format"], stored["winner"]) == (FORMAT, "mnl-bayes")
    assert stored["scores"] == result.scores.to_dicts()
    assert stored["study"] == {"theta": [[1, 0], [0, 1]], "seed": 3, "path": "ads.csv"}
    assert Result.load(tmp_path).record.verdict.relative_lift.high == math.inf


def test_saving_again_removes_stale_tables_and_nothing_of_the_users(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("arms.parquet", "scores.parquet", "result-2024.parquet"):
        pl.DataFrame({"mine": [1]}).write_parquet(name)
    theirs = contents(tmp_path)
    OLD.save(".")
    theirs["result-kept.parquet"] = Path("result-costs.parquet").read_bytes()
    shutil.copy("result-costs.parquet", "result-kept.parquet")
    NEW.save(".")
    assert theirs.items() <= contents(tmp_path).items()
    ours = {path.name for path in tmp_path.iterdir()} - set(theirs)
    assert ours == {"report.html", "result.json", "result-scores.parquet"}


@pytest.mark.parametrize("name", ["report.html", "result.json", "result-arms.parquet"])
@pytest.mark.parametrize("content", [b"", b'{"format": 1}'])
def test_a_users_file_with_one_of_our_names_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    for attempt in (check_writable, OLD.save):
        with pytest.raises(InputError, match=f"{name}' was not written by mnl-replay"):
            attempt(tmp_path)
    assert contents(tmp_path) == {name: content}


def test_check_writable_creates_nothing_and_refuses_a_file(tmp_path):
    check_writable(tmp_path / "deep" / "out")
    assert not list(tmp_path.iterdir())
    (tmp_path / "log.csv").touch()
    for place in (tmp_path / "log.csv", tmp_path / "log.csv" / "out"):
        with pytest.raises(InputError, match=r"log\.csv' is not a folder"):
            check_writable(place)


def test_a_document_replaces_only_our_own_page(tmp_path):
    write_document(tmp_path / "page.html", "First", "", [])
    assert "Second" in write_document(tmp_path / "page.html", "Second", "", []).read_text()
    (tmp_path / "page.html").write_text("mine")
    with pytest.raises(InputError, match="not written by mnl-replay"):
        write_document(tmp_path / "page.html", "Third", "", [])
    assert contents(tmp_path) == {"page.html": b"mine"}


def fail_from(patch, step, error):
    """Make every change to the disk fail from the given one on, as when the process is gone."""
    steps = count()

    def failing(change):
        def attempt(*arguments, **options):
            if next(steps) >= step:
                raise error
            return change(*arguments, **options)

        return attempt

    for name in ("mkdir", "rename", "unlink", "rmdir", "fsync"):
        patch.setattr(os, name, failing(getattr(os, name)))


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
@pytest.mark.parametrize(("old", "new"), [(OLD, NEW), (NEW, OLD)])
def test_a_save_cut_short_at_any_step_leaves_one_whole_result(tmp_path, error, old, new):
    old.save(tmp_path / "old")
    new.save(tmp_path / "new")
    wholes = [contents(tmp_path / "old"), contents(tmp_path / "new")]
    outcomes = []
    for step in count():
        folder = shutil.copytree(tmp_path / "old", tmp_path / str(step))
        with pytest.MonkeyPatch.context() as patch:
            fail_from(patch, step, error)
            try:
                new.save(folder)
                break
            except (KeyboardInterrupt, InputError):
                pass
        assert any(contents(folder).items() <= whole.items() for whole in wholes)
        again = shutil.copytree(folder, tmp_path / f"{step} again")
        loaded = Result.load(folder)
        outcomes.append(wholes.index(contents(folder)))
        assert same(loaded, (old, new)[outcomes[-1]])
        old.save(again)
        assert contents(again) == wholes[0] and len(list(again.iterdir())) == len(wholes[0])
    assert outcomes == sorted(outcomes) and set(outcomes) == {0, 1}


def test_a_process_that_dies_while_saving_leaves_no_lock(tmp_path):
    OLD.save(tmp_path)
    script = (
        "import os, sys; from tests.report.results import unanswered;"
        "os.rmdir = lambda path: os._exit(9); unanswered().save(sys.argv[1])"
    )
    died = subprocess.run([sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[2])
    assert died.returncode == 9
    assert same(Result.load(tmp_path), NEW)


@pytest.mark.parametrize("link", [".replay-committed", ".replay-committed/outgoing"])
def test_loading_follows_no_link_to_other_files(tmp_path, link):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").write_bytes(b"mine")
    OLD.save(tmp_path / "out")
    (tmp_path / "out" / link).parent.mkdir(exist_ok=True)
    (tmp_path / "out" / link).symlink_to(tmp_path / "mine")
    assert same(Result.load(tmp_path / "out"), OLD)
    assert contents(tmp_path / "mine") == {"notes.txt": b"mine"}


def test_saves_at_the_same_time_take_turns(tmp_path):
    def save_and_load(result):
        result.save(tmp_path)
        return Result.load(tmp_path)

    with ThreadPoolExecutor(4) as pool:
        for loaded in pool.map(save_and_load, [OLD, NEW] * 6):
            assert same(loaded, OLD) or same(loaded, NEW)


def edited(**changes):
    return lambda content: json.dumps(json.loads(content) | changes).encode()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("result.json", None, "no saved result in"),
        ("result.json", lambda content: content[:300], "not valid JSON"),
        ("result.json", lambda content: b"[1]", "no format number"),
        ("result.json", edited(format=FORMAT + 1), "Upgrade mnl-replay"),
        ("result.json", edited(verdict=3), "damaged at 'verdict'"),
        ("result.json", edited(tables={}), "no table of scores"),
        ("result-costs.parquet", None, r"result-costs\.parquet' is missing"),
        ("result-costs.parquet", lambda content: content[:-9], r"costs\.parquet' is damaged"),
    ],
)
def test_a_damaged_result_names_the_file(tmp_path, name, damage, message):
    OLD.save(tmp_path)
    if damage:
        (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    else:
        (tmp_path / name).unlink()
    with pytest.raises(InputError, match=message):
        Result.load(tmp_path)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no saved result in '.*nowhere'"):
        Result.load(tmp_path / "nowhere")
