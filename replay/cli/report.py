"""replay report"""

from pathlib import Path
from typing import Annotated

import typer

from replay.errors import InputError


def report(
    folders: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Folders that hold saved results.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            help="An .html file, or a folder to hold report.html. By default, one result is "
            "redrawn in its own folder, and several go to comparison.html."
        ),
    ] = None,
) -> None:
    """Redraw a saved result, or set several side by side."""
    from replay.report import comparison, terminal
    from replay.report.page import report_page
    from replay.results import storage
    from replay.results.result import Result

    homes = list(dict.fromkeys(map(storage.folder_of, folders)))
    results = {str(home): Result.load(home) for home in homes}
    alone = len(results) == 1
    target = (out or (homes[0] if alone else Path("comparison.html"))).expanduser()
    if target.is_dir() or not target.suffix[1:].isalpha():
        target /= storage.REPORT
    elif target.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"A report is an HTML page, so it cannot be written to '{target}'. Name an .html file "
            "or a folder. For a PDF, print the page from a browser."
        )
    beside_result = target.name == storage.REPORT and (target.parent / storage.RECORD).exists()
    if beside_result and not (alone and target.parent.samefile(homes[0])):
        raise InputError(
            f"'{target}' belongs to the result saved beside it. Choose another place with --out."
        )

    if alone:
        (result,) = results.values()
        storage.save_page(target, report_page(result))
        terminal.show(result)
    else:
        views = comparison.views_of(results)
        storage.save_page(target, comparison.comparison_page(views))
        terminal.say(comparison.summary(views), "bold")
        for caution in comparison.cautions(views):
            terminal.say(caution, "yellow")
        terminal.show_table(comparison.score_matrix(views))
    terminal.say(f"Report: {target}")
