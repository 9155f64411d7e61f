"""IPS, SNIPS and DR with 95% intervals, against Open Bandit Pipeline (obp) on the same inputs.

    OBP_PYTHON=/path/to/obp/bin/python python benchmarks/estimators.py [ROWS [ARMS]]

The log is generated. The target policy and the reward model are given, as tables of segments by
arms. Each side runs in a process of its own on one thread, and starts its clock with the log's
columns in memory. Ours then validates and encodes the log and expands the tables as it goes. obp
needs them as arrays of rows by arms, which are built before its clock starts; it draws its default
100 bootstrap samples. Memory is each process's peak, with its imports.
"""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

SEGMENTS = 50
Work = Callable[[], list[float]]


def write_inputs(path: Path, rows: int, arms: int) -> None:
    rng = np.random.default_rng(0)
    logger = 0.5 / arms + 0.5 * rng.dirichlet(np.ones(arms))
    clicks = rng.uniform(0.01, 0.1, (SEGMENTS, arms))
    segment, arm = rng.integers(SEGMENTS, size=rows), rng.choice(arms, rows, p=logger)
    np.savez(
        path,
        segment=segment,
        arm=arm,
        click=(rng.random(rows) < clicks[segment, arm]).astype(np.int64),
        p=logger[arm],
        target=rng.dirichlet(np.ones(arms), SEGMENTS),
        model=clicks * rng.uniform(0.8, 1.2, clicks.shape),
    )


def ours(inputs: Any) -> Work:
    import polars as pl

    from replay import read_log
    from replay.estimators.method import MethodSettings, Scoring
    from replay.estimators.scoring import score
    from replay.policies.specs import as_policy

    frame = pl.DataFrame({name: inputs[name] for name in ("segment", "arm", "click", "p")})
    segment, target, model = frame["segment"].to_numpy(), inputs["target"], inputs["model"]

    class Policy:
        columns, classes_ = ("segment",), np.arange(target.shape[1])

        def predict_proba(self, rows: pl.DataFrame) -> Any:
            return target[rows["segment"].to_numpy()]

    class RewardModel:
        def expected_revenue(self, batch: Any) -> Any:
            return model[segment[batch.row]]

    def work() -> list[float]:
        log = read_log(frame, action="arm", outcome="click", propensity="p")
        policies, methods = [as_policy(Policy().predict_proba)], ["ips", "snips", "dr"]
        estimates = score(
            Scoring(log, MethodSettings(reward_model=RewardModel())), policies, methods
        )
        return [estimate.interval.value for estimate in estimates if estimate.interval]

    return work


def obp(inputs: Any) -> Work:
    from obp import ope

    segment = inputs["segment"]
    arguments = {
        "reward": inputs["click"],
        "action": inputs["arm"],
        "pscore": inputs["p"],
        "action_dist": inputs["target"][segment][:, :, None],
        "estimated_rewards_by_reg_model": inputs["model"][segment][:, :, None],
    }
    estimators = (
        ope.InverseProbabilityWeighting(),
        ope.SelfNormalizedInverseProbabilityWeighting(),
        ope.DoublyRobust(),
    )

    def work() -> list[float]:
        for estimator in estimators:
            estimator.estimate_interval(**arguments, n_bootstrap_samples=100, random_state=0)
        return [float(estimator.estimate_policy_value(**arguments)) for estimator in estimators]

    return work


SIDES = {"mnl-replay": ours, "obp": obp}


def run_side(side: str, path: str) -> None:
    work = SIDES[side](np.load(path))
    began = time.process_time()
    values = work()
    seconds = time.process_time() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # bytes on macOS, else kilobytes
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    print(json.dumps({"tool": side, "seconds": seconds, "megabytes": megabytes, "values": values}))


def measure(rows: int = 1_000_000, arms: int = 80) -> list[dict[str, Any]]:
    """A row per tool: CPU seconds, peak megabytes and the three values. obp's needs OBP_PYTHON."""
    pythons = {"mnl-replay": sys.executable, "obp": os.environ.get("OBP_PYTHON")}
    limits = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")
    environment = os.environ | dict.fromkeys(limits, "1")
    with TemporaryDirectory() as folder:
        path = Path(folder, "inputs.npz")
        write_inputs(path, rows, arms)
        commands = ([exe, __file__, "--side", side, path] for side, exe in pythons.items() if exe)
        printed = [subprocess.check_output(command, env=environment) for command in commands]
    return [json.loads(text) | {"rows": rows, "arms": arms} for text in printed]


def main() -> None:
    results = measure(*map(int, sys.argv[1:]))
    for each in results:
        print(f"{each['tool']:<11} {each['seconds']:6.2f} CPU s {each['megabytes']:7,.0f} MB")
    if len(results) < 2:
        sys.exit("To compare, set OBP_PYTHON to a Python that has obp installed.")
    us, peer = results
    print(
        f"{peer['seconds'] / us['seconds']:.1f} times as fast, "
        f"in 1/{peer['megabytes'] / us['megabytes']:.1f} of the memory. The values differ by at "
        f"most {np.abs(np.subtract(us['values'], peer['values'])).max():.1e}."
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--side"]:
        run_side(*sys.argv[2:])
    else:
        main()
