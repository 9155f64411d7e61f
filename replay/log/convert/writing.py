"""Streams events into Parquet. Their features are sparse, so columns are chosen at the end."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any

import polars as pl

from replay.errors import InputError
from replay.log import limits
from replay.log.convert.events import Event, Features
from replay.log.sources.table import Staged, plain_name
from replay.log.study_folder import ARMS_FILE, LOG_FILE, write_log

CHUNK_EVENTS = 8192
_CHUNK_CANDIDATES = 200_000
MOST_COLUMNS = 200  # of context, and of arm features
CONTEXT_IN_STUDY = 20
MOST_OUTCOME_VALUES = 10


_ROLES: dict[str, Any] = {
    "action": pl.String,
    "reward": pl.Float64,
    "propensity": pl.Float64,
    "candidates": pl.List(pl.String),
    "time": pl.Float64,
    "weight": pl.Float64,
}
_SPARSE = {"names": pl.List(pl.String), "numbers": pl.List(pl.Float64), "texts": pl.List(pl.String)}


class _FeatureCounts:
    """How often each feature occurs. Past a million names, the rarer half is forgotten."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.textual: set[str] = set()

    def sparse(self, rows: list[Features]) -> pl.DataFrame:
        for features in rows:
            self.counts.update(features.keys())
            self.textual.update(name for name, value in features.items() if isinstance(value, str))
        if len(self.counts) > 1_000_000:
            self.counts = Counter(dict(self.counts.most_common(500_000)))
            self.textual.intersection_update(self.counts)
        columns = {
            "names": [list(row) for row in rows],
            "numbers": [[None if isinstance(v, str) else v for v in row.values()] for row in rows],
            "texts": [[v if isinstance(v, str) else None for v in row.values()] for row in rows],
        }
        return pl.DataFrame(columns, schema=_SPARSE)

    def columns(self) -> dict[str, str]:
        """The commonest features, each with a column name that no role or other feature has."""
        taken, columns = set(_ROLES), {}
        for name, _ in self.counts.most_common(MOST_COLUMNS):
            column = name.strip("^$* ") or "feature"  # polars reads ^...$ and * as patterns
            while plain_name(column) in taken:
                column += "'"
            taken.add(plain_name(column))
            columns[name] = column
        return columns

    def dense(self, sparse: pl.DataFrame, columns: dict[str, str]) -> list[pl.Series]:
        """An absent number is 0, as in the source formats, and an absent category is missing."""
        cells = sparse.select(*_SPARSE).with_row_index().explode(*_SPARSE)
        by_name = cells.filter(pl.col("names").is_in(list(columns))).partition_by(
            "names", as_dict=True
        )
        dense = []
        for name, column in columns.items():
            found = by_name.get((name,), cells.clear())
            values, absent = found["numbers"], pl.Series(column, [0.0])
            if name in self.textual:
                values = found["texts"].fill_null(values.cast(pl.String))
                absent = pl.Series(column, [None], pl.String)
            dense.append(absent.new_from_index(0, sparse.height).scatter(found["index"], values))
        return dense


class LogWriter:
    def __init__(self, events: Iterable[Event]) -> None:
        self.events, self.reward_sum = 0, 0.0
        self.context = _FeatureCounts()
        self.arms: dict[str, Features] = {}  # each with the features that it first had
        self._shown: set[str] = set()
        self._rewards: set[float] = set()
        self._fewest_candidates = limits.MOST_ARMS
        self._timed, self._weighted = True, False
        self._staged = Staged("the events", self._chunks(iter(events)))

    def _chunks(self, events: Iterator[Event]) -> Iterator[pl.DataFrame]:
        while chunk := list(_next_chunk(events)):
            for event in chunk:
                self._count(event)
            rows = [
                (e.arm, e.reward + 0.0, e.propensity, e.candidates, e.time, e.weight) for e in chunk
            ]
            roles = pl.DataFrame(dict(zip(_ROLES, zip(*rows, strict=True), strict=True)), _ROLES)
            yield roles.hstack(self.context.sparse([event.context for event in chunk]))

    def _count(self, event: Event) -> None:
        self.events += 1
        self._shown.add(event.arm)
        self.reward_sum += event.reward
        if len(self._rewards) <= MOST_OUTCOME_VALUES:
            self._rewards.add(event.reward)
        self._timed &= event.time is not None
        self._weighted |= event.weight != 1
        if event.candidates:
            self._fewest_candidates = min(self._fewest_candidates, len(event.candidates))
        offered = event.candidates or [event.arm]
        for arm in filterfalse(self.arms.get, offered):
            self.arms[arm] = event.arm_features.get(arm, {})
        if len(self.arms) > limits.MOST_ARMS:
            raise InputError(
                f"The events describe more than {limits.MOST_ARMS:,} different arms. Name the "
                "feature that identifies one with --arm-id, or number them with --arm-id place."
            )

    def write(self, folder: Path) -> dict[str, Any]:
        """Write the log and the arms' features, and return the study's [log] table."""
        keys: dict[str, Any] = {"path": LOG_FILE, "action": "action", "propensity": "propensity"}
        binary = self._rewards <= {0, 1}
        if binary or 1 < len(self._rewards) <= MOST_OUTCOME_VALUES:
            keys["outcome"] = "reward"
        needed = {
            "reward": not binary,
            "candidates": min(self._fewest_candidates, len(self._shown)) < len(self.arms),
            "time": self._timed,
            "weight": self._weighted,
        }
        keys |= {role: role for role, is_needed in needed.items() if is_needed}
        roles = [role for role in _ROLES if role in keys or role == "reward"]
        columns = self.context.columns()
        every_arm = pl.lit(list(self.arms)[: limits.MOST_CANDIDATES + 1], pl.List(pl.String))
        frames = (
            piece.with_columns(
                pl.col("candidates").fill_null(every_arm) if "candidates" in keys else []
            )
            .select(roles)
            .hstack(self.context.dense(piece, columns))
            for piece in self._staged.pieces(self._staged.columns)
        )
        write_log(folder, frames)
        keys["context"] = list(columns.values())[:CONTEXT_IN_STUDY]
        counts = _FeatureCounts()
        sparse = counts.sparse(list(self.arms.values()))
        if features := counts.dense(sparse, counts.columns()):
            pl.DataFrame([pl.Series("action", list(self.arms)), *features]).write_parquet(
                folder / ARMS_FILE
            )
        return keys


def _next_chunk(events: Iterator[Event]) -> Iterator[Event]:
    """Each candidate may carry features, so events with many come fewer at a time."""
    candidates = 0
    for event in islice(events, CHUNK_EVENTS):
        yield event
        if (candidates := candidates + len(event.candidates or ())) >= _CHUNK_CANDIDATES:
            return
