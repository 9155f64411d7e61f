"""What DuckDB does: users' queries, and sorting more rows than memory holds."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import polars as pl

from replay.errors import InputError
from replay.log import limits
from replay.log.sources.table import Staged, Table


def run_query(query: str, log: Table | None) -> Table:
    """The query's rows, kept because a second run might order them differently."""
    try:
        with _database("1GB") as (database, folder):
            statements = database.extract_statements(query)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise InputError("The query must be a single SELECT statement.")
            if log:
                named = [name for name in log.columns if name]
                _add_view(database, folder, log.frames(named), log.name)
            return Staged(
                f"the query on {log.name}" if log else "the query", _rows(database, query)
            )
    except (duckdb.Error, OSError) as error:
        raise InputError(f"The query failed. {error}") from None


def sorted_by(frames: Iterable[pl.DataFrame], keys: list[str]) -> Table:
    schema = pl.Schema()

    def by_place() -> Iterator[pl.DataFrame]:  # DuckDB ignores letter case in names
        for frame in frames:
            schema.update(frame.schema)
            yield frame.rename({name: f"c{place}" for place, name in enumerate(frame.columns)})

    with _database("400MB") as (database, folder):
        _add_view(database, folder, by_place(), "the log")
        order = ", ".join(f"c{schema.names().index(key)}" for key in keys)
        pieces = _rows(database, f"select * from log order by {order}")
        return Staged(
            "the log in time order",
            (p.rename(dict(zip(p.columns, schema, strict=True))).cast(schema) for p in pieces),
        )


@contextmanager
def _database(memory: str) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    with TemporaryDirectory(prefix="replay-") as folder:
        # With one thread a join's rows come in the same order every time, so a seed repeats.
        config = {"threads": "1", "memory_limit": memory, "temp_directory": f"{folder}/spill"}
        with duckdb.connect(config={**config}) as database:
            database.execute("set enable_progress_bar = false; set TimeZone = 'UTC'")
            database.execute("select setseed(0)").fetchall()
            yield database, Path(folder)


def _add_view(
    database: duckdb.DuckDBPyConnection, folder: Path, frames: Iterable[pl.DataFrame], name: str
) -> None:
    paths: list[str] = []
    for frame in frames:
        paths.append(str(folder / f"{len(paths)}.parquet"))
        frame.write_parquet(paths[-1], compression="lz4")
    if not paths:
        raise InputError(f"{name} has no rows.")
    database.read_parquet(paths, hive_partitioning=False).create_view("log")


def _rows(database: duckdb.DuckDBPyConnection, query: str) -> Iterator[pl.DataFrame]:
    result: Any = database.sql(query)
    kinds = zip(result.columns, map(str, result.types), strict=True)
    intervals = ['"' + name.replace('"', '""') + '"' for name, kind in kinds if kind == "INTERVAL"]
    if intervals:  # polars has no such type, so they become seconds
        in_seconds = ", ".join(f"epoch({name}) as {name}" for name in intervals)
        result = result.project(f"* replace ({in_seconds})")
    reader = result.to_arrow_reader(limits.BATCH_ROWS)
    yield pl.DataFrame(reader.schema.empty_table())
    yield from map(pl.DataFrame, reader)
