"""Makes the README's picture: the first screen of a report.

python reports/screenshot.py replay-demo/report.html docs/report.png

It needs Chromium on PATH, and playwright from the `test` extra.
"""

import argparse
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_OFFLINE)


def first_screen(browser: Browser, report: Path, picture: Path) -> None:
    page = browser.new_page(viewport={"width": 1180, "height": 800}, device_scale_factor=1.5)
    page.goto(report.resolve().as_uri())
    bottom = page.evaluate("document.querySelector('.answer').getBoundingClientRect().bottom")
    clip = {"x": 0, "y": 0, "width": 1180, "height": bottom + 12}
    page.screenshot(path=picture, clip=clip, full_page=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Picture the first screen of a report.")
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    with chromium() as browser:
        first_screen(browser, arguments.report, arguments.picture)
