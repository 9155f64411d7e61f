"""JSON Lines and workbooks, in which each value has a type of its own."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from replay.errors import InputError
from replay.log.sources.files import SAVED_AS, File, partition_columns, with_partition
from replay.log.sources.table import Staged, reading
from replay.log.sources.text import TextTable, stripped

_ADVICE = "It must hold one JSON object a line."


class RecordTable(TextTable):
    """A column with any text in it is typed as a CSV's is, so "34" and 34 are one number."""

    def __init__(
        self,
        name: str,
        files: list[File],
        verbatim: Sequence[str],
        read: Callable[[File], Iterator[pl.DataFrame]],
    ) -> None:
        super().__init__(name, verbatim)
        partitions = partition_columns(files)
        pieces = ((i, piece) for i, file in enumerate(files) for piece in read(file))
        self._records = Staged(name, (with_partition(piece, partitions, i) for i, piece in pieces))
        self.columns = self._records.columns
        if not self.columns:
            raise InputError(f"{name} has no rows. A log needs one per decision.")

    def cells(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        for piece in self._records.pieces(columns):
            yield piece.with_columns(stripped(pl.col(pl.String)))


def first_sheet(file: File) -> Iterator[pl.DataFrame]:
    from fastexcel import FastExcelError

    with reading(file.name, "Check that it is a whole workbook.", FastExcelError):
        with file.stream() as stream:
            content = stream.read()
        yield pl.read_excel(content, has_header=file.dialect.header, infer_schema_length=None)


def json_lines(file: File) -> Iterator[pl.DataFrame]:
    start = 1
    with reading(file.name, SAVED_AS), file.text() as stream:
        text = io.TextIOWrapper(io.BufferedReader(stream), "utf-8-sig")
        while lines := text.readlines(2**24):
            if block := "".join(lines).strip():
                try:
                    piece = pl.read_ndjson(block.encode(), infer_schema_length=None)
                except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
                    # polars takes no NaN and no field of mixed types, and names no line.
                    piece = _line_by_line(file, lines, start)
                yield piece
            start += len(lines)


def _line_by_line(file: File, lines: list[str], start: int) -> pl.DataFrame:
    records = []
    for number, line in enumerate(lines, start):
        if line.strip():
            try:
                records.append(json.loads(line, parse_constant=lambda _: None))
                fault = "" if isinstance(records[-1], dict) else "Not an object"
            except (ValueError, RecursionError) as error:
                fault = getattr(error, "msg", "Too long or too deeply nested")
            if fault:
                raise InputError(f"Cannot read {file.name}, line {number:,}: {fault}. {_ADVICE}")
    names = dict.fromkeys(name for record in records for name in record)
    return pl.DataFrame({name: _column([each.get(name) for each in records]) for name in names})


def _column(values: list[Any]) -> pl.Series:
    texts = [each if isinstance(each, str | None) else json.dumps(each) for each in values]
    column = pl.Series(texts, dtype=pl.String)
    if not any(isinstance(each, str) for each in values):
        with suppress(pl.exceptions.PolarsError):
            return column.str.json_decode(infer_schema_length=None)
    return column
