"""Slate IPS, IIPS, RIPS and Cascade-DR with intervals against obp, and memory on 1M displays.

    OBP_PYTHON=/path/to/obp/bin/python python -m benchmarks.displays [DISPLAYS]

The logs are generated: uniform rankings, read as far as the first click. The target is one ranking.
Each side starts its clock with the log's columns in memory. Ours runs `read_log` and `evaluate`,
which also fits its model and tests the assumptions. obp is given its weights' parts and its model
ready made, and draws 100 bootstrap samples, where its estimators' default is 10,000.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

LENGTH, ARMS = 3, 10
METHODS = ["slate-ips", "iips", "rips", "cascade-dr"]


def ours(path: Path, displays: int) -> float:
    import replay
    from benchmarks.timing import cpu_seconds
    from replay.experiments.calibration.cases.displays import plain
    from replay.experiments.calibration.known_displays import spec_of

    known, rankings = plain("cascade", LENGTH, ARMS, 0, displays)
    table, policy = known.table, spec_of(rankings["best"])
    np.savez(path, shown=known.shown, click=table["click"].to_numpy(), target=rankings["best"])

    def work() -> None:
        roles = {"display": "page", "position": "position", "propensity": "uniform"}
        log = replay.read_log(table, action="arm", outcome="click", **roles)
        work.scores = replay.evaluate(log, policy, METHODS, workers=1).scores

    seconds = cpu_seconds(work, 3)
    print("ours", work.scores["value"].round(5).to_list())
    return seconds


def theirs(path: str) -> None:
    from obp import ope

    inputs = np.load(path)
    shown, target, count = inputs["shown"], inputs["target"], len(inputs["shown"])
    same, so_far = 1.0 * (shown == target), np.cumprod(1 / (ARMS - np.arange(LENGTH)))
    common = {
        "slate_id": np.arange(count).repeat(LENGTH),
        "position": np.tile(np.arange(LENGTH), count),
        "reward": inputs["click"].astype(float),
        "n_bootstrap_samples": 100,
    }
    cascade = {
        "pscore_cascade": np.tile(so_far, count),
        "evaluation_policy_pscore_cascade": same.cumprod(axis=1).ravel(),
    }
    jobs = [
        (
            ope.SlateStandardIPS(LENGTH),
            {
                "pscore": np.full(shown.size, so_far[-1]),
                "evaluation_policy_pscore": same.prod(axis=1).repeat(LENGTH),
            },
        ),
        (
            ope.SlateIndependentIPS(LENGTH),
            {
                "pscore_item_position": np.full(shown.size, 1 / ARMS),
                "evaluation_policy_pscore_item_position": same.ravel(),
            },
        ),
        (ope.SlateRewardInteractionIPS(LENGTH), cascade),
        (
            ope.SlateCascadeDoublyRobust(LENGTH, ARMS),
            cascade
            | {
                "action": shown.ravel(),
                "q_hat": np.full(shown.size * ARMS, 0.2),
                "evaluation_policy_action_dist": np.tile(np.eye(ARMS)[target].ravel(), count),
            },
        ),
    ]
    began = time.process_time()
    found = [estimator.estimate_interval(**common, **own) for estimator, own in jobs]
    print("obp ", [round(each["mean"] / LENGTH, 5) for each in found], file=sys.stderr)
    print(time.process_time() - began)


def memory(folder: Path, positions: int, arms: int, *flags: str) -> None:
    from benchmarks.timing import REPLAY, usage_of

    log = folder / f"{positions} of {arms}"
    shape = "--positions", positions, "--arms", arms, "--outcomes", 2, "--behaviour", "cascade"
    usage_of(*REPLAY, "generate", "--rows", positions * 1_000_000, *shape, "--out", log)
    seconds, megabytes, _ = usage_of(
        *REPLAY, "run", log / "study.toml", *flags, "--out", log / "out"
    )
    print(f"1M displays, {positions} of {arms} arms, {flags}: {seconds:.0f} s, {megabytes:,.0f} MB")


def main(displays: int = 100_000) -> None:
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "inputs.npz")
        seconds = ours(path, displays)
        print(f"{displays:,} displays: {seconds:.2f} s")
        if python := os.environ.get("OBP_PYTHON"):
            slow = float(subprocess.check_output([python, "-P", __file__, "obp", path]))
            print(f"obp: {slow:.1f} s, {slow / seconds:.0f} times as long")
        ranking = "ranking:arms=" + "|".join(f"arm {k}" for k in range(1, 7))
        memory(Path(scratch), 3, 10, "--policy", ranking)
        memory(Path(scratch), 6, 50, "--policy", ranking)


if __name__ == "__main__":
    theirs(sys.argv[2]) if sys.argv[1:2] == ["obp"] else main(*map(int, sys.argv[1:]))
