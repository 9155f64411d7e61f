"""Parquet files, which may differ in column order and in the width of their types."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from replay.errors import InputError
from replay.log import limits
from replay.log.sources.files import File, partition_columns, with_partition
from replay.log.sources.table import Table, common_schema, reading


class ParquetTable(Table):
    def __init__(self, name: str, files: list[File]) -> None:
        self.name, self._files, self._partitions = name, files, partition_columns(files)
        self._kept: dict[tuple[str, ...], list[pl.DataFrame]] = {}
        self._schemas = []
        for file in files:
            with _opened(file) as parquet:
                self._schemas.append(_frame(parquet.schema_arrow.empty_table()).schema)
        names = [name for schema in self._schemas for name in schema] + self._partitions.columns
        self.columns = list(dict.fromkeys(names))

    def pieces(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        """A log is read twice running, so a small one is kept from the first pass to the second."""
        kept = self._kept.pop(tuple(columns), None)
        if kept:
            yield from kept
            return
        kept, size = [], 0.0
        for piece in self._read(columns):
            size += piece.estimated_size()
            kept = [*kept, piece] if size <= limits.HELD_BYTES / 2 else []
            yield piece
        self._kept = {tuple(columns): kept}

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        schemas = [
            pl.Schema({name: kinds[name] for name in columns if name in kinds})
            for kinds in ({**self._partitions.schema, **schema} for schema in self._schemas)
        ]
        for file, schema in zip(self._files, schemas, strict=True):
            for name in (name for name in columns if name not in schema):
                raise InputError(
                    f"{file.name} lacks the column '{name}', which other files of the log have. "
                    "Narrow the path to the files that belong together."
                )
        with reading(self.name, "A column's type differs too much between the files."):
            common = common_schema(schemas)
        for index, (file, schema) in enumerate(zip(self._files, self._schemas, strict=True)):
            stored = [name for name in columns if name in schema] or schema.names()[:1]
            with _opened(file) as parquet:
                file.require_unchanged()
                for batch in parquet.iter_batches(limits.BATCH_ROWS, columns=stored):
                    piece = with_partition(_frame(batch), self._partitions, index)[columns]
                    yield piece if piece.schema == common else piece.cast(common)


def _frame(rows: pa.Table | pa.RecordBatch) -> pl.DataFrame:
    """polars has no 256-bit decimals, which BigQuery writes."""
    fields = [
        f.with_type(pa.float64()) if pa.types.is_decimal256(f.type) else f for f in rows.schema
    ]
    return pl.DataFrame(rows if fields == list(rows.schema) else rows.cast(pa.schema(fields)))


@contextmanager
def _opened(file: File) -> Iterator[pq.ParquetFile]:
    with (
        reading(file.name, "Check that it is a whole Parquet file."),
        file.system.open_input_file(file.info.path) as stream,
    ):
        # In nanoseconds, Spark's far-off dates would wrap round.
        yield pq.ParquetFile(
            stream, coerce_int96_timestamp_unit="us", buffer_size=2**20, pre_buffer=False
        )
