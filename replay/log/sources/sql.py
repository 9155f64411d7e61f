"""What DuckDB does: users' queries, and sorting more rows than memory holds."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from replay.errors import InputError
from replay.log import limits
from replay.log.sources.arrow import SHARED_NAME, frame_of, sort_out
from replay.log.sources.sql_types import typing_from_all_rows
from replay.log.sources.table import Staged, Table, write_temporary
from replay.runtime.scratch import temporary_folder, writing_in


def run_query(query: str, log: Table | None) -> Table:
    """The query's rows, kept because a second run might order them differently."""
    try:
        with _database("1GB") as (database, folder):
            statements = database.extract_statements(query)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise InputError("The query must be a single SELECT statement.")
            if log:
                _add_view(database, folder, log.frames(log.readable), log.name)
            faults, pieces = _rows(database, typing_from_all_rows(database, query))
            rows = Staged(f"the query on {log.name}" if log else "the query", pieces)
            rows.columns, rows.faults = list(dict.fromkeys([*rows.columns, *faults])), faults
            return rows
    except (duckdb.Error, OSError) as error:
        raise InputError(f"The query failed. {error}") from None


def sorted_by(frames: Iterable[pl.DataFrame], keys: list[str]) -> Table:
    schema = pl.Schema()

    def by_place() -> Iterator[pl.DataFrame]:  # DuckDB ignores letter case in names
        for frame in frames:
            schema.update(frame.schema)
            yield frame.rename({name: f"c{place}" for place, name in enumerate(frame.columns)})

    with writing_in(None, duckdb.IOException), _database("400MB") as (database, folder):
        _add_view(database, folder, by_place(), "the log")
        order = ", ".join(f"c{schema.names().index(key)}" for key in keys)
        _, pieces = _rows(database, f"select * from log order by {order}")
        return Staged(
            "the log in time order",
            (p.rename(dict(zip(p.columns, schema, strict=True))).cast(schema) for p in pieces),
        )


@contextmanager
def _database(memory: str) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    with temporary_folder() as folder:
        # With one thread a join's rows come in the same order every time, so a seed repeats.
        config = {"threads": "1", "memory_limit": memory, "temp_directory": f"{folder}/spill"}
        config["autoinstall_known_extensions"] = "false"  # nothing is downloaded unasked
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
        write_temporary(frame, Path(paths[-1]))
    if not paths:
        raise InputError(f"{name} has no rows.")
    database.read_parquet(paths, hive_partitioning=False).create_view("log")


def _rows(
    database: duckdb.DuckDBPyConnection, query: str
) -> tuple[dict[str, str], Iterator[pl.DataFrame]]:
    """What is wrong with some columns, in full once the rows have been read, and those rows."""
    result: Any = database.sql(query)
    names, kinds = result.columns, list(map(str, result.types))
    if "INTERVAL" in kinds:  # polars has no such type, so they become seconds
        places = (f"epoch(#{i})" if k == "INTERVAL" else f"#{i}" for i, k in enumerate(kinds, 1))
        result = result.project(", ".join(places))
    reader = result.to_arrow_reader(limits.BATCH_ROWS)
    first = {name: names.index(name) for name in names}
    schema, faults = sort_out(reader.schema[i].with_name(name) for name, i in first.items())

    def frames() -> Iterator[pl.DataFrame]:
        yield pl.DataFrame(schema=schema)
        for batch in reader:
            for name, column in zip(names, batch.columns, strict=True):
                # A join's key comes twice, with the same values or, on one side, none.
                if names.count(name) > 1 and name not in faults:
                    there = column.is_valid()
                    if batch[first[name]].filter(there) != column.filter(there):
                        faults[name] = SHARED_NAME
            yield frame_of(
                batch.select([first[name] for name in schema]).rename_columns(schema.names())
            )

    return faults, frames()
