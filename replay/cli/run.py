"""replay run"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from replay.cli import options


def run(
    source: options.Source,
    log: options.LogPath = None,
    action: options.Action = None,
    outcome: options.Outcome = None,
    propensity: options.Propensity = None,
    context: options.Context = None,
    revenue: options.Revenue = None,
    reward: options.Reward = None,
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
) -> None:
    """Compare policies on a log, and write a report."""
    flags = options.LogFlags(log, action, outcome, propensity, context, revenue, reward)
    settings: dict[str, Any] = {"horizon": horizon, "shuffles": shuffles, "seed": seed}
    study = options.study_from(source, flags, policies=policy, methods=method, **settings)

    from replay.results.storage import check_writable
    from replay.study.running import command_line, publish, run_study

    check_writable(out)
    result = run_study(study, study.read_log(), out, workers, scheduler)
    typed = flags._asdict() | {"policy": policy, "method": method} | settings | {"out": out}
    result.record.command = command_line(["run", source], typed)
    publish(result, out)
