"""Picks the reader for a source."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from replay.errors import InputError
from replay.log.settings import LOG_FOLDER, without_credentials
from replay.log.sources.delimited import DelimitedTable
from replay.log.sources.files import File, find_files, folder_of, partition_columns, with_partition
from replay.log.sources.memory import MemoryTable
from replay.log.sources.parquet import ParquetTable
from replay.log.sources.table import Staged, Table, plain_name, reading


def open_table(source: Any, query: str | None = None, verbatim: Sequence[str] = ()) -> Table:
    """A path or a table in memory, through the query if there is one.

    A text file's `verbatim` columns are never read as numbers.
    """
    if query:
        from replay.log.sources.sql import run_query  # DuckDB is slow to import

        if LOG_FOLDER in query:
            query = query.replace(LOG_FOLDER, folder_of(source).replace("'", "''"))
        return run_query(query, None if source is None else _for_query(source, verbatim))
    if source is None:
        raise InputError("No log is named. Give its path, or a query.")
    if not isinstance(source, str | Path):
        return MemoryTable(source)
    name = without_credentials(str(source))
    files = find_files(name)
    with reading(name):
        formats = {file.format or "csv": file for file in files}
    if len(formats) > 1:
        first, second, *_ = (file.name for file in formats.values())
        raise InputError(
            f"{name} mixes formats, as in {first} and {second}. Pick one with a glob: *.parquet"
        )
    if "parquet" in formats:
        return ParquetTable(name, files)
    if "json" in formats:
        return Staged(name, _json_lines(files))
    return DelimitedTable(name, files, verbatim)


def _for_query(source: Any, ids: Sequence[str]) -> Table:
    """A query needs typed columns, but ids such as 1.1 and 1.10 would be one number."""
    table = open_table(source)
    wanted = set(map(plain_name, ids))
    present = [name for name in table.columns if plain_name(name) in wanted]
    if not present or not isinstance(table, DelimitedTable):
        return table
    schema = next(table.frames(present), pl.DataFrame()).schema
    return open_table(source, verbatim=[name for name in schema if schema[name].is_float()])


def _json_lines(files: list[File]) -> Iterator[pl.DataFrame]:
    partitions = partition_columns(files)
    for index, file in enumerate(files):
        with reading(file.name, "It must hold one JSON object a line."), file.stream() as stream:
            buffered = io.BufferedReader(stream)
            while lines := buffered.readlines(2**24):
                if block := b"".join(lines).removeprefix(b"\xef\xbb\xbf").strip():
                    piece = pl.read_ndjson(block, infer_schema_length=None)
                    yield with_partition(piece, partitions, index)
