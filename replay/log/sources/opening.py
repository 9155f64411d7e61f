"""Picks the reader for a source."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from replay.errors import InputError
from replay.log.settings import LOG_FOLDER, LogSettings, without_credentials
from replay.log.sources.columnar import ColumnarTable
from replay.log.sources.delimited import DelimitedTable
from replay.log.sources.displays import DisplayTable
from replay.log.sources.files import USUAL, Dialect, find_files, folder_of
from replay.log.sources.memory import MemoryTable
from replay.log.sources.records import RecordTable, first_sheet, json_lines
from replay.log.sources.repeated import RepeatedTable
from replay.log.sources.table import Table, plain_name, reading


def open_log(source: Any, settings: LogSettings) -> Table:
    """The table in memory, or else what the settings name."""
    dialect = Dialect(settings.header, settings.encoding)
    named = settings.path if source is None else source
    return open_table(named, settings.query, settings.id_columns, dialect)


def decisions(table: Table, settings: LogSettings) -> Table:
    """With a row per decision."""
    if settings.display:
        return DisplayTable(table, settings)
    return RepeatedTable(table, settings.count) if settings.count else table


def open_table(
    source: Any, query: str | None = None, verbatim: Sequence[str] = (), dialect: Dialect = USUAL
) -> Table:
    """A path or a table in memory, through the query if there is one.

    A text file's `verbatim` columns are never read as numbers.
    """
    if query:
        from replay.log.sources.sql import run_query  # DuckDB is slow to import

        if LOG_FOLDER in query:
            query = query.replace(LOG_FOLDER, folder_of(source).replace("'", "''"))
        return run_query(query, None if source is None else _for_query(source, verbatim, dialect))
    if source is None:
        raise InputError("No log is named. Give its path, or a query.")
    if not isinstance(source, str | Path):
        return MemoryTable(source)
    name = without_credentials(str(source))
    files = [replace(file, dialect=dialect) for file in find_files(name)]
    with reading(name):
        formats = {file.format or "csv": file for file in files}
    if len(formats) > 1:
        first, second, *_ = (file.name for file in formats.values())
        raise InputError(
            f"{name} mixes formats, as in {first} and {second}. Pick one with a glob: *.parquet"
        )
    if formats.keys() & {"parquet", "arrow"}:
        return ColumnarTable(name, files)
    if formats.keys() & {"json", "excel"}:
        return RecordTable(name, files, verbatim, json_lines if "json" in formats else first_sheet)
    return DelimitedTable(name, files, verbatim)


def _for_query(source: Any, ids: Sequence[str], dialect: Dialect) -> Table:
    """A query needs typed columns, but ids such as 1.1 and 1.10 would be one number."""
    table = open_table(source, dialect=dialect)
    wanted = set(map(plain_name, ids))
    present = [name for name in table.columns if plain_name(name) in wanted]
    if not present or not table.untyped:
        return table
    schema = next(table.frames(present), pl.DataFrame()).schema
    decimals = [name for name in schema if schema[name].is_float()]
    return open_table(source, None, decimals, dialect) if decimals else table
