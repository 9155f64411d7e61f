"""A finished result, on disk and in the terminal."""

import shlex
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import typer

from replay.errors import InputError, unknown
from replay.policies.trained.rules import FollowedRules
from replay.report.terminal import say, show
from replay.results import storage
from replay.results.result import Result
from replay.runtime.checkpoints import discard_checkpoints


def publish(
    work: Callable[[], Result],
    out: Path,
    words: list[str],
    flags: dict[str, Any],
    json: bool = False,
    require: str | None = None,
) -> None:
    """`words` and `flags` are the command as it was typed."""
    if require not in (None, "recommendation"):
        raise InputError(unknown("requirement", str(require), ["recommendation"]))
    storage.check_writable(out)
    for flag, given in (flags | {"out": out}).items():
        for value in given if isinstance(given, list) else [given]:
            words = words if value is None else [*words, f"--{flag.replace('_', '-')}", str(value)]
    with redirect_stdout(sys.stderr) if json else nullcontext():
        result = work()
        result.record.command = shlex.join(["replay", *words])
        report = result.save(out)
        discard_checkpoints(out)
        show(result)
        say(f"Report: {out / storage.REPORT}")
        if result.policy and report.with_name(storage.POLICY).exists():
            say(f"Policy: {out / storage.POLICY}")
            if isinstance(result.policy.chooser, FollowedRules):
                say(str(result.policy))
    if json:
        typer.echo(report.with_name(storage.RECORD).read_bytes(), nl=False)
    if require and result.recommended is None:
        raise typer.Exit(3)
