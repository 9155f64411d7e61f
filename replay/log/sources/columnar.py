"""Parquet and Arrow files, which may differ in column order and in the width of their types."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from replay.errors import InputError
from replay.log import limits
from replay.log.sources.arrow import frame_of, sort_out
from replay.log.sources.files import File, partition_columns, with_partition
from replay.log.sources.table import Table, common_schema, reading


class ColumnarTable(Table):
    def __init__(self, name: str, files: list[File]) -> None:
        self.name, self._files, self._partitions = name, files, partition_columns(files)
        self._kept: dict[tuple[str, ...], list[pl.DataFrame]] = {}
        self._schemas, self.faults = [], {}
        for file in files:
            with _opened(file) as (fields, _):
                schema, faults = sort_out(fields)
            self._schemas.append(schema)
            self.faults |= faults
        names = [name for schema in self._schemas for name in schema] + self._partitions.columns
        self.columns = list(dict.fromkeys([*names, *self.faults]))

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
            with _opened(file) as (_, batches):
                file.require_unchanged()
                for batch in batches(stored):
                    piece = with_partition(frame_of(batch), self._partitions, index)[columns]
                    yield piece if piece.schema == common else piece.cast(common)


@contextmanager
def _opened(
    file: File,
) -> Iterator[tuple[pa.Schema, Callable[[list[str]], Iterable[pa.RecordBatch]]]]:
    """The file's columns, and a way to read some of them."""
    with (
        reading(file.name, f"Check that it is a whole {str(file.format).title()} file."),
        file.system.open_input_file(file.info.path) as stream,
    ):
        if file.format == "parquet":
            # In nanoseconds, Spark's far-off dates would wrap round.
            parquet = pq.ParquetFile(
                stream, coerce_int96_timestamp_unit="us", buffer_size=2**20, pre_buffer=False
            )
            yield (
                parquet.schema_arrow,
                lambda names: parquet.iter_batches(limits.BATCH_ROWS, columns=names),
            )
        elif file.name.lower().endswith(".arrows"):
            flow = pa.ipc.open_stream(stream)
            yield flow.schema, lambda names: (batch.select(names) for batch in flow)
        else:
            ipc = pa.ipc.open_file(stream)
            places = range(ipc.num_record_batches)
            yield ipc.schema, lambda names: (ipc.get_batch(i).select(names) for i in places)
