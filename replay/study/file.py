"""A study file: a log, its revenues, and the policies to compare on it."""

import os
import tomllib
from pathlib import Path
from typing import Any, Self

from replay.errors import InputError
from replay.log.log import Log
from replay.log.reading import read_log
from replay.log.settings import LogSettings
from replay.policies.contract import Frozen
from replay.policies.registry import family_of
from replay.policies.specs import as_policy
from replay.study.settings import Names, Settings

FORMAT = 1
_TOP_LEVEL = {*Settings.model_fields, "policies"}
_NEVER_OUTCOMES = _TOP_LEVEL - {"order", "delay", "title", "explore", "baseline"}


class Study(Settings):
    format: int = FORMAT
    policies: Names | None = None
    log: LogSettings
    revenue: dict[str, float | str] | None = None
    policy_folder: Path = Path()  # where `table:path=` looks

    def relative_to(self, folder: Path) -> Self:
        """With the log's paths taken from `folder`, and kept short, as reports show them."""
        log = self.log.relative_to(folder)
        paths = {key: getattr(log, key) for key in ("path", "arm_features") if getattr(log, key)}
        here = f"{Path.cwd()}{os.sep}"
        short = {key: path.removeprefix(here) for key, path in paths.items()}
        baseline = self.baseline and _located(str(self.baseline), folder)
        return self.model_copy(update={"log": log.model_copy(update=short), "baseline": baseline})

    def with_log(self, path: str) -> Self:
        log = LogSettings.checked(self.log.model_dump() | {"path": path})
        return self.model_copy(update={"log": log})

    def located_policies(self) -> list[Any] | None:
        return self.policies and [_located(spec, self.policy_folder) for spec in self.policies]

    def read_log(self) -> Log:
        return read_log(revenue=self.revenue, **self.log.model_dump(exclude_defaults=True))


def _located(spec: Any, folder: Path) -> Any:
    """A frozen policy is built, so that it finds its files and keeps its name."""
    if not isinstance(spec, str):
        return spec
    policy = as_policy(spec) if family_of(spec) == "frozen" else spec
    if isinstance(policy, Frozen):
        policy.files = tuple(str(folder / file) for file in policy.files)
    return policy


def read_study_file(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the study file '{path}': {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"The study file '{path}' is not valid TOML: {error}.") from None
    if str(table.get("format", FORMAT)) != str(FORMAT):
        raise InputError(
            f"The study file '{path}' has format {table['format']}, and this version reads format "
            f"{FORMAT}. Upgrade mnl-replay."
        )
    keys = table.get("log", {})
    if not isinstance(keys, dict):
        raise InputError(f"In '{path}', `log` must be a table: [log], then path = ... and so on.")
    if "revenue" in keys and "revenue" not in table:  # as read_log takes it
        table["revenue"] = keys.pop("revenue")
    for heading in ("log", "revenue"):
        within = table[heading] if isinstance(table.get(heading), dict) else {}
        for key in within.keys() & (_TOP_LEVEL if heading == "log" else _NEVER_OUTCOMES):
            raise InputError(
                f"In '{path}', '{key}' has landed in [{heading}]. Move it above [log]."
            )
    return table
