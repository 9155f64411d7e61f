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
    baseline: options.Baseline = None,
    segments: Annotated[
        list[str] | None, Option(metavar="A,B", help="Give the lift within these.")
    ] = None,
    explore: options.Explore = None,
    horizon: options.Horizon = None,
    shuffles: Annotated[int | None, Option(metavar="N", help="Passes over the log.")] = None,
    seed: options.Seed = None,
    out: Annotated[Path, Option(metavar="DIR", help="For the report.")] = Path("replay-out"),
    workers: options.Workers = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler.")] = None,
    json: options.Json = False,
    require: options.Require = None,
    **flags: Any,
) -> None:
    """Compare policies on a log, and write a report."""
    settings: dict[str, Any] = {"horizon": horizon, "shuffles": shuffles, "seed": seed}
    settings |= {"baseline": baseline, "segments": options.split(segments), "explore": explore}
    study = options.study_from(source, flags, policies=policy, methods=method, **settings)

    from replay.cli.publishing import publish
    from replay.runtime.tasks import Runner
    from replay.study import evaluation

    def work() -> Any:
        runner = Runner(workers, True, scheduler)
        return evaluation.run(study.read_log(), study.located_policies(), study, runner, out)

    typed = flags | {"policy": policy, "method": method} | settings
    publish(work, out, ["run", source], typed, json, require)
