"""Writes a new log and its study file into a folder, without overwriting anything."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from replay.errors import InputError
from replay.runtime.scratch import temporary_folder, writing_in

LOG_FILE, ARMS_FILE, STUDY_FILE = "log.parquet", "arms.parquet", "study.toml"


def refuse_existing(folder: Path) -> None:
    for name in (LOG_FILE, ARMS_FILE, STUDY_FILE):
        if (path := folder / name).exists():
            raise InputError(f"'{path}' exists already. Remove it, or choose another --out.")


@contextmanager
def drafts_for(folder: Path) -> Iterator[Path]:
    """A place for files that move into the folder once all are written."""
    folder.mkdir(parents=True, exist_ok=True)
    with temporary_folder(".writing-", folder) as drafts, writing_in(folder):
        yield Path(drafts)
        for path in sorted(Path(drafts).iterdir()):
            path.rename(folder / path.name)


def write_log(folder: Path, frames: Iterable[pl.DataFrame], name: str = LOG_FILE) -> None:
    """There must be a frame, and all must have the same columns."""
    tables = (frame.to_arrow() for frame in frames)
    first = next(tables)
    with pq.ParquetWriter(folder / name, first.schema, compression="zstd") as file:
        for table in chain([first], tables):
            file.write_table(table)


def write_study(folder: Path, lines: Iterable[str]) -> None:
    (folder / STUDY_FILE).write_text("\n".join(lines) + "\n", encoding="utf-8")
