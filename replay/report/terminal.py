"""A result in the terminal: the action, what limits trust, and a compact table."""

import re

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from replay.report.answer import answer_of
from replay.report.brief import brief_notes, brief_table
from replay.report.tables import Table
from replay.report.view import View
from replay.results.result import Result

_STYLES = {"pass": "green", "warn": "yellow", "fail": "red", "": ""}
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def show(result: Result) -> None:
    view = View(result)
    answer = answer_of(view)
    say(answer.heading, f"bold {_STYLES[answer.tone]}")
    for sentence in answer.sentences:
        say(sentence)
    for status, message in answer.limits:
        say(f"{status}: {message}", _STYLES[status])
    if answer.more_limits:
        say(answer.more_limits)
    show_table(brief_table(view))
    for note in brief_notes(view):
        say(note, "dim")


def show_table(table: Table) -> None:
    console = Console()
    drawn = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for heading, numeric in zip(table.headings, table.numeric, strict=True):
        drawn.add_column(
            _text(console, heading), justify="right" if numeric else "left", overflow="fold"
        )
    for row in table.rows:
        drawn.add_row(*(_text(console, f"{cell.text}\n{cell.detail}".rstrip()) for cell in row))
    console.print("", drawn, "")


def say(words: str, style: str = "") -> None:
    console = Console()
    console.print(_text(console, words, style), soft_wrap=True)


def _text(console: Console, words: str, style: str = "") -> Text:
    """Words as typed. What the terminal would obey or could not print is spelled out."""
    words = _CONTROL.sub(lambda match: repr(match[0])[1:-1], words)
    return Text(words.encode(console.encoding, "backslashreplace").decode(console.encoding), style)
