import json
import math
import re
from dataclasses import replace

import polars as pl
import pytest

from replay import Result
from replay.checks import Check
from replay.report.charts import IntervalPlot, Mark, curve_plot, interval_plot
from replay.report.document import Section, write_document
from replay.report.page import report_page
from replay.report.view import View
from tests.report.reading import Page
from tests.report.results import (
    AWKWARD,
    FOREIGN,
    LONG,
    VERDICTS,
    crowded,
    ordinary,
    simulated,
    unanswered,
    with_verdict,
)

NUMBER = re.compile(r"(?<![\w.])[-+]?\d[\d,]*(?:\.\d+)?%?(?!\w)")


def read(result):
    return Page(report_page(result))


def first_screen(result):
    return Page(report_page(result).partition("<nav")[0]).text


def with_score(result, policy, **changes):
    columns = {
        name: pl.when(policy=policy).then(pl.lit(value)).otherwise(name)
        for name, value in changes.items()
    }
    return replace(result, scores=result.scores.with_columns(**columns))


def test_the_first_screen_has_the_decision():
    text = first_screen(ordinary())
    assert "Ship mnl-bayes +47.1% revenue per row against the logging policy" in text
    assert "+38.1% to +56.1%, so this is a clear gain" in text
    assert "warn Revenue drifts over the log." in text and "Every arm was logged" not in text
    assert (
        "mnl-bayes recommended learns each outcome, pooling the arms 0.150 0.142 to 0.158" in text
    )
    assert "practical constants 0.135 0.127 to 0.143 truth 0.138" in text
    assert "logging policy 0.102 0.0999 to 0.104" in text
    assert "first 2,000 rounds" in text and "200,000 rows with 6 arms are enough for" in text


@pytest.mark.parametrize("kind", VERDICTS)
def test_each_kind_of_verdict_leads_with_its_action(kind):
    heading, words, _ = VERDICTS[kind]
    assert read(with_verdict(kind)).headings[0] == heading
    assert words in first_screen(with_verdict(kind))


def test_only_a_tie_that_gains_marks_its_leaders():
    assert "linucb tied" in first_screen(with_verdict("tie"))
    assert "tied" not in first_screen(with_verdict("loss"))


def test_a_policys_colour_does_not_follow_its_rank():
    names = ["linucb", "fixed:arm=B", "my ranker"]
    assert View(ordinary(names)).looks == View(ordinary(names[::-1])).looks


def test_the_sensitivity_charts_mark_where_the_leader_changes():
    lines = {"a": (1.0, 0.0), "b": (0.0, 1.0), "c": (-2.0, 2.0), "d": (-9.0, 3.0)}
    rows = [
        ("click", x, name, level + slope * x)
        for name, (level, slope) in lines.items()
        for x in (0.0, 1.5, 3.0)
    ]
    result = ordinary(list(lines))
    result.tables["sensitivity"] = pl.DataFrame(
        rows, ["outcome", "revenue", "policy", "value"], orient="row"
    )
    assert re.findall(r"above \S+ \w overtakes \w", read(result).text) == [
        "above 1.00, b overtakes a",
        "above 2.00, c overtakes b",
    ]


def test_a_warning_about_the_model_says_whether_the_ranking_rests_on_it():
    result = ordinary(checks=[Check("calibration", "warn", "A poor fit.", "model")])
    assert "A poor fit. The ranking does not rest on this model." in first_screen(result)
    assert "does not rest" not in first_screen(with_score(result, "linucb", basis="model"))


def test_a_failure_is_never_crowded_off_the_first_screen():
    warnings = [Check("weights", "warn", f"Warning {n}.") for n in range(9)]
    result = ordinary(checks=[*warnings, Check("support", "fail", "No support.", policy="linucb")])
    text = first_screen(result)
    assert "fail linucb: No support." in text and "6 more" in text
    assert "linucb failed a check learns" in text
    assert all(check.message in read(result).text for check in warnings)


def test_a_models_score_is_labelled_and_not_ranked_over_the_logs():
    text = first_screen(with_score(ordinary(), "linucb", basis="model", value=9.0))
    assert text.index("0.0900") < text.index("linucb from the model") < text.index("9.00")
    assert "linucb approximate" in first_screen(
        with_score(ordinary(), "linucb", basis="approximate")
    )


def test_estimated_propensities_are_on_the_first_screen():
    result = ordinary()
    assert "estimated" not in first_screen(result)
    result.record.log.propensity = "estimate"
    assert "propensities were estimated" in first_screen(result)


def test_a_missing_score_gives_its_reason_and_empty_sections_are_left_out():
    page = read(unanswered())
    assert "always B failed a check, no estimate" in page.text and "No row has arm B." in page.text
    expected = ["Scores", "Checks", "The log", "Policies", "Settings"]
    assert page.headings[1:] == expected


def test_whole_run_last_stretch_and_logging_policy_are_told_apart():
    text = read(ordinary()).text
    assert "Policy Whole run Truth Last fifth" in text
    assert "mnl-bayes 0.150 0.142 to 0.158 0.153 0.165 0.148 to 0.182 replay" in text


def test_a_simulation_speaks_of_no_log():
    page = read(simulated())
    assert page.headings[1:4] == ["Scores", "Learning curves", "Regret"]
    assert "logging policy" not in page.text


@pytest.mark.parametrize("odd", [None, math.nan, math.inf, 0.0])
def test_numbers_that_are_absent_or_not_finite_do_not_break_the_page(odd):
    result = ordinary()
    for columns in (pl.col("^.*high$"), pl.col(pl.Float64)):

        def spoiled(table, columns=columns):
            names = table.select(columns).columns
            return table.with_columns(pl.lit(odd, pl.Float64).alias(name) for name in names)

        tables = {name: spoiled(table) for name, table in result.tables.items()}
        html = report_page(Result(result.record, spoiled(result.scores), tables))
        assert "Ship mnl-bayes" in html and not re.search(r"\b(nan|inf|None)\b", html)


def test_names_appear_as_typed_in_a_page_that_stays_small():
    html = report_page(crowded())
    page = Page(html)
    assert page.tags.count("script") == 1
    labels = {piece for tag, piece in page.pieces if tag == "bdi"}
    assert labels >= {*AWKWARD, *FOREIGN, *LONG}
    assert all(f"column {name}" in page.text for name in AWKWARD + FOREIGN)
    assert all(f"{kind} {name}" in page.text for kind in ("arm", "did") for name in AWKWARD[:4])
    assert len(html.encode()) < 750_000


def stored_numbers(value):
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from stored_numbers(each)
    elif isinstance(value, str):
        yield from (float(each.replace(",", "").rstrip("%")) for each in NUMBER.findall(value))
    elif isinstance(value, int | float):
        yield value


def test_each_number_on_the_page_is_stored_and_a_redrawn_page_is_the_same(tmp_path):
    page = ordinary(scale=0.0004).save(tmp_path).read_text(encoding="utf-8")
    assert report_page(Result.load(tmp_path)) == page
    tables = [pl.read_parquet(file).to_dicts() for file in tmp_path.glob("*.parquet")]
    stored = set(stored_numbers([json.loads((tmp_path / "result.json").read_bytes()), tables]))

    # <text> holds an axis's ticks, 95% is the level of every interval, and crossings are drawn.
    text = " ".join(piece for tag, piece in Page(page).pieces if tag != "text")
    text = re.sub(r"95%|19 times in 20|above \S+,", "", text)
    shown = {each.rstrip(",") for each in NUMBER.findall(text)}
    assert len(shown) > 150 and "0.000408" in shown
    for each in shown:
        digits, scale = each.replace(",", "").rstrip("%"), 100 if "%" in each else 1
        rounding = 0.5001 * 10 ** -len(digits.partition(".")[2])
        assert any(abs(float(digits) - scale * value) <= rounding for value in stored), each


def test_a_document_draws_frames_and_charts(tmp_path):
    frame = pl.DataFrame({"policy": ["<b>", "<b>"], "round": [1, 1000], "value": [0.0004, 2.5]})
    charts = [
        curve_plot(frame, "Round", "Regret", band=None, log_x=True, log_y=True),
        interval_plot([Mark("<i>", 0.95, 0.93, 0.97)], "Coverage"),
    ]
    sections = [Section("One", "First.\n\nSecond.", frame, charts)]
    path = write_document(tmp_path / "deep" / "page.html", "Title", "Intro.", sections)
    page = Page(path.read_text(encoding="utf-8"))
    assert "<b> 1 0.000400 <b> 1,000 2.50" in page.text and "<i> 0.950 0.930 to 0.970" in page.text
    assert ("p", "Second.") in page.pieces and page.tags.count("figure") == 2


def test_a_long_interval_plot_is_cut_between_policies():
    marks = [Mark(method, 0.5, group=f"policy {n}") for n in range(7) for method in "abc"]
    blocks = IntervalPlot("", marks, axis=None).blocks
    assert [mark for block in blocks for mark in block] == marks
    assert [len(block) for block in blocks] == [12, 9]
