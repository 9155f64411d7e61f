"""Every case. Each module of this folder lists its own in CASES."""

from importlib import import_module
from pkgutil import iter_modules

from replay.experiments.calibration.case import Case


def all_cases() -> list[Case]:
    modules = (import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__))
    return [case for module in modules for case in module.CASES]
