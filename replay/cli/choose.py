"""replay choose"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from replay.cli import options


def choose(
    policy: Annotated[Path, Argument(help="A policy's file, or the folder that holds it.")],
    rows: Annotated[str, Argument(help="A file, glob or folder with the context columns.")],
    out: Annotated[Path, Option(metavar="FILE", help="Parquet.")] = Path("choices.parquet"),
    keep: Annotated[
        list[str] | None, Option(metavar="A,B", help="Columns to copy, such as an id.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="Repeats the draws.")] = None,
) -> None:
    """Write an arm and its propensity for each row, in the rows' order."""
    from replay.errors import InputError
    from replay.log.study_folder import drafts_for, write_log
    from replay.policies.trained.policy import TrainedPolicy
    from replay.report.terminal import say
    from replay.results.storage import POLICY

    kept, out = list(dict.fromkeys(options.split(keep) or [])), out.expanduser()
    if out.exists():  # it may be the only record of what was shown
        raise InputError(f"'{out}' exists already. Remove it, or choose another --out.")
    if out.suffix.lower() not in (".parquet", ".pq"):
        raise InputError(f"The choices are written as Parquet. Use --out {out.stem}.parquet.")
    if taken := {"arm", "propensity", "marginal_propensity"} & set(kept):
        raise InputError(f"The choices have their own column '{min(taken)}'. Do not --keep it.")
    trained = TrainedPolicy.load(policy / POLICY if policy.is_dir() else policy)
    frames = (
        chosen.hstack([table[name] for name in kept])
        for table, chosen in trained.choices(rows, seed, kept)
    )
    with drafts_for(out.parent) as drafts:
        write_log(drafts, frames, out.name)
    say(f"Choices: {out}")
