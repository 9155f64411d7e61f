"""The [log] table of a study file."""

import re
from glob import glob
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from replay.errors import InputError
from replay.log.displays.layout import SlotPropensity
from replay.log.roles import ROLES, Role
from replay.validation import Checked

PROPENSITY_WORDS = ("uniform", "by-arm", "estimate", "none")
PROPENSITY_CHOICES = (
    "the column that holds the logged arm's probability; 'uniform' if every eligible arm was "
    "equally likely; 'by-arm' for a fixed split; 'estimate' to fit it from the context; or 'none' "
    "to go without, which leaves only a model's word"
)
LOG_FOLDER = "{log_folder}"

_QUOTED_FILE = re.compile(
    r"""(?P<reader>(?:\bfrom|\bjoin|\bread_\w+\s*\(\s*\[?)\s*)?(?P<quote>['"])"""
    r"""(?P<path>(?:[^'"\n]|'')+\.(?:parquet|pq|csv|tsv|txt|jsonl?|ndjson)(?:\.gz|\.zst)?)"""
    r"(?P=quote)",
    re.IGNORECASE,
)
_CREDENTIAL = re.compile(
    r"://[^/\s'\"]*:[^\s'\"]*@"
    r"|[?&]\w*(?:password|secret_access_key|access_key_id|session_token)\s*="
    r"|[?&](?:[\w-]*signature|sig|token)=",
    re.IGNORECASE,
)


class LogSettings(Checked):
    """Where a log is, and the role of each column."""

    path: str | None = None
    query: str | None = None  # DuckDB SQL; with a path too, it reads that as the table `log`
    header: bool = True  # without one, the columns are column_1, column_2, ...
    encoding: str = "utf-8"
    action: str
    outcome: str | list[str] | None = None
    reward: str | None = None
    propensity: str | None = None
    context: list[str] = Field(default=[])
    levels: PositiveInt | None = None  # of a category, past which the rarest are pooled
    components: PositiveInt | None = None  # of the context, which built-in learners see
    candidates: str | None = None
    candidate_features: list[str] = Field(default=[])
    cost: str | None = None
    position: str | None = None
    display: str | None = None
    slot_propensity: SlotPropensity | None = None
    marginal_propensity: str | None = None
    time: str | None = None
    weight: str | None = None
    user: str | None = None  # "none" for independent rows; by default, found by its name
    count: str | None = None
    arm_features: str | None = None  # a path, which like those in a query may use {log_folder}

    @field_validator("path", "arm_features", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, Path) else value

    @field_validator("context", "candidate_features", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else [] if value is None else value

    @field_validator("path", "arm_features")
    @classmethod
    def _without_credentials(cls, value: str | None) -> str | None:
        return value and without_credentials(value)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str) -> str:
        return known_encoding(value)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.propensity:
            raise ValueError(
                "The propensity is not given, and is never assumed. "
                f"Set it to {PROPENSITY_CHOICES}."
            )
        if not self.outcome and not self.reward:
            raise ValueError("Name the outcome column, the reward column, or both.")
        if self.action in self.context:
            raise ValueError(f"'{self.action}' is the action, so take it out of the context.")
        if self.user == self.action:
            raise ValueError(f"'{self.action}' is the action, so it cannot be the user too.")
        if self.propensity == "by-arm" and self.candidates:
            raise ValueError(
                "A fixed split ('by-arm') cannot hold when the candidates vary. "
                "Give a propensity column, 'uniform' or 'estimate'."
            )
        return self

    @model_validator(mode="after")
    def _whole_displays(self) -> Self:
        stated = self.slot_propensity or self.marginal_propensity
        if stated and not (self.display and self.propensity_column):
            raise ValueError(
                "`slot_propensity` and `marginal_propensity` are for a log with `display` and a "
                "column of propensities."
            )
        if self.display and self.propensity_column and not self.slot_propensity:
            raise ValueError(
                f"In a display, three numbers go by the name propensity. Say which one "
                f"'{self.propensity}' holds, with `slot_propensity`: 'conditional' for the arm's "
                "chance given the arms above it, 'marginal' for its chance in that position, or "
                "'joint' for the chance of the whole display."
            )
        if self.display and self.count:
            raise ValueError(
                "A display happened once, so `display` and `count` do not go together."
            )
        return self

    def relative_to(self, folder: str | Path) -> "LogSettings":
        """These settings with every relative path, in the query too, taken from `folder`."""
        base = Path(folder).absolute()

        def resolved(path: str | None) -> str | None:
            if path is None or "://" in path or path.startswith(LOG_FOLDER):
                return path
            return str(base / Path(path).expanduser())

        def in_query(match: re.Match[str]) -> str:
            path, quote = match["path"].replace("''", "'"), match["quote"]
            if not match["reader"] and not glob(path, root_dir=base, recursive=True):  # noqa: PTH207
                return match[0]
            quoted = str(resolved(path)).replace(quote, quote * 2)
            return f"{match['reader'] or ''}{quote}{quoted}{quote}"

        return self.model_copy(
            update={
                "path": resolved(self.path),
                "query": self.query and _QUOTED_FILE.sub(in_query, self.query),
                "arm_features": resolved(self.arm_features),
            }
        )

    @property
    def propensity_column(self) -> str | None:
        return None if self.propensity in PROPENSITY_WORDS else self.propensity

    @property
    def user_column(self) -> str | None:
        return None if self.user == "none" else self.user

    @property
    def outcome_columns(self) -> list[str]:
        return [self.outcome] if isinstance(self.outcome, str) else self.outcome or []

    def columns_of(self, role: Role) -> list[str]:
        takes_words = role.name in ("propensity", "user")
        named = getattr(self, f"{role.name}_column" if takes_words else role.name)
        return [named] if named and isinstance(named, str) else named or []

    @property
    def id_columns(self) -> list[str]:
        """Those whose text must not be read as numbers."""
        roles = (role for role in ROLES if role.holds in ("ids", "lists"))
        return [name for role in roles for name in self.columns_of(role)]

    @property
    def columns(self) -> list[str]:
        """Every column with a role."""
        return list(dict.fromkeys(name for role in ROLES for name in self.columns_of(role)))


def known_encoding(name: str) -> str:
    try:
        "text".encode(name)
    except (LookupError, ValueError):
        raise InputError(f"There is no encoding '{name}'. Try cp1252 or utf-16.") from None
    return name


def without_credentials(text: str) -> str:
    """Paths are stored in results, so a secret is refused before it can get there."""
    if _CREDENTIAL.search(text):
        raise InputError(
            "The path holds a credential, which would be saved with the result. Take it "
            "out, and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or use an AWS profile."
        )
    return text
