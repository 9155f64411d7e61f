"""The arguments that name a study: a study file, or a log and the roles of its columns."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

from replay.errors import InputError

if TYPE_CHECKING:
    from replay.study.file import Study

Source = Annotated[str, Argument(metavar="STUDY.toml|LOG", help="A study file, or a log.")]
LogPath = Annotated[str | None, Option("--log", metavar="PATH", help="Replaces the study's log.")]
Action = Annotated[str | None, Option(metavar="COL", help="The arm that was shown.")]
Outcome = Annotated[
    list[str] | None,
    Option(
        metavar="COL", help="A column of labels, or 0/1 columns A,B of which the first set wins."
    ),
]
Propensity = Annotated[
    str | None,
    Option(metavar="COL|uniform|by-arm|estimate|none", help="How likely the shown arm was."),
]
Context = Annotated[
    list[str] | None, Option(metavar="A,B", help="What was known before the choice.")
]
Revenue = Annotated[
    list[str] | None, Option(metavar="click=1,hide=-2", help="What each outcome earns.")
]
Reward = Annotated[str | None, Option(metavar="COL", help="What each row earned.")]
Policies = Annotated[
    list[str] | None, Option("--policy", metavar="SPEC", help="Repeat for each policy.")
]
Horizon = Annotated[int | None, Option(metavar="N", help="The rounds that a learner is scored on.")]
Seed = Annotated[int | None, Option(metavar="N", help="The same seed gives the same numbers.")]
Workers = Annotated[int | None, Option(metavar="N", min=1, help="Threads. [default: every core]")]


class LogFlags(NamedTuple):
    """The flags that describe a log, as typed."""

    log: str | None = None
    action: str | None = None
    outcome: list[str] | None = None
    propensity: str | None = None
    context: list[str] | None = None
    revenue: list[str] | None = None
    reward: str | None = None

    @property
    def roles(self) -> dict[str, Any]:
        """Those given, as keys of a study file's [log] table."""
        outcomes = _split(self.outcome)
        return _given(
            action=self.action,
            outcome=outcomes[0] if outcomes and len(outcomes) == 1 else outcomes,
            propensity=self.propensity,
            reward=self.reward,
            context=_split(self.context),
        )


_NO_FLAGS = LogFlags()


def study_from(source: str, flags: LogFlags = _NO_FLAGS, **settings: Any) -> "Study":
    """Flags that were given take the place of the study file's settings."""
    from replay.study.file import Study, read_study_file

    from_file = source.lower().endswith(".toml")
    if flags.log and not from_file:
        raise InputError(f"--log replaces the log of a study file, and '{source}' is not one.")
    table = read_study_file(Path(source)) if from_file else {}
    keys = table.setdefault("log", {})
    keys |= flags.roles
    table |= _given(revenue=_revenues(flags.revenue), **settings)
    if not from_file:
        return Study.checked(table | {"log": keys | {"path": source}})
    folder = Path(source).parent
    table["policy_folder"] = Path() if settings.get("policies") else folder
    study = Study.checked(table, f"In '{source}': ").relative_to(folder)
    return study.with_log(flags.log) if flags.log else study


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _split(texts: list[str] | None) -> list[str] | None:
    """A flag may be repeated, and each may hold several items."""
    return texts and [part.strip() for part in ",".join(texts).split(",") if part.strip()]


def _revenues(texts: list[str] | None) -> dict[str, float] | None:
    revenues = {}
    for item in _split(texts) or []:
        label, _, amount = (part.strip() for part in item.rpartition("="))
        if label in revenues:
            raise InputError(f"--revenue names '{label}' twice.")
        try:
            revenues[label] = float(amount if label else "")
        except ValueError:
            raise InputError(
                f"--revenue cannot read '{item}'. Write it as click=1,hide=-0.5."
            ) from None
    return revenues or None
