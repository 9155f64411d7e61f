"""`--policy python:MODULE.NAME`. Only a flag can name code, so a study file never runs any."""

import inspect
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from replay.errors import InputError
from replay.policies.registry import OWN_CODE, name_in
from replay.policies.specs import as_policy


def from_flag(spec: str) -> Any:
    """The policy that a module holds. Any other spec stays as it is."""
    if name_in(spec) != OWN_CODE:
        return spec
    module, _, name = spec.partition(":")[2].strip().rpartition(".")
    if not all(part.isidentifier() for part in (*module.split("."), name)):
        raise InputError(f"Policy '{spec}': write it as {OWN_CODE}:MODULE.NAME.")
    sys.path.append(str(Path.cwd()))
    try:
        found = import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"Policy '{spec}': there is no module '{error.name}' in this folder, or installed."
        ) from None
    if not hasattr(found, name):
        raise InputError(f"Policy '{spec}': the module '{module}' has no '{name}'.")
    given = getattr(found, name)
    policy = as_policy(given() if inspect.isclass(given) else given)
    policy.name = spec
    return policy
