"""How policies are evaluated: the arguments of `evaluate`, and the top of a study file."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from replay.validation import Checked

LONGEST_HORIZON = 100_000_000


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]


class Settings(Checked):
    title: str | None = None
    methods: Names | None = None
    horizon: Annotated[int, Field(ge=1, le=LONGEST_HORIZON)] | None = None
    shuffles: Annotated[int, Field(ge=2, le=1000)] | None = None
    runs: Annotated[int, Field(ge=2, le=10_000)] | None = None  # of the simulator
    order: Literal["auto", "shuffled", "time"] = "auto"
    batch_size: Annotated[int, Field(ge=1, le=LONGEST_HORIZON)] = 1
    delay: Annotated[int, Field(ge=0, le=LONGEST_HORIZON)] = 0
    anytime: bool = False
    seed: Annotated[int, Field(ge=0)] = 0
