"""One log, saved as people save it, gives the same rows or a message that names the cause."""

import csv
import datetime as dt
import io
import unicodedata

import numpy as np
import polars as pl
import pytest

import replay
from tests.log.logs import assert_same_log, whole

ARMS = ["007", "1234567890123456789", "1234567890123456788", "Café", "NA", "spring, sale"]
ROLES = {
    "action": "ad_id",
    "outcome": "clicked",
    "propensity": "p",
    "time": "when",
    "context": ["device", "basket", "member"],
}
_rng = np.random.default_rng(0)
CLEAN = pl.DataFrame(
    {
        "when": [
            dt.datetime(2024, 1, 5) + dt.timedelta(hours=int(h)) for h in _rng.permutation(900)[:90]
        ],
        "ad_id": ARMS * 15,
        "clicked": _rng.random(90) < 0.3,
        "p": _rng.choice([0.125, 0.2], 90),
        "device": _rng.choice(["phone", "télé"], 90),
        "basket": _rng.normal(900, 900, 90).round(2),
        "member": _rng.random(90) < 0.5,
    }
)


def saved(delimiter=",", header=str, number=str, flag=int, date=str, text=str, **dialect):
    spell = {bool: flag, float: number, dt.datetime: date, str: text}
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, **{"lineterminator": "\n"} | dialect)
    writer.writerow(map(header, CLEAN.columns))
    writer.writerows([spell[type(cell)](cell) for cell in row] for row in CLEAN.rows())
    return out.getvalue()


def dated(layout):
    return saved(date=lambda moment: moment.strftime(layout))


def swap_marks(text):
    return text.translate(str.maketrans(".,", ",."))


SAME = {
    "clean": saved(),
    "semicolons and decimal commas": saved(";", number=lambda x: swap_marks(str(x))),
    "semicolons and decimal points": saved(";"),
    "quoted decimal commas": saved(number=lambda x: swap_marks(str(x))),
    "thousands": saved(number="{:,}".format),
    "continental thousands": saved(";", number=lambda x: swap_marks(f"{x:,}")),
    "tabs": saved("\t"),
    "bars": saved("|"),
    "byte-order mark": "\ufeff" + saved(),
    "CRLF": saved(lineterminator="\r\n"),
    "CR": saved(lineterminator="\r"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "empty rows": "\n" + saved().replace("\n", "\n\n,,,,,,\n \n", 5) + "\n\n",
    "title": "Spring test, exported 2024\n\n" + saved(),
    "padded title": "Spring test,,,,,,\r\n,,,,,,\r\n" + saved(lineterminator="\r\n"),
    "separator hint": "sep=;\n" + saved(";"),
    "trailing delimiters": saved().replace("\n", ",\n"),
    "header case and spaces": saved(header=lambda name: f" {name.replace('_', ' ').title()} "),
    "spaces in cells": saved(text=" {} ".format, number=" {}".format),
    "label case": saved().replace("phone", "Phone", 9),
    "a full stop": saved().replace("phone", "phone.", 9),
    "full-width letters": saved().replace("phone", "\uff50hone", 9),
    "TRUE and FALSE": saved(flag=lambda x: str(x).upper()),
    "yes and no": saved(flag=lambda x: "Yes" if x else "no"),
    "1.0 and 0.0": saved(flag=float),
    "decomposed accents": saved().replace("é", unicodedata.normalize("NFD", "é"), 9),
    "ISO with a zone": dated("%Y-%m-%dT%H:%M:%S.%fZ"),
    "day first": dated("%d.%m.%Y %H:%M"),
    "month first": dated("%m/%d/%y %I:%M %p"),
    "month names": dated("%d %b %Y %H:%M"),
    "Unix time": saved(date=lambda moment: moment.replace(tzinfo=dt.UTC).timestamp()),
}
REFUSED = {
    "day or the month": saved(date=lambda moment: f"0{moment.day % 9 + 1}/02/2024"),
    "decimal mark is ambiguous": saved(
        ";", number=lambda x: "1" if 0 < x < 1 else f"1.{abs(int(x)) % 900 + 100}"
    ),
    "not a plain number": saved(number=lambda x: x if 0 < x < 1 else f"${x}"),
    "'12.5%'": saved(number=lambda x: "12.5%" if 0 < x < 1 else x),
    "both 'CAFÉ' and 'Café'": saved().replace("Café", "CAFÉ", 1),
    "both 'Café' and 'Café.'": saved().replace("Café", "Café.", 1),
    "long id that was rounded": saved().replace("1234567890123456789", "1.23457E+18"),
    "Expected 7 columns": saved().replace('"spring, sale"', "spring, sale", 1),
    "row 91": saved() + "Total,,27,,,,\n",
    "several columns named": saved(header=lambda name: name.replace("when", "p")),
}


@pytest.mark.parametrize("way", SAME)
def test_the_same_log(tmp_path, way):
    (tmp_path / "log.csv").write_bytes(SAME[way].encode())
    log = replay.read_log(tmp_path / "log.csv", **ROLES)
    assert_same_log(log, replay.read_log(CLEAN, **ROLES))
    assert set(log.problem.arms) == set(ARMS) and whole(log).context.shape == (90, 3)


@pytest.mark.parametrize("cause", REFUSED)
def test_a_message_names_the_cause(tmp_path, cause):
    (tmp_path / "log.csv").write_bytes(REFUSED[cause].encode())
    with pytest.raises(replay.InputError) as error:
        replay.read_log(tmp_path / "log.csv", **ROLES)
    assert cause in str(error.value) and "log.csv" in str(error.value)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_other_encodings_read_once_they_are_named(tmp_path, encoding, suffix):
    path = tmp_path / f"log.{suffix}"
    path.write_bytes((saved() if suffix == "csv" else CLEAN.write_ndjson()).encode(encoding))
    if (encoding, suffix) != ("utf-16-le", "jsonl"):
        with pytest.raises(replay.InputError, match="set `encoding`"):
            replay.read_log(path, **ROLES)
    assert_same_log(
        replay.read_log(path, **ROLES, encoding=encoding), replay.read_log(CLEAN, **ROLES)
    )
    with pytest.raises(replay.InputError, match="no encoding 'zip'"):
        replay.read_log(path, **ROLES, encoding="zip")


@pytest.mark.parametrize(("delimiter", "end"), [(",", "\n"), (" ", " \n")])
def test_a_file_without_a_header(tmp_path, command, delimiter, end):
    rows = [(1 + i % 2, i % 3 // 2, 0, 0, 7 + i % 9) for i in range(200)]
    (tmp_path / "log.txt").write_text("".join(delimiter.join(map(str, r)) + end for r in rows))
    output = command("inspect", tmp_path / "log.txt")[1]
    assert "200 rows, 5 columns" in output and "\nheader = false\n" in output
    roles = {"action": "column_1", "outcome": "column_2", "propensity": "uniform"}
    log = replay.read_log(tmp_path / "log.txt", header=False, **roles)
    assert whole(log).reward.tolist() == [row[1] for row in rows]
