"""A ranking's default score, against each estimator: python -m benchmarks.display_errors [LOGS]

Each cell is one behaviour and shape, with generated uniform logs of 5,000 displays. Each log scores
its best ranking and a random one. Error is the root mean square. The best estimator for a cell is
the one with the least error among those that hold under its behaviour and always give a score.
"""

import sys
from collections import Counter
from typing import get_args

import numpy as np
import polars as pl

from replay.experiments.calibration.cases.displays import SHAPES, headlines, plain
from replay.simulation.displays import Behaviour

UNSOUND = {
    "independent": ["pbm"],
    "position-based": [],
    "cascade": ["pbm", "iips", "pseudo-inverse"],
}


def cell(behaviour: Behaviour, positions: int, arms: int, logs: int) -> tuple[float, float]:
    scores = pl.concat(
        headlines(*plain(behaviour, positions, arms, seed), seed) for seed in range(logs)
    ).with_columns(miss=pl.col("value") - pl.col("truth"))
    error, default = (pl.col("miss") ** 2).mean().sqrt(), scores.filter("headline")
    sound = scores.filter(~pl.col("method").is_in(UNSOUND[behaviour])).group_by("method")
    errors = sound.agg(error, gaps=pl.col("miss").null_count()).filter(gaps=0)
    best, least, _ = errors.sort("miss").row(0)
    ratio = default.select(error).item() / least
    covered = default.select(pl.col("truth").is_between("low", "high").mean()).item()
    chosen = dict(Counter(default["method"]).most_common(3))
    print(
        f"{behaviour:<15} {positions} of {arms:<3} covers {covered:.1%}, "
        f"{ratio:.2f}x the error of {best:<10} {chosen}",
        flush=True,
    )
    return covered, ratio


if __name__ == "__main__":
    for behaviour in get_args(Behaviour):
        cells = [cell(behaviour, *shape, int((sys.argv[1:] or [200])[0])) for shape in SHAPES]
        covered, ratios = np.array(cells).T
        print(
            f"{behaviour}: covers {covered.mean():.1%}, at least {covered.min():.1%}; "
            f"{np.exp(np.log(ratios).mean()):.2f}x by geometric mean"
        )
