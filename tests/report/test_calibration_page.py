import polars as pl

from replay.experiments.calibration.study import save_figures
from tests.report.reading import Page


def test_the_page_is_redrawn_from_its_figures_and_leads_with_them(command, tmp_path):
    page = tmp_path / "calibration.html"
    status, _, error = command("calibrate", "--redraw", "--out", page)
    assert status == 2 and "to redraw from" in error

    scores = pl.DataFrame({"method": ["replay", "ips", "dm"], "coverage": [0.96, 0.92, 0.1]})
    others = dict.fromkeys(("positives kept", "width over need", "error over one pass"), 1.0)
    words = {"logs like": pl.lit("small"), "policy": pl.lit("uniform")}
    scores = scores.with_columns(answered=50, **others, **words)
    named = pl.DataFrame({"named a winner": [0.02, 0.9], "named the best": [None, 0.9]})
    save_figures([scores, named, pl.DataFrame({"met": [True, None, False]})], page)
    assert command("calibrate", "--redraw", "--out", page)[0] == 0
    first = next(text for tag, text in Page(page.read_text("utf-8")).pieces if tag == "p")
    assert all(each in first for each in ("94.0%", "92.0% at worst", "at most 2.0%", "1 of 2"))
