"""Settings checked by pydantic, with its complaints put in our words."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from replay.errors import InputError, unknown

Keys = ParamSpec("Keys")
Value = TypeVar("Value")


class Checked(BaseModel):
    """Settings that refuse unknown keys, and never change."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    @classmethod
    def checked(cls, given: dict[str, Any], where: str = "") -> Self:
        """Raises InputError with the first thing wrong."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = error.errors()
        # A misspelt key also shows as a missing one, and the spelling is the cause.
        fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
        # Where a key takes text or a list, pydantic ends the path with the first type it tried.
        *tables, key = [str(part) for part in fault["loc"] if part != "str"] or [""]
        if fault["type"] == "extra_forbidden":
            owner: Any = cls.model_fields[tables[0]].annotation if tables else cls
            raise InputError(where + unknown("setting", key, owner.model_fields))
        if fault["type"] == "value_error":
            raise InputError(f"{where}{fault['ctx']['error']}")
        problem = "is missing" if fault["type"] == "missing" else f"is wrong. {fault['msg']}"
        raise InputError(f"{where}The setting '{'.'.join([*tables, key])}' {problem}.")


def refusing_unknown(function: Callable[Keys, Value]) -> Callable[Keys, Value]:
    """A misspelt keyword gets an InputError with a hint, in place of a TypeError."""

    @wraps(function)
    def checked(*arguments: Keys.args, **keys: Keys.kwargs) -> Value:
        for key in keys.keys() - (known := signature(function).parameters):
            raise InputError(unknown("setting", key, known))
        return function(*arguments, **keys)

    return checked
