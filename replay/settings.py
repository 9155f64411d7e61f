"""How policies are evaluated: the arguments of `evaluate`, and the top of a study file."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from replay.errors import InputError, unknown

LONGEST_HORIZON = 100_000_000


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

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

    @classmethod
    def checked(cls, given: dict[str, Any], where: str = "") -> Self:
        """Raises InputError with the first thing wrong."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = error.errors()
        # A misspelt key also shows as a missing one, and the spelling is the cause.
        fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
        *tables, key = map(str, fault["loc"] or ("",))
        if fault["type"] == "extra_forbidden":
            owner: Any = cls.model_fields[tables[0]].annotation if tables else cls
            raise InputError(where + unknown("setting", key, owner.model_fields))
        if fault["type"] == "value_error":
            raise InputError(f"{where}{fault['ctx']['error']}")
        problem = "is missing" if fault["type"] == "missing" else f"is wrong. {fault['msg']}"
        raise InputError(f"{where}The setting '{'.'.join([*tables, key])}' {problem}.")
