"""replay convert"""

from pathlib import Path
from typing import Annotated

import typer


def convert(
    files: Annotated[
        list[str], typer.Argument(help="Files, globs or folders, read in this order.")
    ],
    format: Annotated[
        str, typer.Option(help="vw-cb, vw-adf, dsjson, yahoo-r6a, yahoo-r6b or criteo.")
    ],
    out: Annotated[Path, typer.Option(help="The folder to write to.")] = Path("converted"),
    arm_id: Annotated[
        str | None,
        typer.Option(
            help="For vw-adf, dsjson and criteo: the feature that names an arm, or 'place' to "
            "number each event's arms."
        ),
    ] = None,
) -> None:
    """Turn another tool's log into Parquet and a study file."""
    from replay.log.convert import conversion
    from replay.log.study_folder import STUDY_FILE
    from replay.report.terminal import say

    say("\n".join(conversion.convert(files, format, out, arm_id).describe()))
    say(f"Next: replay run {out / STUDY_FILE}")
