"""How policies are evaluated: the arguments of `evaluate`, and the top of a study file."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field

from replay.errors import InputError, unknown
from replay.estimators.method import MethodSettings
from replay.policies.specs import as_policy
from replay.results.record import Nouns


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _known_nouns(nouns: dict[str, str]) -> dict[str, str]:
    for key, word in nouns.items():
        if key not in Nouns.model_fields:
            raise InputError(unknown("noun", key, Nouns.model_fields))
        if not word.strip():
            raise InputError(f"The noun '{key}' is empty. Give a word, or leave it out.")
    return nouns


Names = Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]


class Settings(MethodSettings):
    title: str | None = None
    methods: Names | None = None
    baseline: Any = None  # a policy
    segments: Annotated[list[str], BeforeValidator(_listed)] = Field(default=[])
    guardrails: dict[str, Any] = Field(default={})
    nouns: Annotated[dict[str, str], AfterValidator(_known_nouns)] | None = None

    @classmethod
    def among(cls, arguments: dict[str, Any]) -> Self:
        """From a function's arguments. One that is None is left at its default."""
        given = {key: arguments.get(key) for key in cls.model_fields}
        return cls.checked({key: value for key, value in given.items() if value is not None})

    @property
    def recorded(self) -> dict[str, Any]:
        """As JSON. A user's reward model is known by its class."""
        model = self.reward_model
        named = (
            {}
            if model is None
            else {"reward_model": model if isinstance(model, str) else type(model).__name__}
        )
        named |= {} if self.baseline is None else {"baseline": as_policy(self.baseline).name}
        return (
            self.model_dump(include=set(Settings.model_fields) - set(named), exclude_none=True)
            | named
        )
