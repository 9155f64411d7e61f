"""A kind of messy log, on which the advice itself is measured."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Case:
    name: str
    # From a seed to what one generated log showed. None leaves the log out of that figure.
    trial: Callable[[int], Mapping[str, float | bool | None]]
    # The least and the most that each figure's mean over logs should be. Others are only shown.
    targets: Mapping[str, tuple[float, float]]
    share: float = 1.0  # of the usual count of logs, for a case that is slow

    def measure(self, logs: int, seed: int) -> list[dict[str, Any]]:
        found: dict[str, list[float]] = defaultdict(list)
        logs = max(round(logs * self.share), 2)
        for number in range(seed * logs + 1, (seed + 1) * logs + 1):
            for figure, value in self.trial(number).items():
                found[figure] += [] if value is None else [float(value)]
        rows = []
        for figure, values in found.items():
            # Rounded, or a perfect share of 1 can land just past it.
            mean = round(float(np.mean(values)), 12) if values else None
            target = self.targets.get(figure)
            rows.append(
                {"case": self.name, "figure": figure, "logs": len(values), "mean": mean}
                | {"target": target and "{:g} to {:g}".format(*target)}
                | {"met": target and mean is not None and target[0] <= mean <= target[1]}
            )
        return rows
