"""replay generate"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from replay.errors import InputError


def generate(
    model: Annotated[
        Path | None,
        Argument(metavar="[MODEL]", help="From `replay fit`. Without it, a random instance."),
    ] = None,
    marketplace: Annotated[
        bool, Option("--marketplace", help="Ads with bids, repeat users and a ranker's scores.")
    ] = False,
    rows: Annotated[
        int | None, Option(metavar="N", min=1, help="[default: 100000; of a marketplace, 300000]")
    ] = None,
    policy: Annotated[str, Option(metavar="SPEC", help="The logging policy.")] = "uniform",
    arms: Annotated[
        int | None,
        Option(metavar="N", min=2, max=10_000, help="Of a random instance. [default: 10]"),
    ] = None,
    outcomes: Annotated[
        int | None, Option(metavar="N", min=2, max=50, help="Likewise, with none. [default: 3]")
    ] = None,
    features: Annotated[
        int | None, Option(metavar="N", min=0, max=100, help="Likewise, of context. [default: 4]")
    ] = None,
    positions: Annotated[int, Option(metavar="N", min=1, help="Of each display.")] = 1,
    behaviour: Annotated[
        Literal["independent", "position-based", "cascade"] | None,
        Option(metavar="NAME", help="How displays are read: independent, position-based, cascade."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0)] = 0,
    out: Annotated[Path, Option(metavar="DIR", help="For the log and its study file.")] = Path(
        "generated"
    ),
) -> None:
    """Generate a Parquet log with true propensities, and a study file that reads it."""
    from replay.cli.own_policies import from_flag
    from replay.experiments.marketplace import ROWS, write_marketplace
    from replay.report.terminal import say
    from replay.simulation.environment import Environment
    from replay.simulation.synthetic import random_environment
    from replay.simulation.truth import GroundTruth
    from replay.study import generating

    if marketplace:
        if any((model, arms, outcomes, features, policy != "uniform", positions > 1)):
            raise InputError("--marketplace takes only --rows, --seed and --out.")
        study = write_marketplace(out, rows or ROWS, seed)
        say(f"Generated {rows or ROWS:,} rows. Study file: {study}")
        return
    source: GroundTruth | Environment
    if model is None:
        width = 4 if features is None else features
        base = [-2.0 - k for k in range((outcomes or 3) - 1)]
        source = random_environment(arms or 10, width, base, 0.5, 0.6 / max(width, 1) ** 0.5, seed)
    elif (arms, outcomes, features) != (None, None, None):
        raise InputError(
            "--arms, --outcomes and --features are for a random instance, not for a model."
        )
    else:
        source = GroundTruth.load(model)
    rows = rows or 100_000
    study = generating.generate(
        source,
        out,
        rows=rows,
        policy=from_flag(policy),
        positions=positions,
        behaviour=behaviour,
        seed=seed,
    )
    say(f"Generated {-(-rows // positions) * positions:,} rows. Study file: {study}")
