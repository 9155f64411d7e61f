import shutil
import subprocess

import pytest

from replay.report.page import report_page
from tests.report.results import ordinary

if not shutil.which("firefox-esr"):
    pytest.skip("firefox-esr is not installed", allow_module_level=True)

# Playwright cannot drive a stock Firefox, so the page itself writes to standard output.
SETTINGS = """
user_pref("browser.dom.window.dump.enabled", true);
user_pref("network.dns.disabled", true);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
"""
BEFORE = """<script>
for (const kind of ["error", "securitypolicyviolation"])
  addEventListener(kind, (event) => dump(`PAGE ${kind} ${event.message}\\n`), true);
</script>"""
AFTER = """<script>
document.querySelector(".ends button").click();
document.querySelector(".frame").dispatchEvent(new PointerEvent("pointermove", { clientX: 5000 }));
dump(`PAGE ${[...document.querySelectorAll(".readout :is(b, bdi)")].map((e) => e.textContent)}\\n`);
dump(`PAGE fits ${document.documentElement.scrollWidth <= innerWidth}\\n`);
</script>"""


def test_the_page_loads_without_errors_and_its_charts_answer(tmp_path):
    page = report_page(ordinary()).replace("<style>", BEFORE + "<style>")
    (file := tmp_path / "report.html").write_text(page + AFTER, encoding="utf-8")
    (tmp_path / "user.js").write_text(SETTINGS)
    flags = ["--headless", "--offline", "--no-remote", "--window-size=1280,800"]
    places = ["--profile", tmp_path, "--screenshot", tmp_path / "page.png", file.as_uri()]
    done = subprocess.run(
        [shutil.which("firefox-esr"), *flags, *places],
        env={"HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=180,
    )
    said = [line for line in done.stdout.splitlines() if line.startswith("PAGE")]
    assert said == ["PAGE Round 2,000,mnl-bayes,0.147", "PAGE fits true"], done.stderr
