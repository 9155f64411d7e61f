"""What a new user waits for: `replay --help`, and the demo with and without compiling.

With the path of another checkout, that one's first demo takes turns with ours: startup [OTHER]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import REPLAY, Usage, usage_of


def demos(checkout: Path, count: int) -> list[Usage]:
    """The first has to compile."""
    with TemporaryDirectory() as folder:
        command = sys.executable, "-P", "-m", "replay", "demo", "--out", f"{folder}/out"
        setting = {"NUMBA_CACHE_DIR": f"{folder}/cache", "PYTHONPATH": str(checkout)}
        return [usage_of(*command, **setting) for _ in range(count)]


def main(other: str | None = None) -> None:
    numpy, help_ = (
        min(usage_of(*command).seconds for _ in range(10))
        for command in ((sys.executable, "-c", "import numpy"), (*REPLAY, "--help"))
    )
    print(f"replay --help: {help_:.3f} s, {help_ / numpy:.1f}x importing NumPy")
    ours = Path(__file__).parents[1]
    for run, used in zip(("First", "Second"), demos(ours, 2), strict=True):
        print(f"{run} demo: {used.seconds:.1f} s, {used.cpu:.1f} of CPU, {used.megabytes:.0f} MB")
    if other:
        turns = [[demos(each, 1)[0].cpu for each in (ours, Path(other))] for _ in range(3)]
        mine, theirs = map(min, zip(*turns, strict=True))
        print(f"First demo, best of 3: {mine:.1f} CPU s against {theirs:.1f}: {mine / theirs:.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
