from dataclasses import replace
from pathlib import Path

import pytest

from tests.report.reading import Page
from tests.report.results import ordinary


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ordinary(["a", "b"]).save("one")


def text_of(path):
    return Page(Path(path).read_text(encoding="utf-8")).text


def test_a_result_is_redrawn_in_place_or_where_asked(command):
    before = Path("one/report.html").read_bytes()
    Path("one/report.html").unlink()
    status, output, _ = command("report", "one")
    assert status == 0 and "Ship a." in output and str(Path("one/report.html")) in output
    command("report", "one", "--out", "there")
    command("report", "one", "--out", "page.html")
    for path in ("one/report.html", "there/report.html", "page.html"):
        assert Path(path).read_bytes() == before


def test_like_results_are_set_side_by_side_without_a_warning(command):
    ordinary(["c", "a"]).save("two")
    status, output, _ = command("report", "one", "two")
    text = text_of("comparison.html")
    assert status == 0 and "Different" not in text + output
    assert "Policy one two a 0.150 0.142 to 0.158 0.0900 0.0817 to 0.0983" in text
    assert "one Ship a +47.1%" in text and "two Ship c +47.1%" in text
    for each in (text, output):
        assert "'a' leads in one; 'c' leads in two. They differ in policies." in each
    assert "policies a, b a, c" in text
    assert Path("comparison.html").read_text().count('<line class="level" x1') >= 6


def test_a_file_of_another_kind_is_refused(command):
    status, _, error = command("report", "one", "--out", "both.pdf")
    assert status == 2 and "print the page" in error and not Path("both.pdf").exists()
    assert command("report", "one", "--out", "v1.2")[0] == 0 and Path("v1.2/report.html").exists()


@pytest.mark.parametrize("what", ["logs", "horizons", "revenues"])
def test_unlike_results_are_flagged(command, what):
    other = ordinary(["a", "b"])
    if what == "logs":
        other.record.log.fingerprint = "another"
    elif what == "revenues":
        other.record.log.outcomes[1].revenue = 5
    else:
        other = replace(other, scores=other.scores.with_columns(horizon=500))
    other.save("two")
    _, output, _ = command("report", "one", "two", "--out", "both")
    for text in (output, text_of("both/report.html")):
        assert f"Different {what}" in text and text.count("Different") == 1


def test_another_results_report_is_not_replaced(command):
    before = ordinary(["c", "d"]).save("two").read_bytes()
    for folders in (["one"], ["two", "one"]):
        status, _, error = command("report", *folders, "--out", "two")
        assert status == 2 and "belongs to the result saved beside it" in error
    assert Path("two/report.html").read_bytes() == before


def test_a_folder_without_a_result_is_one_message(command):
    status, _, error = command("report", "one", "nowhere")
    assert status == 2 and "no saved result in 'nowhere'" in error and error.count("\n") == 1
