from pathlib import Path
from typing import Annotated

import typer


def inspect(
    log: Annotated[str, typer.Argument(help="A file, glob or folder.")],
    out: Annotated[Path | None, typer.Option(help="Write the study file here.")] = None,
    action: Annotated[str | None, typer.Option(help="The column of the arm shown.")] = None,
    outcome: Annotated[
        str | None,
        typer.Option(help="A column of labels, or 0/1 columns A,B in order of priority."),
    ] = None,
    reward: Annotated[str | None, typer.Option(help="A column of amounts earned.")] = None,
    propensity: Annotated[
        str | None, typer.Option(help="A column, uniform, by-arm, estimate or none.")
    ] = None,
    context: Annotated[
        str | None, typer.Option(help="Columns known before the choice: A,B")
    ] = None,
) -> None:
    """Show a log's columns, outcomes and overlap, and draft a study file for it."""
    from replay.errors import InputError
    from replay.inspection import describe, draft_study, inspect_log
    from replay.report.terminal import say

    if out and out.exists():
        raise InputError(f"{out} exists already. Remove it, or choose another --out.")
    given: dict[str, object] = {"action": action, "reward": reward, "propensity": propensity}
    if outcome:
        given["outcome"] = (
            [name.strip() for name in outcome.split(",")] if "," in outcome else outcome
        )
    if context is not None:
        given["context"] = [name.strip() for name in context.split(",") if name.strip()]
    found = inspect_log(log, {role: value for role, value in given.items() if value is not None})
    study = draft_study(found, out.parent if out else Path())
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(study, encoding="utf-8")
    say(describe(found) + "\n")
    if out:
        say(f"Wrote {out}. Check it, then: replay run {out}")
    else:
        say(f"A study file to start from, which --out study.toml writes:\n\n{study.rstrip()}")
