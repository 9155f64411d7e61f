"""How policies are evaluated: the arguments of `evaluate`, and the top of a study file."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from replay.estimators.method import MethodSettings


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]


class Settings(MethodSettings):
    title: str | None = None
    methods: Names | None = None

    @classmethod
    def among(cls, arguments: dict[str, Any]) -> Self:
        """From a function's arguments. One that is None is left at its default."""
        given = {key: arguments.get(key) for key in cls.model_fields}
        return cls.checked({key: value for key, value in given.items() if value is not None})

    @property
    def recorded(self) -> dict[str, Any]:
        """As JSON. A user's reward model is known by its class."""
        model = self.reward_model
        named = {"reward_model": model if isinstance(model, str) else type(model).__name__}
        return self.model_dump(include=set(Settings.model_fields), exclude_none=True) | named
