"""Small generated logs, and ways to compare what is read from them."""

import numpy as np
import polars as pl
import pytest

import replay
from replay.log.batch import ARRAYS, Batch

ADS = {
    "action": "ad",
    "outcome": "reaction",
    "propensity": "p",
    "context": ["device", "age"],
    "revenue": {"click": 1, "hide": -2},
}


def ads(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "ad": rng.choice(["a", "b", "c", "d"], rows),
            "reaction": rng.choice(["none", "click", "hide"], rows, p=[0.7, 0.2, 0.1]),
            "p": 0.25,
            "device": rng.choice(["phone", "desktop", "tv"], rows, p=[0.5, 0.3, 0.2]),
            "age": rng.integers(18, 80, rows),
        }
    )


def read(source, **changes):
    return replay.read_log(source, **(ADS | changes))


def whole(log, columns=()):
    return Batch.concatenate(list(log.batches(columns)))


def assert_same_rows(first, second):
    for name in ARRAYS:
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name), err_msg=name)


def assert_same_log(first, second):
    assert first.problem.arms == second.problem.arms
    assert first.problem.outcomes == second.problem.outcomes
    assert_same_rows(whole(first), whole(second))
    assert first.summary.fingerprint == second.summary.fingerprint


def refusal(source, **changes):
    with pytest.raises(replay.InputError) as error:
        read(source, **changes)
    return str(error.value)


def statuses(log, name):
    return [check.status for check in log.checks if check.name == name]
