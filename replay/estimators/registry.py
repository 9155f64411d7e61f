"""Every method. Each module named here lists its own in METHODS."""

from importlib import import_module

from replay.estimators.method import Method

# Methods run in this order: simulation is checked against replay.
_MODULES = (
    "importance",
    "doubly_robust",
    "displays.methods",
    "progressive",
    "replay.methods",
    "simulation",
)
METHODS: dict[str, Method] = {
    method.name: method
    for module in _MODULES
    for method in import_module(f"replay.estimators.{module}").METHODS
}
