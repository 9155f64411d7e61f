"""replay calibrate"""

from pathlib import Path
from typing import Annotated

from typer import Option


def calibrate(
    logs: Annotated[int, Option(metavar="N", min=2, help="Logs of each kind.")] = 500,
    seed: Annotated[int, Option(metavar="N", min=0, help="Another seed gives other logs.")] = 0,
    out: Annotated[Path, Option(metavar="FILE", help="The page.")] = Path("calibration.html"),
    workers: Annotated[int | None, Option(metavar="N", min=1, help="Processes.")] = None,
) -> None:
    """Measure each method's bias, error and coverage on generated logs."""
    from replay.experiments.calibration.study import by_method, run_calibration, write_calibration
    from replay.report.tables import as_table
    from replay.report.terminal import say, show_table

    scores, named = run_calibration(logs, seed, workers)
    show_table(as_table(by_method(scores)))
    show_table(as_table(named))
    write_calibration(scores, named, logs, out)
    say(f"Report: {out}")
