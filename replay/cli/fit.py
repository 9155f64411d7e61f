"""replay fit"""

from pathlib import Path
from typing import Annotated

from typer import Option

from replay.cli import options

_SHOWN = 20


def fit(
    source: options.Source,
    log: options.LogPath = None,
    action: options.Action = None,
    outcome: options.Outcome = None,
    propensity: options.Propensity = None,
    context: options.Context = None,
    revenue: options.Revenue = None,
    reward: options.Reward = None,
    shrink: Annotated[bool, Option(help="Shrink arms toward a common model.")] = True,
    seed: options.Seed = None,
    out: Annotated[Path, Option(metavar="FILE", help="For the model.")] = Path("model.npz"),
) -> None:
    """Fit a multinomial logit to a log, check it, and save it."""
    if not source.lower().endswith(".toml"):
        propensity = propensity or "none"  # the fit makes no use of it
    flags = options.LogFlags(log, action, outcome, propensity, context, revenue, reward)
    study = options.study_from(source, flags, seed=seed)

    import polars as pl

    from replay.model.stored import COEFFICIENTS, MODEL_FILE
    from replay.report.tables import table_of
    from replay.report.terminal import say, show_table
    from replay.simulation.truth import fit as fit_truth

    MODEL_FILE.check_replaceable(out)
    rows = study.read_log()
    truth = fit_truth(rows, shrink=shrink)
    diagnosis = truth.diagnose(study.seed)
    truth.save(out)

    coefficients = truth.coefficients
    if len(coefficients) > _SHOWN:
        say(
            f"The {_SHOWN} clearest of {len(coefficients):,} coefficients, constants apart:", "bold"
        )
        clarity = (pl.col("coefficient") / pl.col("stderr")).abs() * (
            pl.col("feature") != "constant"
        )
        coefficients = coefficients.sort(clarity, descending=True, maintain_order=True).head(_SHOWN)
    show_table(table_of(coefficients.rename(str.capitalize).to_dicts()))
    show_table(table_of([{"Figure": k, "Value": v} for k, v in diagnosis.figures.items()]))
    for check in [*(each for each in rows.checks if each.status != "pass"), *diagnosis.checks]:
        say(f"{check.status}: {check.message}", "" if check.status == "pass" else "yellow")
    say(f"Model: {out} (a zip file; {COEFFICIENTS} in it has every coefficient)")
