"""Clocks and peak memory."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
REPLAY = (sys.executable, "-m", "replay")


class Usage(NamedTuple):
    seconds: float  # by the wall clock
    megabytes: float
    cpu: float  # seconds, on all threads


def cpu_seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    """The least of some repeats, as other load only ever adds time."""
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def usage_of(*command: object, **environment: str) -> Usage:
    """Runs a command, which must succeed.

    A child's peak starts at its parent's size, so a small process stands between the two.
    """
    words = [sys.executable, "-S", __file__, *map(str, command)]
    printed = subprocess.check_output(words, env=os.environ | environment)
    return Usage(*map(float, printed.split()))


if __name__ == "__main__":
    import resource

    began = time.perf_counter()
    subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(time.perf_counter() - began, megabytes, used.ru_utime + used.ru_stime)
