"""Whole jobs, from the file to the answer, beside another checkout's: studies OTHER [JOB]...

Each runs in its own process, on one thread, after a small run that compiles what it needs.
"""

import json
import os
import runpy
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

SEVEN = [
    "mnl-bayes",
    "mnl-ucb",
    "ada-ofu-ecolog",
    "linucb",
    "thompson",
    "epsilon-greedy",
    "uniform",
]
# What is done, and the log's rows, arms and context features.
JOBS = {
    "seven": ("seven", 1_000_000, 20, 10),
    "default": ("default", 1_000_000, 20, 10),
    "wide-128": ("default", 10_000, 20, 128),
    "wide-500": ("default", 10_000, 20, 500),
    "fit-999": ("fit", 10_000, 20, 999),
    "generate": ("generate", 1_000_000, 1000, 4),
    "estimator": ("estimator", 1_000_000, 1000, 4),
    "convert": ("convert", 10_000, 1000, 4),
}


def timed(work: str, folder: Path, roles: dict[str, Any]) -> dict[str, Any]:
    """Only what every version offers is used."""
    import polars as pl

    import replay

    def job(source: Any, out: Path, **small: Any) -> Any:
        if work == "convert":
            file = folder / ("few.vw" if small else "log.vw")
            sys.argv[1:] = ["convert", str(file), "--format", "vw-adf", "--out", str(out)]
            with suppress(SystemExit):
                runpy.run_module("replay", run_name="__main__")
            return (out / "log.parquet").stat()
        if work == "generate":
            return replay.generate(model, out, rows=1000 if small else 1_000_000)
        log = replay.read_log(source, **roles)
        if work == "fit":
            return replay.fit(log).diagnose()
        asked = {"seven": (SEVEN, ["replay", "simulation"]), "estimator": (["uniform"], ["dr"])}
        return replay.evaluate(log, *asked.get(work, ()), workers=1, progress=False, **small)

    few = pl.read_parquet(folder / "log.parquet", n_rows=3000)
    model = replay.fit(replay.read_log(few, **roles)) if work == "generate" else None
    with TemporaryDirectory() as out:
        every, roles["context"] = roles["context"], roles["context"][:4]
        job(few, Path(out, "few"), shuffles=2, runs=2)
        roles["context"], began = every, time.process_time()
        result = job(folder / "log.parquet", Path(out, "all"))
        seconds = time.process_time() - began
    scores = result.scores.drop_nulls("low").rows(named=True) if work == "seven" else []
    widths = {f"{s['policy']} by {s['method']}": s["high"] - s["low"] for s in scores}
    return {"seconds": seconds, "widths": widths}


def main(other: str, *names: str) -> None:
    import polars as pl

    from benchmarks.inputs import write_for_vw, write_log
    from benchmarks.timing import ONE_THREAD

    for name in names or JOBS:
        work, rows, arms, width = JOBS[name]
        with TemporaryDirectory() as folder:
            roles = write_log(Path(folder, "log.parquet"), rows, arms, width)
            for file, events in {"few.vw": 2, "log.vw": rows}.items() if work == "convert" else ():
                table = pl.read_parquet(Path(folder, "log.parquet"), n_rows=events)
                write_for_vw(table, Path(folder, file), arms)
            command = [sys.executable, "-P", __file__, "--time", work, folder, json.dumps(roles)]
            running = [
                subprocess.Popen(
                    command,
                    stdout=subprocess.PIPE,
                    env=os.environ | ONE_THREAD | {"PYTHONPATH": root},
                )
                for root in (str(Path(__file__).parents[1]), other)
            ]
            ours, theirs = (json.loads(each.communicate()[0].splitlines()[-1]) for each in running)
        ratio = theirs["seconds"] / ours["seconds"]
        print(f"{name:<10} {ours['seconds']:6.1f} s against {theirs['seconds']:6.1f}: {ratio:.2f}x")
        for score, size in ours["widths"].items():
            print(f"  {score:<32} interval {size / theirs['widths'][score]:.2f}x as wide")
        sys.stdout.flush()


if __name__ == "__main__":
    if sys.argv[1] == "--time":
        print(json.dumps(timed(sys.argv[2], Path(sys.argv[3]), json.loads(sys.argv[4]))))
    else:
        main(*sys.argv[1:])
