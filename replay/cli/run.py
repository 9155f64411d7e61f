"""replay run"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from replay.cli import options


@options.with_log_flags()
def run(
    source: options.Source,
    policy: options.Policies = None,
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeat for each method.")
    ] = None,
    horizon: options.Horizon = None,
    shuffles: Annotated[int | None, Option(metavar="N", help="Passes over the log.")] = None,
    seed: options.Seed = None,
    out: Annotated[Path, Option(metavar="DIR", help="For the report.")] = Path("replay-out"),
    workers: options.Workers = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler.")] = None,
    **flags: Any,
) -> None:
    """Compare policies on a log, and write a report."""
    settings: dict[str, Any] = {"horizon": horizon, "shuffles": shuffles, "seed": seed}
    study = options.study_from(source, flags, policies=policy, methods=method, **settings)

    from replay.cli.publishing import publish
    from replay.results.storage import check_writable
    from replay.runtime.tasks import Runner
    from replay.study import evaluation

    check_writable(out)
    runner = Runner(workers, True, scheduler)
    result = evaluation.run(study.read_log(), study.located_policies(), study, runner, out)
    publish(result, out, ["run", source], flags | {"policy": policy, "method": method} | settings)
