"""replay demo"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from replay.cli import options


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="For the report.")] = Path("replay-demo"),
    workers: options.Workers = None,
) -> None:
    """Generate an ad log, find a policy to ship, and set the truth beside it."""
    from replay.cli.publishing import publish
    from replay.experiments.demo import demo_environment, with_truth, write_demo
    from replay.runtime.tasks import Runner
    from replay.study.evaluation import run

    def work() -> Any:
        study = options.study_from(str(write_demo(out)), {})
        log, runner = study.read_log(), Runner(workers, progress=True)
        return with_truth(run(log, None, study, runner, out, demo_environment(log)), log, runner)

    publish(work, out, ["demo"], {})
