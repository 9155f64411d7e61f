"""replay reproduce"""

from pathlib import Path
from typing import Annotated

import typer


def reproduce(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="mnl-ucb or ecolog. By default, both.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for the reports.")] = Path("reproductions"),
) -> None:
    """Run the papers' experiments again, and say which findings hold."""
    from replay.experiments import reproduce as papers
    from replay.report.terminal import say

    for each in papers.EXPERIMENTS if name is None else [name]:
        done, page = papers.reproduce(each, out)
        say(done.title, "bold")
        say(done.summary)
        for finding in done.findings:
            say(f"  {finding.claim}: {finding.verdict}")
        say(f"Report: {page}")
