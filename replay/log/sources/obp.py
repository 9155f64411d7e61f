"""The feedback dictionary of Open Bandit Pipeline."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from replay.errors import InputError

_ROLES = {"action": "action", "pscore": "propensity", "position": "position", "context": "context"}


def is_feedback(source: Any) -> bool:
    return isinstance(source, Mapping) and {"n_actions", "action", "reward"} <= source.keys()


def from_feedback(
    feedback: Mapping[str, Any], keys: dict[str, Any]
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """Its rows, and the settings with its roles filled in where the caller gave none.

    `action_context` is used only when passed as `arm_features`: obp often stores categories there
    as numbers, which a linear model would misread.
    """
    names = [name for name in ("reward", *_ROLES) if feedback.get(name) is not None]
    arrays = {name: np.asarray(feedback[name]) for name in names}
    if len({array.shape[:1] for array in arrays.values()}) > 1:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(f"The feedback's arrays must each have a row per round, but are {shapes}.")
    roles = {role: name for name, role in _ROLES.items() if name in arrays}
    if not keys.keys() & {"outcome", "reward"}:
        roles["outcome" if np.isin(feedback["reward"], (0, 1)).all() else "reward"] = "reward"
    keys = roles | keys
    if isinstance(features := keys.get("arm_features"), np.ndarray):
        keys["arm_features"] = pl.DataFrame({"action": range(len(features)), "feature": features})
    return pl.DataFrame(arrays), keys
