"""What every source of rows offers."""

import io
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
import pyarrow as pa

from replay.errors import InputError, listing, unknown
from replay.log import limits
from replay.runtime.scratch import WriteError, temporary_folder, writing_in


class Table(ABC):
    name: str  # safe to show
    columns: list[str]
    untyped = False  # whether the source is text, whose types had to be inferred
    arms: Sequence[str] = ()  # an untyped column that holds only these stays text
    faults: Mapping[str, str] = {}  # of columns that cannot be read, which matters only if used

    @property
    def readable(self) -> list[str]:
        once = (name for name, count in Counter(self.columns).items() if count == 1)
        return [name for name in once if name and not (name in self.faults or _is_pattern(name))]

    @abstractmethod
    def pieces(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        """Every row of these exactly named columns, in the same order each time."""

    def frames(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Every row, a batch at a time, with the columns named as the caller spelt them."""
        actual = {name: find_column(name, self.columns, self.name) for name in names}
        for name in self.faults.keys() & actual.values():
            raise InputError(f"{self.name}: column '{name}' {self.faults[name]}.")
        pieces = self.pieces(list(dict.fromkeys(actual.values())))
        return (
            pl.DataFrame([frame.get_column(found).alias(name) for name, found in actual.items()])
            for frame in in_batches(pieces)
        )


def plain_name(name: str) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def find_column(name: str, columns: Sequence[str], source: str) -> str:
    """The column of this name, or else the one that differs only in letter case and spaces."""
    found = [each for each in columns if each == name]
    found = found or [each for each in columns if plain_name(each) == plain_name(name)]
    if not found:
        raise InputError(f"{source}: {unknown('column', name, columns)}")
    if len(found) > 1:
        raise InputError(f"{source} has several columns named {listing(found)}. Rename one.")
    if _is_pattern(name) or _is_pattern(found[0]):
        raise InputError(f"{source}: polars takes the column '{name}' for a pattern. Rename it.")
    return found[0]


def _is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def in_batches(pieces: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same rows in frames of BATCH_ROWS, so that no result depends on how files are cut."""
    waiting: list[pl.DataFrame] = []
    room = limits.BATCH_ROWS
    for piece in pieces:
        while piece.height >= room:
            yield pl.concat([*waiting, piece.head(room)], rechunk=True)
            piece, waiting, room = piece.slice(room), [], limits.BATCH_ROWS
        if piece.height:
            waiting.append(piece)
            room -= piece.height
    if waiting:
        yield pl.concat(waiting, rechunk=True)


def common_schema(schemas: Iterable[pl.Schema]) -> pl.Schema:
    """Every column, in the narrowest type that holds all its versions."""
    distinct = {repr(schema): schema for schema in schemas}
    empty = [pl.DataFrame(schema=schema) for schema in distinct.values()]
    return pl.concat(empty, how="diagonal_relaxed").schema if empty else pl.Schema()


@contextmanager
def reading(name: str, advice: str = "", *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a source into one that names it."""
    try:
        yield
    except WriteError:
        raise
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError, UnicodeError, *errors) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot read {name}: {reason}. {advice}".strip()) from None


class Staged(Table):
    """Rows that are costly to make again: in memory at first, then in a temporary folder."""

    def __init__(self, name: str, pieces: Iterable[pl.DataFrame]) -> None:
        self.name = name
        self._parts: list[tuple[pl.Schema, pl.DataFrame | Path]] = []
        self._folder: TemporaryDirectory[str] | None = None
        size = 0.0
        for piece in pieces:
            size += piece.estimated_size()
            if size <= limits.HELD_BYTES / 2:
                self._parts.append((piece.schema, piece))
                continue
            self._folder = self._folder or temporary_folder()
            path = Path(self._folder.name, f"{len(self._parts)}.parquet")
            write_temporary(piece, path)
            self._parts.append((piece.schema, path))
        self.columns = list(dict.fromkeys(name for schema, _ in self._parts for name in schema))

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine cannot see the temporary folder."""
        packed = [
            part.read_bytes() if isinstance(part, Path) else _packed(part)
            for _, part in self._parts
        ]
        return _unpacked, (self.name, packed), {"columns": self.columns, "faults": self.faults}

    def pieces(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        with reading(self.name, "A column's type differs too much between its rows."):
            schemas = ({n: kinds[n] for n in columns if n in kinds} for kinds, _ in self._parts)
            wanted = pl.DataFrame(schema=common_schema(map(pl.Schema, schemas)))
        for schema, part in self._parts:
            present = [name for name in columns if name in schema] or schema.names()[:1]
            piece = pl.read_parquet(part, columns=present) if isinstance(part, Path) else part
            with reading(self.name):
                yield pl.concat([wanted, piece[present]], how="diagonal_relaxed")[columns]


def write_temporary(frame: pl.DataFrame, path: Path) -> None:
    with writing_in(None, pl.exceptions.ComputeError):
        frame.write_parquet(path, compression="lz4", statistics=False)


def _packed(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(content := io.BytesIO())
    return content.getvalue()


def _unpacked(name: str, packed: list[bytes]) -> Staged:
    return Staged(name, map(pl.read_parquet, packed))
