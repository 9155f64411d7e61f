"""Which bandit policy to ship, how much more it would earn, and how sure that is."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `replay --help` does not wait for NumPy, polars and Numba.
_HOMES = {
    "GroundTruth": "replay.simulation.truth",
    "InputError": "replay.errors",
    "Instance": "replay.simulation.instance",
    "Log": "replay.log.log",
    "Result": "replay.results.result",
    "check_policy": "replay.simulation.conformance",
    "evaluate": "replay.study.evaluation",
    "fit": "replay.simulation.truth",
    "fit_mnl": "replay.model.regression",
    "generate": "replay.study.generating",
    "read_log": "replay.log.reading",
    "simulate": "replay.study.simulating",
    "tune": "replay.study.tuning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'replay' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
