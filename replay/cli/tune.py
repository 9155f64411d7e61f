"""replay tune"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from replay.cli import options


@options.with_log_flags()
def tune(
    source: options.Source,
    policy: Annotated[
        list[str] | None,
        Option(metavar="SPEC", help="Repeat for each. Offer values as 'linucb:exploration=0.1|1'."),
    ] = None,
    horizon: options.Horizon = None,
    seed: options.Seed = None,
    out: Annotated[Path, Option(metavar="DIR", help="For the report.")] = Path("replay-tuned"),
    workers: options.Workers = None,
    **flags: Any,
) -> None:
    """Search policies' settings on half of a log, and score the best on the other half."""
    study = options.study_from(source, flags, policies=policy, horizon=horizon, seed=seed)

    from replay.cli.publishing import publish
    from replay.report.tables import table_of
    from replay.report.terminal import say, show_table
    from replay.study import tuning
    from replay.study.settings import Settings

    def work() -> Any:
        settings = {key: getattr(study, key) for key in Settings.model_fields}
        result = tuning.tune(
            study.read_log(), study.located_policies(), workers=workers, **settings
        )
        say("The search, in the simulator. Its best values are flattered by being chosen.", "bold")
        rows = result.tables["search"].select("policy", "simulated", "chosen").rows()
        show_table(
            table_of([{"Candidate": p, "Simulated": v, "Chosen": "yes" * c} for p, v, c in rows])
        )
        return result

    typed = flags | {"policy": policy, "horizon": horizon, "seed": seed}
    publish(work, out, ["tune", source], typed)
