"""Every method, reader and command, on small, large and odd-sized logs, with peak memory."""

import sys
import time
import tomllib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

import replay
from benchmarks.inputs import as_flags, write_for_vw, write_log
from benchmarks.timing import REPLAY, usage_of
from replay.estimators.registry import METHODS

# Rows, arms and context features.
SIZES = ((10_000, 3, 10), (137_000, 47, 23), (1_000_000, 20, 10), (1_000_000, 1000, 4))
SINGLE_ARM_METHODS = (
    "replay",
    "dr-ns",
    "simulation",
    "ips",
    "snips",
    "dm",
    "dr",
    "sndr",
    "switch-dr",
    "dros",
)
_CONVERTED_ROWS = 10_000


def show(what: str, seconds: float, megabytes: float | None = None) -> None:
    memory = "" if megabytes is None else f" {megabytes:6,.0f} MB"
    print(f"  {what:<36} {seconds:7.2f} s{memory}", flush=True)


def time_call(what: str, work: Callable[[], Any]) -> None:
    began = time.perf_counter()
    work()
    show(what, time.perf_counter() - began)


def through_python(folder: Path, roles: dict[str, Any]) -> None:
    table = pl.read_parquet(folder / "log.parquet")
    table.write_csv(folder / "log.csv")
    table.write_ndjson(folder / "log.jsonl")
    sources = {name: {"source": folder / name} for name in ("log.parquet", "log.csv", "log.jsonl")}
    sources["a polars frame"] = {"source": table}
    sources["a query"] = {"query": f"select * from '{folder / 'log.parquet'}'"}
    for name, source in sources.items():
        time_call(f"read_log of {name}", partial(replay.read_log, **source, **roles))
    log = replay.read_log(table, **roles)
    time_call("fit", partial(replay.fit, log))
    time_call("train", lambda: replay.train(log).save(folder / "policy.npz"))
    time_call("choose", partial(replay.TrainedPolicy.load(folder / "policy.npz").choose, table))
    segmented = partial(replay.evaluate, log, ["boosted"], ["progressive"], segments="x0")
    time_call("evaluate boosted, with segments", partial(segmented, progress=False))
    for method in SINGLE_ARM_METHODS:
        policy = "thompson" if METHODS[method].run else "uniform"
        work = partial(replay.evaluate, log, [policy], [method], progress=False)
        time_call(f"evaluate {policy} by {method}", work)


def through_commands(folder: Path, roles: dict[str, Any], rows: int, arms: int) -> None:
    log = [folder / "log.parquet", *as_flags(roles)]
    write_for_vw(pl.read_parquet(log[0], n_rows=_CONVERTED_ROWS), folder / "log.vw", arms)
    commands = {
        "inspect": [log[0]],
        "run": [*log, "--out", folder / "result"],
        "report": [folder / "result"],
        "train": [*log, "--out", folder / "trained"],
        "choose": [folder / "trained", log[0], "--out", folder / "choices.parquet"],
        "fit": [*log, "--out", folder / "model.npz"],
        "generate": [folder / "model.npz", "--rows", rows, "--out", folder / "generated"],
        "tune": [*log, "--policy", "linucb:exploration=0.3|1", "--out", folder / "tuned"],
        "convert": [folder / "log.vw", "--format", "vw-adf", "--out", folder / "converted"],
    }
    for name, arguments in commands.items():
        show(f"replay {name}", *usage_of(*REPLAY, name, *arguments)[:2])


def with_displays(folder: Path, rows: int, arms: int, width: int) -> None:
    pages = folder / "pages"
    shape = ["--rows", rows, "--arms", arms, "--features", width, "--positions", 3]
    commands = {
        "generate": [*shape, "--behaviour", "cascade", "--out", pages],
        "run": [pages / "study.toml", "--out", folder / "ranked"],
    }
    for name, arguments in commands.items():
        show(f"replay {name}, displays of 3", *usage_of(*REPLAY, name, *arguments)[:2])
    study = tomllib.loads((pages / "study.toml").read_text())
    roles = study["log"] | {"revenue": study.get("revenue")}
    log = replay.read_log(pages / roles.pop("path"), **roles)
    time_call("evaluate displays", partial(replay.evaluate, log, ["boosted"], progress=False))


def main(chosen: list[str]) -> None:
    """Arguments pick sizes by their place in SIZES."""
    for rows, arms, width in [SIZES[int(place)] for place in chosen] or SIZES:
        print(f"{rows:,} rows, {arms:,} arms, {width} context features (every core, wall clock)")
        with TemporaryDirectory() as name:
            roles = write_log(Path(name, "log.parquet"), rows, arms, width)
            through_commands(Path(name), roles, rows, arms)
            through_python(Path(name), roles)
            with_displays(Path(name), rows, arms, width)


if __name__ == "__main__":
    main(sys.argv[1:])
