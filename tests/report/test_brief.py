import io
import sys
import warnings

import matplotlib as mpl
import pytest

from replay.report.terminal import show
from tests.report.reading import Page
from tests.report.results import AWKWARD, FOREIGN, ordinary, unanswered


def test_the_terminal_gives_the_verdict_the_limits_and_the_ranking(capsys):
    show(ordinary())
    text = " ".join(capsys.readouterr().out.split())
    assert "Ship mnl-bayes." in text and "warn: Revenue drifts" in text
    assert "mnl-bayes replay 2,000 0.150 0.142 to 0.158 0.153 mnl-ucb" in text
    assert "Practical constants: mnl-ucb" in text
    show(unanswered())
    assert "No estimate for always B (ips): No row has arm B." in capsys.readouterr().out


def test_the_terminal_prints_names_as_typed_and_obeys_none(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    show(ordinary([*AWKWARD, *FOREIGN, "\x1b[2Jwipe"]))
    lines = capsys.readouterr().out.splitlines()
    for name in [*AWKWARD, *FOREIGN, r"\x1b[2Jwipe"]:
        assert any(line.startswith(name + " ") for line in lines)


def test_a_terminal_that_lacks_a_script_gets_it_spelled_out(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    show(ordinary(["春", "b"]))
    assert rb"Ship \u6625." in sys.stdout.buffer.getvalue()


def test_a_notebook_shows_a_table():
    page = Page(ordinary(AWKWARD)._repr_html_())
    assert all(("td", name) in page.pieces for name in AWKWARD)
    assert not {"script", "style"} & set(page.tags)


def test_figures_hold_the_scores_and_names_as_typed_and_leave_global_state_alone():
    before, had_pyplot = mpl.rcParams.copy(), "matplotlib.pyplot" in sys.modules
    names = [*AWKWARD, r"$\nosuch$", "Распродажа"]
    figures = ordinary(names, outcomes=["none", "$a^$"]).figures()
    (ranking,) = figures["Ranking"].axes
    assert [label.get_text().partition("\n")[0] for label in ranking.get_yticklabels()] == [
        *names,
        "logging policy",
    ]
    best = next(line for line in ranking.lines if line.get_marker() == "o")
    assert best.get_xydata().tolist() == [[pytest.approx(0.15), 0]]
    regret = figures["Regret"]
    assert {text.get_text() for text in regret.axes[0].texts} == {
        "(1) …ert(1)</script>",
        *names[1:],
    }
    assert [text.get_text() for text in regret.legends[0].get_texts()] == [f"(1) {names[0]}"]
    with warnings.catch_warnings(action="error"):
        for name in ("Ranking", "Regret", "The model"):
            assert figures[name]._repr_png_().startswith(b"\x89PNG")
    assert mpl.rcParams.copy() == before and ("matplotlib.pyplot" in sys.modules) == had_pyplot


def test_figures_take_their_font_from_matplotlibs_settings():
    with mpl.rc_context({"font.family": "DejaVu Serif"}):
        figure = ordinary().figures()["Ranking"]
    assert figure.axes[0].get_yticklabels()[0].get_fontname() == "DejaVu Serif"
