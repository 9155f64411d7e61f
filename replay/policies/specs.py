"""From what users pass as a policy (`name:key=value,...`, or an object) to a policy."""

import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from replay.errors import InputError, listing, unknown
from replay.policies.compiled_learner import CompiledLearner
from replay.policies.contract import Algorithm, Frozen
from replay.policies.frozen.function import Function
from replay.policies.learner import Learner
from replay.policies.python_learner import PythonLearner
from replay.policies.registry import FAMILIES, OWN_CODE, module_of, name_in

Policy = Learner | Frozen


def as_policies(given: Any) -> list[Policy]:
    """Policies with distinct names, from one policy or several."""
    several = isinstance(given, Iterable) and not isinstance(given, str)
    # A single policy may be iterable too: a forest iterates over its trees.
    several = several and not (hasattr(given, "predict") or hasattr(given, "choose"))
    policies = [as_policy(each) for each in (given if several else [given])]
    if not policies:
        raise InputError("The list of policies is empty. Name one, or leave the list out.")
    names = [policy.name for policy in policies]
    for name in names:
        if names.count(name) > 1:
            raise InputError(
                f"Two policies are called '{name}'. Drop one, or give each object its own `name`."
            )
    return policies


def as_policy(given: Any) -> Policy:
    if isinstance(given, str):
        return from_spec(given)
    if isinstance(given, Learner | Frozen):
        return given
    if isinstance(given, Algorithm):
        return _built(given.name, given, "")
    if inspect.isclass(given):
        raise InputError(f"Pass an object, {given.__name__}(), rather than the class itself.")
    name = str(getattr(given, "name", getattr(given, "__name__", type(given).__name__)))
    if hasattr(given, "choose") and hasattr(given, "update"):
        return PythonLearner(name, given)
    if callable(given) or hasattr(given, "predict"):
        return Function(name, given)
    raise InputError(
        f"A {type(given).__name__} is not a policy. Pass a spec such as 'thompson', an object "
        "with the methods `choose` and `update`, a function, or a fitted model with `predict`."
    )


def from_spec(spec: str) -> Policy:
    policy = _built(spec, module_of(known_name(spec)).POLICY, spec.partition(":")[2])
    if isinstance(policy, Learner):
        policy.built_in = True
    return policy


def known_name(spec: str) -> str:
    name = name_in(spec)
    if name == OWN_CODE:
        raise InputError(
            f"Policy '{spec}' names code, which a file may never do. Give it with --policy or "
            "--baseline, or pass the object itself from Python."
        )
    if name not in FAMILIES:
        raise InputError(unknown("policy", name, FAMILIES))
    return name


def keys_of(definition: Algorithm | Callable[..., Frozen]) -> dict[str, inspect.Parameter]:
    """The keys that a policy's spec takes."""
    function = definition.start if isinstance(definition, Algorithm) else definition
    parameters = inspect.signature(function, eval_str=True).parameters
    return {key: each for key, each in parameters.items() if each.kind is each.KEYWORD_ONLY}


def _built(spec: str, definition: Algorithm | Callable[..., Frozen], text: str) -> Policy:
    try:
        settings = _settings(text, keys_of(definition))
        if isinstance(definition, Algorithm):
            return CompiledLearner(spec, definition, settings)
        policy = definition(**settings)
    except InputError as error:
        raise InputError(f"Policy '{spec}': {error}") from None
    policy.name = spec
    return policy


def _settings(text: str, keys: dict[str, inspect.Parameter]) -> dict[str, Any]:
    takes = f"It takes {listing(keys)}, as key=value." if keys else "It takes no settings."
    given: dict[str, str] = {}
    # Only a comma before a known key separates, so arm ids and nested specs may hold commas.
    separator = rf",(?=\s*(?:{'|'.join(keys)})\s*=)"
    for item in re.split(separator, text, flags=re.IGNORECASE) if text.strip() else []:
        key, equals, value = (part.strip() for part in item.partition("="))
        key = key.lower()
        if keys and equals and key not in keys:
            raise InputError(unknown("setting", key, keys))
        if key not in keys or not equals:
            raise InputError(f"cannot read '{item}'. {takes}")
        if key in given:
            raise InputError(f"'{key}' is given twice.")
        given[key] = value

    settings = {}
    for key, parameter in keys.items():
        if key not in given and parameter.default is parameter.empty:
            raise InputError(f"'{key}' is missing. {takes}")
        try:
            raw = given.get(key, parameter.default)
            kind = Any if parameter.annotation is parameter.empty else parameter.annotation
            settings[key] = TypeAdapter(kind).validate_python(raw)
        except ValidationError as error:
            if stray := re.search(r",\s*(\w+)\s*=", str(raw)):
                raise InputError(unknown("setting", stray[1], keys)) from None
            raise InputError(f"{key}={raw}: {error.errors()[0]['msg']}. {takes}") from None
    return settings


def is_users_code(policy: Frozen) -> bool:
    return isinstance(policy, Function) or not type(policy).__module__.startswith("replay.")
