"""Generated ad logs: uniform logging, normal context features and about 10% clicks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq
from scipy.special import softmax

_CHUNK = 500_000
_LABELS = ("none", "click", "later", "hide")
_BASE_LOGITS = np.array([-2.3, -3.0, -4.0])
_REVENUE = {"click": 1.0, "later": 0.3, "hide": -2.0}


def chunks(rows: int, arms: int, width: int, outcomes: int) -> Iterator[pl.DataFrame]:
    rng = np.random.default_rng(0)
    slopes = rng.normal(0, 0.6 / width**0.5, (arms, outcomes - 1, width)).astype(np.float32)
    levels = _BASE_LOGITS[: outcomes - 1] + rng.normal(0, 0.2, (arms, outcomes - 1))
    for start in range(0, rows, _CHUNK):
        size = min(_CHUNK, rows - start)
        context, arm = rng.standard_normal((size, width), np.float32), rng.integers(arms, size=size)
        logits = levels[arm] + np.einsum("rkd,rd->rk", slopes[arm], context)
        edges = softmax(np.insert(logits, 0, 0, axis=1), axis=1).cumsum(axis=1)[:, :-1]
        outcome = (edges < rng.random((size, 1))).sum(axis=1)
        yield pl.DataFrame(context, [f"x{j}" for j in range(width)]).with_columns(
            arm=arm, reaction=pl.Series(_LABELS).gather(outcome), p=1 / arms
        )


def write_log(
    path: Path, rows: int, arms: int = 20, width: int = 10, outcomes: int = 4
) -> dict[str, Any]:
    """Writes Parquet, and returns the rest of `read_log`'s arguments."""
    tables = (chunk.to_arrow() for chunk in chunks(rows, arms, width, outcomes))
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, use_dictionary=["arm", "reaction", "p"]) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    return {
        "action": "arm",
        "outcome": "reaction",
        "propensity": "p",
        "context": [f"x{j}" for j in range(width)],
        "revenue": {label: _REVENUE[label] for label in _LABELS[1:outcomes]},
    }


def as_flags(roles: dict[str, Any]) -> list[str]:
    revenue = ",".join(f"{label}={amount}" for label, amount in roles["revenue"].items())
    words = roles | {"context": ",".join(roles["context"]), "revenue": revenue}
    return [word for key, value in words.items() for word in (f"--{key}", value)]


def write_for_vw(table: pl.DataFrame, path: Path, arms: int) -> None:
    """The same rows in Vowpal Wabbit's format for action-dependent features."""
    features = [pl.format(f"{name}:{{}}", pl.col(name).round(4)) for name in table.columns[:-3]]
    label = pl.format("0:{}:{} ", -(pl.col("reaction") == "click").cast(pl.Int8), "p")
    actions = [
        pl.when(pl.col("arm") == arm).then(label).otherwise(pl.lit("")) + f"|a a{arm}\n"
        for arm in range(arms)
    ]
    shared = "shared |x " + pl.concat_str(features, separator=" ") + "\n"
    events = table.lazy().select(pl.concat_str(shared, *actions))
    events.sink_csv(path, include_header=False, quote_style="never")
