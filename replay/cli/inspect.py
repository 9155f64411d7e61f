"""replay inspect"""

from pathlib import Path
from typing import Annotated, Any

import typer

from replay.cli import options
from replay.errors import InputError


@options.with_log_flags("log", "revenue")
def inspect(
    log: Annotated[str, typer.Argument(help="A file, glob or folder.")],
    out: Annotated[Path | None, typer.Option(help="Write the study file here.")] = None,
    **flags: Any,
) -> None:
    """Show a log's columns, outcomes and overlap, and draft a study file for it."""
    from replay.log.study_folder import drafts_for
    from replay.report.terminal import say
    from replay.study.inspection.describing import describe
    from replay.study.inspection.drafting import draft_study
    from replay.study.inspection.trying import inspect_log

    if out and out.exists():
        raise InputError(f"{out} exists already. Remove it, or choose another --out.")
    found = inspect_log(log, options.roles_in(flags))
    study = draft_study(found, out.parent if out else Path())
    if out:
        with drafts_for(out.parent) as drafts:
            (drafts / out.name).write_text(study, encoding="utf-8")
    say(describe(found) + "\n")
    if out:
        say(f"Wrote {out}. Check it, then: replay run {out}")
    else:
        say(f"A study file to start from, which --out study.toml writes:\n\n{study.rstrip()}")
