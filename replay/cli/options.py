"""The arguments that name a study: a study file, or a log and the roles of its columns."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from replay.errors import InputError
from replay.log.roles import ROLES

if TYPE_CHECKING:
    from replay.study.file import Study

Source = Annotated[str, Argument(metavar="STUDY.toml|LOG", help="A study file, or a log.")]
Policies = Annotated[
    list[str] | None, Option("--policy", metavar="SPEC", help="Repeat for each policy.")
]
Horizon = Annotated[int | None, Option(metavar="N", help="Rank learners by their first N rounds.")]
Baseline = Annotated[str | None, Option(metavar="SPEC", help="What lifts are quoted against.")]
Explore = Annotated[float | None, Option(metavar="SHARE", help="Of a trained policy's choices.")]
Json = Annotated[bool, Option("--json", help="Print result.json, and nothing else.")]
Require = Annotated[
    str | None, Option(metavar="recommendation", help="Exit with status 3 if there is none.")
]
Seed = Annotated[int | None, Option(metavar="N", help="The same seed gives the same numbers.")]
Workers = Annotated[int | None, Option(metavar="N", min=1, help="Threads. [default: every core]")]


_LOG_FLAGS = {
    "log": (str, Option("--log", metavar="PATH", help="Replaces the study's log.")),
    **{
        role.name: (list[str], Option(metavar="A,B", help=role.meaning))
        if role.several
        else (str, Option(metavar="COL", help=role.meaning))
        for role in ROLES
    },
    "slot_propensity": (str, Option(metavar="KIND", help="conditional, marginal or joint.")),
    "header": (str, Option(metavar="false", help="Columns are then column_1, column_2, ...")),
    "encoding": (str, Option(metavar="NAME", help="Of a text file, such as cp1252.")),
    "revenue": (
        list[str],
        Option(metavar="click=1,hide=-2", help="What each outcome earns: a number or a column."),
    ),
}


def with_log_flags(*without: str) -> Callable[[Any], Any]:
    """Gives a command the flags that describe a log, in place of its `**flags`."""

    def decorate(command: Any) -> Any:
        first, *own, _ = signature(command).parameters.values()
        flags = [
            Parameter(name, first.kind, default=None, annotation=Annotated[kind | None, option])
            for name, (kind, option) in _LOG_FLAGS.items()
            if name not in without
        ]
        command.__signature__ = Signature([first, *flags, *own])
        return command

    return decorate


def roles_in(flags: dict[str, Any]) -> dict[str, Any]:
    """Those given, as keys of a study file's [log] table."""
    roles = {r.name: split(flags.get(r.name)) if r.several else flags.get(r.name) for r in ROLES}
    if (outcomes := roles["outcome"]) and len(outcomes) == 1:
        roles["outcome"] = outcomes[0]
    others = {name: flags.get(name) for name in ("slot_propensity", "header", "encoding")}
    return _given(**roles, **others)


def log_keys(source: str, flags: dict[str, Any]) -> tuple[dict[str, Any], Path]:
    """The [log] table, unchecked, and the folder that its paths start from."""
    from replay.study.file import read_study_file

    if not source.lower().endswith(".toml"):
        return roles_in(flags) | {"path": source}, Path()
    keys = read_study_file(Path(source)).get("log", {}) | roles_in(flags)
    return keys | _given(path=flags["log"] and Path(flags["log"]).absolute()), Path(source).parent


def study_from(source: str, flags: dict[str, Any], **settings: Any) -> "Study":
    """Flags that were given take the place of the study file's settings."""
    from replay.cli.own_policies import from_flag

    study, named = _checked_study(source, flags, settings), {}
    if settings.get("policies"):
        named["policies"] = list(map(from_flag, settings["policies"]))
    if settings.get("baseline"):
        named["baseline"] = from_flag(settings["baseline"])
    return study.model_copy(update=named)


def _checked_study(source: str, flags: dict[str, Any], settings: dict[str, Any]) -> "Study":
    from replay.study.file import Study, read_study_file

    from_file, log = source.lower().endswith(".toml"), flags.get("log")
    if log and not from_file:
        raise InputError(f"--log replaces the log of a study file, and '{source}' is not one.")
    table = read_study_file(Path(source)) if from_file else {}
    keys = table.setdefault("log", {})
    keys |= roles_in(flags)
    table |= _given(revenue=_revenues(flags.get("revenue")), **settings)
    if not from_file:
        return Study.checked(table | {"log": keys | {"path": source}})
    folder = Path(source).parent
    table["policy_folder"] = Path() if settings.get("policies") else folder
    study = Study.checked(table, f"In '{source}': ").relative_to(folder)
    return study.with_log(log) if log else study


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def split(texts: list[str] | None) -> list[str] | None:
    """A flag may be repeated, and each may hold several items."""
    return texts and [part.strip() for part in ",".join(texts).split(",") if part.strip()]


def _revenues(texts: list[str] | None) -> dict[str, float | str] | None:
    from replay.log.outcomes import amount_or_column

    revenues = {}
    for item in split(texts) or []:
        label, _, amount = (part.strip() for part in item.rpartition("="))
        if label in revenues:
            raise InputError(f"--revenue names '{label}' twice.")
        if not (label and amount):
            raise InputError(f"--revenue cannot read '{item}'. Write it as click=bid,hide=-0.5.")
        revenues[label] = amount_or_column(amount)
    return revenues or None
