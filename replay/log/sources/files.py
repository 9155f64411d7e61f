"""Finds the files that a path names, on disk or on S3."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
from fsspec.implementations.arrow import ArrowFSWrapper
from pyarrow import fs

from replay.errors import InputError
from replay.log.sources.table import reading
from replay.log.values import in_canonical_order, whole_if_plain

_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd", ".bz2": "bz2"}
_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".csv": "csv", ".tsv": "csv"}
_FORMATS |= dict.fromkeys((".json", ".jsonl", ".ndjson"), "json")
_FORMATS |= dict.fromkeys((".feather", ".arrow", ".ipc", ".arrows"), "arrow") | {".xlsx": "excel"}
_HIDDEN = re.compile(r"(^|/)[._]")
SAVED_AS = 'If it is not in UTF-8, set `encoding`, such as "cp1252" or "utf-16".'


class Dialect(NamedTuple):
    """What a text file does not say about itself."""

    header: bool = True
    encoding: str = "utf-8"


USUAL = Dialect()


@dataclass(frozen=True)
class File:
    system: fs.FileSystem
    info: fs.FileInfo
    partition: dict[str, str | None]  # from folders named key=value
    dialect: Dialect = USUAL

    @property
    def name(self) -> str:
        return ("s3://" if self.system.type_name == "s3" else "") + self.info.path

    @property
    def format(self) -> str | None:
        path = PurePosixPath(self.info.path.lower())
        suffix = (path.with_suffix("") if path.suffix in _COMPRESSIONS else path).suffix
        if suffix in _FORMATS:
            return _FORMATS[suffix]
        with self.stream() as stream:
            return "parquet" if stream.read(4) == b"PAR1" else None

    def stream(self) -> pa.NativeFile:
        """The file's bytes, decompressed."""
        compression = _COMPRESSIONS.get(PurePosixPath(self.info.path).suffix.lower())
        return self.system.open_input_stream(self.info.path, compression)

    def text(self) -> pa.NativeFile:
        """The same in UTF-8."""
        return pa.transcoding_input_stream(self.stream(), self.dialect.encoding, "utf-8")

    def require_unchanged(self) -> None:
        now = self.system.get_file_info(self.info.path)
        if (now.size, now.mtime_ns) != (self.info.size, self.info.mtime_ns):
            raise InputError(f"{self.name} has changed since it was read. Read the log again.")


def find_files(path: str, any_format: bool = False) -> list[File]:
    """A file, a glob's matches or a folder's data files, in the order of their names."""
    if path.startswith("s3://"):
        system = fs.S3FileSystem(endpoint_override=os.environ.get("AWS_ENDPOINT_URL"))
        place = path.removeprefix("s3://").strip("/")
    elif "://" in path:
        raise InputError(f"Cannot read {path}: only local and s3:// paths work. Download it first.")
    else:
        system = fs.LocalFileSystem()
        place = Path(path).expanduser().absolute().as_posix()
    on_s3 = "Check AWS_REGION, the credentials and AWS_ENDPOINT_URL." * path.startswith("s3://")
    with reading(path, on_s3):
        files = {
            file.info.path: file
            for match in _matches(system, PurePosixPath(place))
            for file in _files_at(system, match, any_format)
        }
    if not files:
        raise InputError(f"There is no log file at {path}. Check the path.")
    return [files[name] for name in in_canonical_order(files)]


def folder_of(path: object) -> str:
    """The folder that a log's file is in, that its glob starts from, or that it is."""
    if not isinstance(path, str):
        raise InputError("{log_folder} needs a log with a path. Write the folder out instead.")
    first = PurePosixPath(find_files(path)[0].info.path)
    if first.name == Path(path).name:
        return path.removesuffix(first.name).rstrip("/")
    return re.split(r"/[^/]*[*?]", path)[0]


def partition_columns(files: list[File]) -> pl.DataFrame:
    """A row per file. A key whose values are all plain integers is read as such."""
    keys = dict.fromkeys(key for file in files for key in file.partition)
    columns = [pl.Series(key, [f.partition.get(key) for f in files], pl.String) for key in keys]
    return pl.DataFrame([whole_if_plain(column) for column in columns])


def _matches(system: fs.FileSystem, path: PurePosixPath) -> list[fs.FileInfo]:
    """The path is no pattern as far as it exists, as a folder's name may hold brackets."""
    plain = (
        each for each in (path, *path.parents) if each.parts and not set(str(each)) & set("*?")
    )
    root = next(
        (each for each in plain if system.get_file_info(str(each)).type != fs.FileType.NotFound),
        path,
    )
    found = ["."]
    if root != path:
        pattern = str(path.relative_to(root))
        found = ArrowFSWrapper(fs.SubTreeFileSystem(str(root), system)).glob(pattern)
        found = [
            name for name in found if len(_HIDDEN.findall(name)) <= len(_HIDDEN.findall(pattern))
        ]
        for folder in {parent for name in found for parent in PurePosixPath(name).parents}:
            _entries(system, str(root / folder))  # refuses a Delta table
    return system.get_file_info([str(root / name) for name in found])


def _entries(system: fs.FileSystem, folder: str) -> list[fs.FileInfo]:
    entries = system.get_file_info(fs.FileSelector(folder, allow_not_found=True))
    if any(entry.base_name == "_delta_log" for entry in entries):
        raise InputError(
            f"{folder} is a Delta table, whose files include deleted rows. Export it to Parquet."
        )
    return [entry for entry in entries if not entry.base_name.startswith((".", "_"))]


def _files_at(system: fs.FileSystem, info: fs.FileInfo, any_format: bool) -> Iterator[File]:
    if not info.is_file:
        for entry in _entries(system, info.path):
            files = _files_at(system, entry, any_format)
            yield from (file for file in files if any_format or file.format)
        return
    folders = [part.partition("=") for part in PurePosixPath(info.path).parent.parts]
    partition = {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, equals, value in folders
        if equals
    }
    # A listing and a look-up round an object's time differently, and the look-up is used later.
    yield File(system, system.get_file_info(info.path), partition)


def with_partition(piece: pl.DataFrame, partitions: pl.DataFrame, file: int) -> pl.DataFrame:
    """Add the values in a file's folder names, where the file has no such column itself."""
    absent = (column for column in partitions if column.name not in piece.columns)
    return piece.hstack([column.new_from_index(file, piece.height) for column in absent])
