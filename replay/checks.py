"""A finding about the log, the model or an estimate that bears on the verdict."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    """`warn` limits trust. `fail` bars a winner, unless it is about the model alone."""

    name: str
    status: Literal["pass", "warn", "fail"]
    message: str
    about: Literal["log", "model", "estimate"] = "log"
    policy: str | None = None
    value: float | None = None
