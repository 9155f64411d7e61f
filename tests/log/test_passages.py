"""Seeded. An estimated share has a standard error of under 0.02, and is allowed three of them."""

import numpy as np
import polars as pl
import pytest

import replay
from replay.log import limits
from replay.log.passages import share_seen, sketch_of

ROWS = 60_000
SHAPES = {
    "clicks": lambda rng: {"reward": 1.0 * (rng.random(ROWS) < 0.1)},
    "amounts that are never 0": lambda rng: {"reward": 1 + rng.random(ROWS)},
    "a cost for each arm": lambda rng: {
        "reward": 50.0 * (rng.random(ROWS) < 0.05) - np.arange(ROWS) // 2 % 3
    },
    "counts": lambda rng: {"reward": np.arange(ROWS) % 2.0, "weight": 1 + rng.poisson(9, ROWS)},
}


def table(shape, seed):
    """Arms take turns, so they do nothing to tell two logs apart."""
    return pl.DataFrame(
        {"action": np.arange(ROWS) // 2 % 3} | SHAPES[shape](np.random.default_rng(seed))
    )


def read(rows):
    return replay.read_log(rows, propensity="uniform", **{name: name for name in rows.columns})


@pytest.mark.parametrize("shape", SHAPES)
def test_the_share_seen_is_that_of_the_rows_in_common(shape):
    rows = table(shape, 0)
    sketch = sketch_of(read(rows[:30_000]))
    for start in (0, 12_000, 24_000, 30_000):
        found = share_seen(read(rows[start : start + 30_000]), sketch)
        assert found == pytest.approx(1 - start / 30_000, abs=0.06)
    assert share_seen(read(table(shape, 1)), sketch) == 0


@pytest.mark.parametrize("shape", SHAPES)
def test_a_sketch_does_not_depend_on_the_batches(shape, monkeypatch):
    rows = table(shape, 0)[:6000]
    whole = sketch_of(read(rows))
    monkeypatch.setattr(limits, "BATCH_ROWS", 70)
    log = read(rows)
    assert len(list(log.batches())) > 80 and sketch_of(log) == whole


def test_a_log_with_few_changes_has_no_passage():
    log = read(table("clicks", 0)[:300])
    assert sketch_of(log) == [] and share_seen(log, [1, 2]) == 0


def test_sorted_amounts_do_not_look_alike():
    first, second = (
        table("amounts that are never 0", seed).sort("action", "reward") for seed in (0, 1)
    )
    assert share_seen(read(second), sketch_of(read(first))) == 0
