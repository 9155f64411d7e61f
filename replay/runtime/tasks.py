"""Runs independent, seeded pieces of work: on threads, or on a Dask cluster."""

import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from multiprocessing.pool import ThreadPool
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track
from threadpoolctl import ThreadpoolController

from replay.arrays import Arrays
from replay.errors import InputError
from replay.runtime.checkpoints import Checkpoints

Task = Callable[[Any, int], Arrays]


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    """A stream that depends on its seed and purpose alone, never on who runs it or when."""
    keys = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in purpose]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=keys))


@dataclass(frozen=True)
class Runner:
    workers: int | None = None  # every core that this process may use
    progress: bool = False
    scheduler: str | None = None  # a Dask scheduler's address
    checkpoints: Checkpoints | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise InputError("`workers` must be at least 1. Leave it out to use every core.")

    @property
    def threads(self) -> int:
        return self.workers or _usable_cores()

    def map(self, label: str, task: Task, shared: Any, count: int) -> list[Arrays]:
        """`task(shared, i)` for each i below `count`, in order.

        A task is a module-level function whose result depends on its arguments alone, and `shared`
        can be pickled, so that it may run on another machine or be restored from a checkpoint.
        """
        stage = self.checkpoints.next_stage() if self.checkpoints else None
        results = stage.finished(count) if stage else {}
        waiting = [i for i in range(count) if i not in results]
        finishing = self._finishing(task, shared, waiting) if waiting else iter(())
        if self.progress and (console := Console(stderr=True)).is_terminal:
            bar = track(finishing, label, count, len(results), console=console, transient=True)
            finishing = iter(bar)
        for i, arrays in finishing:
            results[i] = arrays
            if stage:
                stage.keep(i, arrays)
        return [results[i] for i in range(count)]

    def _finishing(
        self, task: Task, shared: Any, waiting: Sequence[int]
    ) -> Iterator[tuple[int, Arrays]]:
        if self.scheduler:
            from replay.runtime.cluster import finishing_on_cluster

            yield from finishing_on_cluster(self.scheduler, task, shared, waiting)
            return
        workers = min(self.threads, len(waiting))
        with one_blas_thread():
            if workers == 1:
                yield from map(partial(_numbered, task, shared), waiting)
                return
            # Kernels release the GIL. This pool's threads are daemons, so Ctrl-C does not wait.
            with ThreadPool(workers) as pool:
                yield from pool.imap_unordered(partial(_numbered, task, shared), waiting)


def one_blas_thread() -> Any:
    """Threads within tasks would fight over cores, and make sums depend on their number."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _numbered(task: Task, shared: Any, i: int) -> tuple[int, Arrays]:
    return i, task(shared, i)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
