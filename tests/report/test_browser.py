import shutil

import pytest

from replay.report.comparison import comparison_page, views_of
from replay.report.page import report_page
from tests.report.results import AWKWARD, FOREIGN, crowded, ordinary, simulated, unanswered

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
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll("figure :is(text, bdi, small)")].map(
    (each) => parseFloat(getComputedStyle(each).fontSize) * (each.getScreenCTM?.().a ?? 1)))"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and afterwards fails if it complained or asked for anything else."""
    page, file, events = browser.new_page(), tmp_path / "report.html", []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happening: events.append(str(happening)))
    page.on("request", lambda request: events.append(request.url))

    def open_page(name):
        file.write_text(PAGES[name](), encoding="utf-8")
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
    for place in (".ranking", ".curves .legend"):
        assert set(page.locator(f"{place} bdi").all_inner_texts()) >= {*AWKWARD, *FOREIGN}
    assert page.locator("figure:not([aria-label], :has([role=img][aria-label]))").count() == 0


def test_a_dot_sits_at_its_value_on_the_axis_and_keeps_its_colour(visit):
    page = visit("ordinary")
    dot = page.locator(".ranking .row", has_text="linucb").locator("circle")  # it scores 0.12
    tick = page.locator(".ranking text", has_text="0.12")
    centres = [box["x"] + box["width"] / 2 for box in (dot.bounding_box(), tick.bounding_box())]
    assert centres[0] == pytest.approx(centres[1], abs=1)
    stroke = "(all) => all.map((each) => getComputedStyle(each).stroke)"
    lines = page.locator("polyline", has_text="linucb").evaluate_all(stroke)
    assert len(lines) > 3 and set(lines) == set(dot.evaluate_all(stroke))


def test_the_readmes_picture_is_made(browser, tmp_path):
    first_screen(browser, ordinary().save(tmp_path), tmp_path / "report.png")
    assert (tmp_path / "report.png").read_bytes().startswith(b"\x89PNG")
