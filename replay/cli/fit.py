"""replay fit"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from replay.cli import options

_SHOWN = 20


@options.with_log_flags()
def fit(
    source: options.Source,
    case: Annotated[
        str | None, Option(metavar="COL", help="Of a table with a row per alternative, one chosen.")
    ] = None,
    shrink: Annotated[bool, Option(help="Shrink arms toward a common model.")] = True,
    seed: options.Seed = None,
    out: Annotated[Path, Option(metavar="FILE", help="For the model.")] = Path("model.npz"),
    **flags: Any,
) -> None:
    """Fit a multinomial logit to a log, check it, and save it.

    A table of choices gets the conditional logit, and one with no action a plain regression.
    """
    import polars as pl

    from replay.model.stored import COEFFICIENTS, MODEL_FILE
    from replay.report.tables import table_of
    from replay.report.terminal import say, show_table
    from replay.simulation.truth import fit as fit_truth
    from replay.study.choice_tables import fit_table, is_plain, plain_settings

    keys, folder = options.log_keys(source, flags)
    if is_plain(keys, case):
        found = fit_table(plain_settings(keys).relative_to(folder), case)
        say(f"{found.description}:", "bold")
        digits = (pl.Series(c.name, [f"{x:.6g}" for x in c]) for c in found.coefficients[:, -2:])
        show_table(
            table_of(found.coefficients.with_columns(digits).rename(str.capitalize).to_dicts())
        )
        say(f"Log-likelihood: {found.loglik:.6f}")
        return
    if not source.lower().endswith(".toml"):
        flags["propensity"] = flags["propensity"] or "none"  # the fit makes no use of it
    study = options.study_from(source, flags, seed=seed)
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
    say(f"Log-likelihood: {truth.log_likelihood((truth.log or rows).batches()):.6f}")
    say(f"Model: {out} (a zip file; {COEFFICIENTS} in it has every coefficient)")
