"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import re
import runpy
import shlex
import sys
from importlib import import_module
from pathlib import Path

import pytest

import replay
from replay.cli import COMMANDS
from replay.experiments.demo import demo_table

ROOT = Path(__file__).parents[1]
DOCS, README = ROOT / "docs", ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
TUTORIAL = DOCS / "tutorial.md"
HOW_TO = sorted((DOCS / "how-to").glob("*.md"))


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    """Each code block's language and text, with the paragraph before it."""
    parts = re.split(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), flags=re.S | re.M)
    leads = [text.strip().split("\n\n")[-1] for text in parts[::3]]
    return list(zip(parts[1::3], parts[2::3], leads, strict=False))


def examples(page):
    return [text for language, text, _ in blocks(page) if language == "python"]


def follow(steps, command):
    """A block after "`NAME`:" is that file, or is added to it after "the end of `NAME`:"."""
    names = {}
    for language, text, lead in steps:
        if file := re.search(r"(end\sof\s)?`([\w/]+\.\w+)`:$", lead):
            with Path(file[2]).open("a" if file[1] else "w", encoding="utf-8") as opened:
                opened.write(text)
        elif language == "python":
            exec(text, names)
        elif language == "sh":
            for line in text.replace("\\\n", "").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                if program == "python":
                    runpy.run_path(*arguments)
                else:
                    status, _, error = command(*arguments)
                    assert (program, status) == ("replay", 0), error


@pytest.mark.parametrize(
    "page",
    [page for page in filter(examples, PAGES) if page not in (TUTORIAL, *HOW_TO)],
    ids=name_of,
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo_table(20_000).write_parquet("ads.parquet")
    script = tmp_path / "example.py"  # compiled code is cached by its source file
    script.write_text("\n".join(examples(page)), "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "example", raising=False)
    import_module("example")


def test_the_tutorial_finds_what_it_says(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    results, save = [], replay.Result.save
    monkeypatch.setattr(
        replay.Result, "save", lambda *given: results.append(given[0]) or save(*given)
    )
    follow(blocks(TUTORIAL), command)

    def earned(result, policy):
        return result.scores.filter(policy=policy, headline=True)["value"].item()

    plain, guarded, rules = results
    assert plain.winner is None and plain.recommended in ("boosted", "rules")
    assert [earned(plain, name) for name in ("boosted", "rules")] == pytest.approx([0.11] * 2, 0.08)
    assert earned(plain, "best-arm") < 0.075
    assert earned(guarded, guarded.recommended) == pytest.approx(0.10, 0.08)
    assert earned(guarded, guarded.recommended) < earned(plain, plain.recommended)
    Path("people.csv").write_text("device,age\nphone,20\ndesktop,20\nphone,60\n")
    chances = rules.policy.probabilities("people.csv")
    assert (chances["games"] > 0.9).to_list() == [True, False, False] and chances["garden"][2] > 0.9
    assert Path("choices.parquet").exists()


@pytest.mark.parametrize(
    "page",
    [page for page in HOW_TO if {"sh", "python"} & {block[0] for block in blocks(page)}],
    ids=name_of,
)
def test_a_how_to_page_runs_among_the_tutorials_files(page, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    files = [block for block in blocks(TUTORIAL) if not re.search(r"\breplay\b", block[1])]
    follow(files + blocks(page), command)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    table = README.read_text("utf-8").split("## Manual")[1]
    assert [name_of(page) for page in PAGES[1:] if f"({name_of(page)})" not in table] == []


def test_the_reference_lists_every_name_and_command():
    def listed(page):
        text = (DOCS / "reference" / page).read_text("utf-8")
        return sorted(re.findall(r"^\| `(?:replay )?(\w+)` \|", text, re.M))

    assert listed("python.md") == sorted(replay.__all__)
    assert listed("commands.md") == sorted(COMMANDS)
