"""Runs independent, seeded pieces of work."""

import os
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track

Arrays = dict[str, np.ndarray[Any, Any]]


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    """A stream that depends on its seed and purpose alone, never on who runs it or when."""
    keys = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in purpose]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=keys))


@dataclass(frozen=True)
class Runner:
    workers: int | None = None  # all cores
    progress: bool = False

    def map(
        self, label: str, task: Callable[[Any, int], Arrays], shared: Any, count: int
    ) -> list[Arrays]:
        """`task(shared, i)` for each i below `count`, in order.

        A task is a module-level function whose result depends on its arguments alone, and `shared`
        can be pickled, so that it may run on another machine or be restored from a checkpoint.
        """
        console = Console(stderr=True)
        hidden = not (self.progress and console.is_terminal)
        with ThreadPoolExecutor(self.workers or os.cpu_count()) as pool:
            results = pool.map(lambda i: task(shared, i), range(count))
            return list(
                track(results, label, count, console=console, transient=True, disable=hidden)
            )
