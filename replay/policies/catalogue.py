"""The built-in policies in words, drawn from their own docstrings and signatures."""

from itertools import groupby
from typing import Any, Literal, get_args, get_origin

from replay.policies.registry import FAMILIES, module_of
from replay.policies.specs import keys_of, known_name


def overview() -> str:
    lines, width = [], max(map(len, FAMILIES))
    for family, names in groupby(FAMILIES, FAMILIES.__getitem__):
        lines.append(family.capitalize())
        lines += [f"  {name:{width}}  {_docstring(name).splitlines()[0]}" for name in names]
        lines.append("")
    lines.append("A policy is given as NAME or NAME:key=value,... See `replay policies NAME`.")
    return "\n".join(lines)


def description(spec: str) -> str:
    name = known_name(spec)
    keys = keys_of(module_of(name).POLICY)
    lines = [f"{name}: {_docstring(name)}", "", "Settings" if keys else "It takes no settings."]
    for key, parameter in keys.items():
        default = "required" if parameter.default is parameter.empty else parameter.default
        shown = "optional" if default is None else default
        lines.append(f"  {key:{max(map(len, keys))}}  {shown}{_choices(parameter.annotation)}")
    return "\n".join(lines)


def _docstring(name: str) -> str:
    return (module_of(name).__doc__ or "").strip()


def _choices(annotation: Any) -> str:
    return f"  ({' or '.join(get_args(annotation))})" if get_origin(annotation) is Literal else ""
