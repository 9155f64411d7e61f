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
    from replay.cli.publishing import publish
    from replay.experiments.demo import with_truth, write_demo
    from replay.results.storage import check_writable
    from replay.runtime.tasks import Runner
    from replay.study.evaluation import run

    check_writable(out)
    study = options.study_from(str(write_demo(out)), {})
    log, runner = study.read_log(), Runner(workers, progress=True)
    publish(with_truth(run(log, None, study, runner, out), log, runner), out, ["demo"], {})
