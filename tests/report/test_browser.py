import shutil
import subprocess
from itertools import pairwise

import pytest

from replay.report.comparison import comparison_page, views_of
from replay.report.page import report_page
from tests.report.results import (
    AWKWARD,
    FOREIGN,
    VERDICTS,
    crowded,
    ordinary,
    simulated,
    unanswered,
    with_verdict,
)

if not shutil.which("chromium"):
    pytest.skip("chromium is not installed", allow_module_level=True)
pytest.importorskip("playwright")

from reports.screenshot import chromium, first_screen

PAGES = {
    "ordinary": lambda: report_page(ordinary()),
    "crowded": lambda: report_page(crowded()),
    "simulated": lambda: report_page(simulated()),
    "unanswered": lambda: report_page(unanswered()),
    "comparison": lambda: comparison_page(views_of({"a" * 90: crowded(), "b": simulated()})),
}
VERDICT_PAGES = {kind: lambda kind=kind: report_page(with_verdict(kind)) for kind in VERDICTS}
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll("figure :is(text, bdi, small)")].map(
    (each) => parseFloat(getComputedStyle(each).fontSize) * (each.getScreenCTM?.().a ?? 1)))"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and afterwards fails if it complained or asked for anything else."""
    page, file, events = browser.new_page(has_touch=True), tmp_path / "report.html", []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happening: events.append(str(happening)))
    page.on("request", lambda request: events.append(request.url))

    def open_page(name, width=1280):
        page.set_viewport_size({"width": width, "height": 740})
        file.write_text((PAGES | VERDICT_PAGES)[name](), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert events == [file.as_uri()]


@pytest.mark.parametrize("name", PAGES)
def test_nothing_scrolls_sideways_or_shrinks_on_a_phone_a_desk_or_paper(visit, name):
    page = visit(name)
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    for width, media in ((390, "screen"), (1280, "screen"), (688, "print")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(media=media)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(SMALLEST_TEXT) >= 12


def test_a_click_sorts_by_number_or_name_with_gaps_last(visit):
    table = visit("ordinary").locator("table").first

    def after_click(heading):
        table.get_by_role("button", name=heading).click()
        return table.locator("bdi").all_text_contents()

    ranked = ["mnl-bayes", "mnl-ucb", "linucb", "thompson", "uniform"]
    assert after_click("Policy") == sorted([*ranked, "logging policy"])
    assert after_click("Truth") == [*ranked, "logging policy"]
    assert after_click("Truth") == [*reversed(ranked), "logging policy"]
    assert table.locator("[aria-sort=ascending]").all_text_contents() == ["Truth"]


def test_figures_show_names_as_typed_and_have_text_alternatives(visit):
    page = visit("crowded")
    assert set(page.locator(".ranking bdi").all_inner_texts()) >= {*AWKWARD, *FOREIGN}
    assert page.locator("figure:not([aria-label], :has([role=img][aria-label]))").count() == 0


def test_a_dot_sits_at_its_value_on_the_axis_and_keeps_its_colour(visit):
    page = visit("ordinary")
    dot = page.locator(".ranking .row", has_text="linucb").locator(".dot")  # it scores 0.12
    tick = page.locator(".ranking text", has_text="0.12")
    centres = [box["x"] + box["width"] / 2 for box in (dot.bounding_box(), tick.bounding_box())]
    assert centres[0] == pytest.approx(centres[1], abs=1)
    stroke = "(all) => all.map((each) => getComputedStyle(each).stroke)"
    lines = page.locator("path.curve[data-line=linucb]").evaluate_all(stroke)
    assert len(lines) > 3 and set(lines) == set(dot.evaluate_all(stroke))


@pytest.mark.parametrize("kind", VERDICTS)
def test_the_action_its_gain_and_its_terms_fit_the_first_screen(visit, kind):
    page = visit(kind)
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 740})
        terms = page.locator(".action > .terms").bounding_box()  # they come last
        assert terms["y"] + terms["height"] < 740


def test_pointing_tapping_and_the_arrow_keys_read_values_from_a_chart(visit):
    page = visit("ordinary")
    frame, readout = page.locator(".frame").first, page.locator(".readout")
    box = frame.bounding_box()
    frame.hover(position={"x": box["width"] - 1, "y": 50})
    curves = ordinary().tables["curves"].filter(method="replay", policy="linucb")
    value, low, high = curves.select("value", "low", "high").row(-1)
    text = " ".join(readout.inner_text().split())
    assert text.startswith("Round 2,000 mnl-bayes")
    assert f"linucb {value:.3f} {low:.3f} to {high:.3f}" in text
    frame.press("ArrowLeft")
    assert readout.inner_text().startswith("Round 1,960")
    page.mouse.move(0, 0)
    assert readout.count() == 0

    page.set_viewport_size({"width": 390, "height": 740})
    frame.tap(position={"x": frame.bounding_box()["width"] * 24 / 49, "y": 50})
    box = readout.bounding_box()
    assert readout.inner_text().startswith("Round 1,000") and 0 <= box["x"] <= 390 - box["width"]


def test_a_click_on_a_name_isolates_its_line_in_every_chart(visit):
    page = visit("ordinary")
    solid = """(all) => all.filter((each) => getComputedStyle(each).opacity == 1)
        .map((each) => each.dataset.line)"""
    lines, name = page.locator("path.curve"), page.locator(".ends button", has_text="linucb").first
    name.click()
    assert lines.evaluate_all(solid) == ["linucb"] * 6
    page.locator(".frame").first.hover()
    assert page.locator(".readout bdi").all_inner_texts() == ["linucb"]
    name.click()
    assert len(lines.evaluate_all(solid)) == 30


def test_each_of_25_lines_has_a_label_of_its_own_that_no_other_covers(visit):
    section = visit("crowded", 390).locator("section", has_text="The revenue lost so far")
    named = []
    for figure in section.locator("figure").all():
        legend = dict(
            each.split(" ", 1) for each in figure.locator(".legend bdi").all_inner_texts()
        )
        labels = figure.locator(".ends button").evaluate_all(
            "(all) => all.map((each) => [each.innerText, each.getBoundingClientRect().toJSON()])"
        )
        assert all(a["bottom"] <= b["top"] + 0.5 for (_, a), (_, b) in pairwise(labels))
        named += [legend.get(text.split()[0], text) for text, _ in labels]
    assert sorted(named) == sorted(set(crowded().scores["policy"]))


def test_a_tables_first_column_stays_in_view_on_a_phone(visit):
    table = visit("ordinary", 390).locator(".table").first
    first, second = table.locator("td").all()[:2]
    before = [each.bounding_box()["x"] for each in (first, second)]
    table.evaluate("(table) => table.scrollBy(200, 0)")
    assert [each.bounding_box()["x"] for each in (first, second)] == [before[0], before[1] - 200]


def test_the_dark_theme_follows_the_reader_but_not_onto_paper(visit):
    page = visit("unanswered")
    for media, dark in (("screen", True), ("print", False)):
        page.emulate_media(media=media, color_scheme="dark")
        paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (paper != "rgb(255, 255, 255)") == dark


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not installed")
def test_a_long_table_has_its_header_on_every_printed_page(visit):
    page = visit("ordinary")
    page.locator("table").first.evaluate("""(table) => {
        table.querySelector("th button").textContent = "Topmost";
        table.querySelector("bdi").textContent = "Filler";
        table.tBodies[0].innerHTML = table.tBodies[0].rows[0].outerHTML.repeat(100);
    }""")
    text = subprocess.check_output(["pdftotext", "-", "-"], input=page.pdf())
    sheets = [sheet for sheet in text.split(b"\f") if b"Filler" in sheet]
    assert len(sheets) > 2 and all(b"Topmost" in sheet for sheet in sheets)


def test_the_readmes_picture_is_made(browser, tmp_path):
    first_screen(browser, ordinary().save(tmp_path), tmp_path / "report.png")
    assert (tmp_path / "report.png").read_bytes().startswith(b"\x89PNG")
