"""Arrow's columns as polars holds them."""

from collections.abc import Iterable

import polars as pl
import pyarrow as pa

SHARED_NAME = "shares its name with another. Rename one"


def frame_of(rows: pa.Table | pa.RecordBatch) -> pl.DataFrame:
    fields = [field.with_type(_held_as(field.type)) for field in rows.schema]
    return pl.DataFrame(rows if fields == list(rows.schema) else rows.cast(pa.schema(fields)))


def _held_as(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_decimal256(kind):  # as BigQuery writes
        return pa.float64()
    if pa.types.is_timestamp(kind) and kind.tz and "/" not in kind.tz:  # +05:30, Z
        return pa.timestamp(kind.unit, "UTC")
    return kind


def sort_out(fields: Iterable[pa.Field]) -> tuple[pl.Schema, dict[str, str]]:
    """The columns that can be read, and what is wrong with each of the others."""
    schema, faults = pl.Schema(), {}
    for field in fields:
        if field.name in schema or field.name in faults:
            schema.pop(field.name, None)
            faults[field.name] = SHARED_NAME
            continue
        try:
            empty = pa.table([pa.nulls(0, field.type)], ["column"])
            schema[field.name] = frame_of(empty).dtypes[0]
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, pa.ArrowException):
            faults[field.name] = f"has the type {field.type}. Cast it to numbers, text or dates"
    return schema, faults
