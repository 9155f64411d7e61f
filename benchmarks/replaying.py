"""One pass of replay over 1M rows, 20 arms and 10 context features, beside the peers'."""

import os
import subprocess
import sys
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

import replay
from benchmarks import replay_peers
from benchmarks.inputs import write_for_vw, write_log
from benchmarks.timing import cpu_seconds
from replay.estimators.replay.forecast import forecast
from replay.estimators.replay.setup import ReplaySetup
from replay.estimators.replay.shuffle import play_shuffle
from replay.policies.registry import FAMILIES
from replay.policies.specs import as_policy

ROWS, ARMS = 1_000_000, 20
PYTHON_PEER_ROWS = 200_000
VW_LOGISTIC = "--squarecb -q xa --loss_function logistic"


class PlainEpsilonGreedy:
    def __init__(self) -> None:
        self.pulls: dict[Any, int] = {}
        self.means: dict[Any, float] = {}

    def choose(self, context: Any, arms: Any, rng: np.random.Generator) -> Any:
        if not self.means or rng.random() < 0.1:
            return arms[int(rng.random() * len(arms))]
        return max(self.means, key=self.means.__getitem__)

    def update(self, context: Any, arm: Any, outcome: Any, reward: float) -> None:
        self.pulls[arm], mean = self.pulls.get(arm, 0) + 1, self.means.get(arm, 0.0)
        self.means[arm] = mean + (reward - mean) / self.pulls[arm]


def pass_seconds(log: replay.Log, given: Any, repeats: int = 3) -> float:
    """Shuffle every row, and replay one run over all of them. Compiling is off the clock."""
    expected, policy = forecast(log), as_policy(given)
    horizon = int(expected.kept_rows * 1.05)  # never reached, so that no row is left unread
    policy.start(log.problem, horizon)
    play_shuffle(ReplaySetup(log, (policy,), "replay", expected.threshold, 1, 1, 0), 0)
    setup = ReplaySetup(log, (policy,), "replay", expected.threshold, horizon, 1, 0)
    first = cpu_seconds(lambda: play_shuffle(setup, 0))
    return first if first > 2 else min(first, cpu_seconds(lambda: play_shuffle(setup, 0), repeats))


def first_events(table: pl.DataFrame) -> Any:
    few = table.head(PYTHON_PEER_ROWS)
    return np.array([few["arm"], few["reaction"] == "click"], np.int64)


def plain_python(log: replay.Log, events: Any) -> str:
    """The two are close, so they take turns, and each gives its best of five."""
    ours, theirs = [], []
    for _ in range(5):
        ours.append(ROWS / pass_seconds(log, PlainEpsilonGreedy(), 1))
        theirs.append(replay_peers.river(replay_peers.in_river(PlainEpsilonGreedy()), *events))
    return f"{'plain Python':<18} {max(ours):>12,.0f} rows/s {max(ours) / max(theirs):7.2f}x river"


def peer_rates(table: pl.DataFrame, folder: Path) -> dict[tuple[str, str], float]:
    """By peer and policy."""
    rates, events = {}, first_events(table)
    if find_spec("vowpalwabbit"):
        write_for_vw(table, folder / "log.vw", ARMS)
        for name, options in (("logistic", VW_LOGISTIC), ("epsilon-greedy", "--epsilon 0.1")):
            run = partial(replay_peers.vowpal_wabbit, folder / "log.vw", len(table), options)
            rates["VW", name] = max(run(), run())  # a run can be twice as slow as the next
    if find_spec("river"):
        for name, policy in replay_peers.river_policies().items():
            rates["river", name] = replay_peers.river(policy, *events)
    if python := os.environ.get("OBP_PYTHON"):
        np.save(folder / "events.npy", events)
        for name in ("epsilon-greedy", "thompson"):
            command = [python, replay_peers.__file__, name, folder / "events.npy"]
            rates["obp", name] = float(subprocess.check_output(command))
    return rates


def main(names: list[str]) -> None:
    with TemporaryDirectory() as folder:
        logs, reading = {}, {}
        for outcomes in (4, 2):
            path = Path(folder, f"{outcomes}.parquet")
            roles = write_log(path, ROWS, ARMS, outcomes=outcomes)
            logs[outcomes] = replay.read_log(path, **roles)
            reading[outcomes] = cpu_seconds(lambda: replay.read_log(path, **roles), 2)  # noqa: B023
        table = pl.read_parquet(path)
        rates = peer_rates(table, Path(folder))
    for (peer, name), rate in rates.items():
        print(f"{peer:<6} {name:<16} {rate:>12,.0f} rows/s")
    print(f"Reading, checking and encoding the log takes {reading[2]:.2f} s, once per study.")

    learners = [name for name, family in FAMILIES.items() if family not in ("frozen", "trained")]
    for name in names or learners:
        outcomes = 4 if FAMILIES.get(name) == "multinomial" else 2
        line = f"{name:<18} refuses this size"
        with suppress(replay.InputError):
            seconds = pass_seconds(logs[outcomes], name)
            line = f"{name:<18} {ROWS / seconds:>12,.0f} rows/s"
            rivals = {key: rate for key, rate in rates.items() if key[1] == name}
            rivals = rivals or {key: rate for key, rate in rates.items() if key[1] == "logistic"}
            if rivals:
                fastest = max(rivals, key=rivals.__getitem__)
                times, read_too = (
                    ROWS / rivals[fastest] / (seconds + s) for s in (0, reading[outcomes])
                )
                line += f" {times:7.1f}x {fastest[0]} ({read_too:.1f}x with the reading)"
        print(line, flush=True)
    if find_spec("river"):
        print(plain_python(logs[2], first_events(table)))


if __name__ == "__main__":
    main(sys.argv[1:])
