"""replay calibrate"""

from pathlib import Path
from typing import Annotated

from typer import Option


def calibrate(
    logs: Annotated[int, Option(metavar="N", min=2, help="Logs of each kind.")] = 500,
    case_logs: Annotated[int, Option(metavar="N", min=2, help="Of each messy case.")] = 200,
    only: Annotated[
        str, Option(metavar="TEXT", help="Print only the kinds with this in their name.")
    ] = "",
    seed: Annotated[int, Option(metavar="N", min=0, help="Another seed gives other logs.")] = 0,
    out: Annotated[Path, Option(metavar="FILE", help="The page.")] = Path("calibration.html"),
    workers: Annotated[int | None, Option(metavar="N", min=1, help="Processes.")] = None,
    redraw: Annotated[
        bool, Option("--redraw", help="Draw the page from the figures saved beside it.")
    ] = False,
) -> None:
    """Measure each method's bias, error and coverage on generated logs."""
    from replay.experiments.calibration import study
    from replay.report.tables import as_table
    from replay.report.terminal import say, show_table

    if redraw:
        tables = study.saved_figures(out)
    else:
        tables = study.run_calibration(logs, case_logs, seed, workers, only)
    scores, named, cases = tables
    for table in (study.by_method(scores) if scores.height else scores, named, cases):
        show_table(as_table(table))
    if not only:
        study.save_figures(tables, out)
        study.write_calibration(scores, named, cases, out)
        say(f"Report: {out}")
