"""How time and memory grow with rows and shrink with cores. `huge` runs 100M rows."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import replay
from benchmarks.inputs import as_flags, write_log
from benchmarks.replaying import pass_seconds
from benchmarks.timing import REPLAY, usage_of
from replay.policies.registry import FAMILIES
from replay.study.lineup import DEFAULT_POLICIES


def growth(folder: Path) -> None:
    logs = {}
    for rows in (1_000_000, 10_000_000):
        path = folder / f"{rows}.parquet"
        logs[rows] = replay.read_log(path, **write_log(path, rows))
    for name in DEFAULT_POLICIES:
        costs = []
        for rows, log in logs.items():
            if FAMILIES[name] == "frozen":
                seconds = min(wall(log, [name], ["replay"], workers=1) for _ in range(2))
            else:
                seconds = pass_seconds(log, name)
            costs.append(seconds / rows * 1e9)
        small, large = costs
        print(f"{name:<16} {small:5.0f} ns a row at 1M, {large:5.0f} at 10M: {large / small:.2f}x")

    log = logs[1_000_000]
    replay.evaluate(log, horizon=20_000, shuffles=2, runs=2)  # compiles
    one, two = (wall(log, workers=workers) for workers in (1, 2))
    print(
        f"The default study, 1M rows: {one:.1f} s on one core, {two:.1f} on two: {one / two:.2f}x"
    )


def wall(*arguments: object, **options: object) -> float:
    began = time.perf_counter()
    replay.evaluate(*arguments, **options)
    return time.perf_counter() - began


def huge(folder: Path, rows: int = 100_000_000) -> None:
    flags = as_flags(write_log(folder / "log.parquet", rows))
    seconds, megabytes, _ = usage_of(
        *REPLAY, "run", folder / "log.parquet", *flags, "--out", folder
    )
    print(f"The default study, {rows:,} rows: {seconds:,.0f} s, {megabytes:,.0f} MB")
    print(replay.Result.load(folder).record.verdict.text)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        if sys.argv[1:2] == ["huge"]:
            huge(Path(scratch), *map(int, sys.argv[2:]))
        else:
            growth(Path(scratch))
