"""replay demo"""

from pathlib import Path
from typing import Annotated

from typer import Option

from replay.cli import options


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="For the report.")] = Path("replay-demo"),
    workers: options.Workers = None,
) -> None:
    """Generate an ad log with four outcomes, and report on it."""
    from replay.experiments.demo import with_truth, write_demo
    from replay.results.storage import check_writable
    from replay.runtime.tasks import Runner
    from replay.study.running import command_line, publish, run_study

    check_writable(out)
    study = options.study_from(str(write_demo(out)))
    log = study.read_log()
    result = with_truth(run_study(study, log, out, workers), log, Runner(workers, progress=True))
    result.record.command = command_line(["demo"], {"out": out})
    publish(result, out)
