"""A finished result, on disk and in the terminal."""

import shlex
from pathlib import Path
from typing import Any

from replay.report.terminal import say, show
from replay.results.result import Result
from replay.runtime.checkpoints import discard_checkpoints


def publish(result: Result, out: Path, words: list[str], flags: dict[str, Any]) -> None:
    """`words` and `flags` are the command as it was typed."""
    for flag, given in (flags | {"out": out}).items():
        for value in given if isinstance(given, list) else [given]:
            words = words if value is None else [*words, f"--{flag.replace('_', '-')}", str(value)]
    result.record.command = shlex.join(["replay", *words])
    result.save(out)
    discard_checkpoints(out)
    show(result)
    say(f"Report: {out / 'report.html'}")
