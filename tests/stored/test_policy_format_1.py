"""The files in policy-format-1/ were trained on a generated log. They are never remade."""

from pathlib import Path

import polars as pl
import pytest

import replay

FOLDER = Path(__file__).parent / "policy-format-1"


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.npz")), ids=lambda file: file.stem)
def test_a_saved_policy_gives_the_probabilities_that_it_gave(file):
    rows, then = (pl.read_parquet(FOLDER / f"{name}.parquet") for name in ("rows", "probabilities"))
    expected = then.filter(policy=file.stem).drop("policy").to_numpy()
    now = replay.TrainedPolicy.load(file).probabilities(rows).to_numpy()
    assert now == pytest.approx(expected)
