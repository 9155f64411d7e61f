"""What a new user waits for: `replay --help`, and the demo with and without compiling."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import REPLAY, usage_of


def main() -> None:
    numpy, help_ = (
        min(usage_of(*command).seconds for _ in range(10))
        for command in ((sys.executable, "-c", "import numpy"), (*REPLAY, "--help"))
    )
    print(f"replay --help: {help_:.3f} s, {help_ / numpy:.1f}x importing NumPy")
    with TemporaryDirectory() as folder:
        cache, compiled = Path(folder, "cache"), set()
        for run in ("First", "Second"):
            used = usage_of(*REPLAY, "demo", "--out", f"{folder}/out", NUMBA_CACHE_DIR=str(cache))
            new = set(cache.rglob("*.nbc")) - compiled
            compiled |= new
            print(f"{run} demo: {used.seconds:.1f} s, {used.megabytes:.0f} MB, {len(new)} compiled")


if __name__ == "__main__":
    main()
