from pathlib import Path

import numpy as np
import polars as pl

from tests.report.reading import Page

NAMES = ["<script>", "$x_1$", "_hidden", "a\"b'c", "=1+1"]


def test_names_in_a_log_reach_the_page_and_the_terminal_and_its_rows_do_not(
    command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    random = np.random.default_rng(0)
    columns = {name: random.choice(NAMES, 2000) for name in NAMES[:2]}
    columns |= {name: random.integers(10**6, 10**7, 2000) for name in NAMES[2:]}
    pl.DataFrame(columns).write_csv("log.csv")
    policies = [f"fixed:arm={name}" for name in NAMES]
    status, output, error = command(
        *("run", "log.csv", "--action", NAMES[0], "--outcome", NAMES[1], "--out", "."),
        *("--propensity", "uniform", "--context", ",".join(NAMES[2:]), "--method", "snips"),
        *("--revenue", ",".join(f"{name}={place}" for place, name in enumerate(NAMES))),
        *(part for policy in policies for part in ("--policy", policy)),
    )
    assert status == 0, error
    Path("log.csv").unlink()
    html = Path("report.html").read_text(encoding="utf-8")
    page = Page(html)
    assert page.tags.count("script") == 1
    assert f"Context {', '.join(NAMES[2:])}" in page.text
    for place, name in enumerate(NAMES):
        assert ("bdi", f"always {name}") in page.pieces and f"\nalways {name} " in output
        assert {("button", name), ("button", f"{name}\nearns {place}")} <= set(page.pieces)
    assert not any(str(value) in html.replace(",", "") for value in columns["_hidden"][:200])
    assert command("report", ".")[0] == 0
    assert Path("report.html").read_text(encoding="utf-8") == html
