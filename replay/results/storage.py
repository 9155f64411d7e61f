"""A result's files: result.json, result-<table>.parquet, report.html and policy.npz.

Each file says inside that it is ours. A file that does not is never replaced or removed.
"""

import hashlib
import io
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json

from replay.errors import InputError
from replay.policies.trained.policy import TrainedPolicy
from replay.policies.trained.stored import POLICY_FILE
from replay.results.record import FORMAT, Record
from replay.runtime import folder as folders
from replay.runtime.folder import GENERATOR

RECORD = "result.json"
REPORT = "report.html"
POLICY = "policy.npz"
TABLES = (
    "scores",
    "curves",
    "outcomes",
    "arms",
    "differences",
    "rates",
    "segments",
    "sensitivity",
    "costs",
    "coefficients",
    "calibration",
    "fidelity",
    "search",
)
_SIGNATURE = re.compile(rf'"generator"(: ?| content=)"{GENERATOR}"'.encode())

Location = str | os.PathLike[str]


class _Contents(BaseModel):
    tables: dict[Annotated[str, Field(pattern=r"^\w+$")], str]  # each file's SHA-256
    policy: str | None = None  # likewise


def table_file(name: str) -> str:
    return f"result-{name}.parquet"


def check_writable(folder: Location) -> None:
    """Raise InputError now if a result could not be saved there later. Creates nothing."""
    path = Path(folder).expanduser()
    with _explained(path):
        nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
        if not nearest.is_dir():
            raise InputError(f"'{nearest}' is not a folder. Choose another place for the result.")
        _refuse_foreign(path, [RECORD, REPORT, POLICY, *map(table_file, TABLES)])
        tempfile.TemporaryFile(dir=nearest).close()


def refuse_replacing(folder: Location, sources: Sequence[Path]) -> None:
    """A save removes the earlier result's policy, which may be the one in service."""
    file = Path(folder).expanduser() / POLICY
    if file.resolve() in sources:
        raise InputError(
            f"The study reads a policy from '{file}', which its result would replace. Choose "
            "another folder."
        )


def save(
    folder: Location,
    record: Record,
    tables: Mapping[str, pl.DataFrame],
    page: str,
    policy: TrainedPolicy | None = None,
) -> Path:
    """Replace any earlier result in the folder, and return the report's path."""
    path = Path(folder).expanduser()
    files = {table_file(name): _parquet(table_file(name), table) for name, table in tables.items()}
    stored = {"format": FORMAT, "generator": GENERATOR} | record.model_dump()
    stored["recommended"] = record.verdict.recommended
    stored["scores"] = tables["scores"].to_dicts()
    stored["tables"] = {name: _digest(files[table_file(name)]) for name in tables}
    with suppress(InputError):  # the result's findings say why it has no file
        if policy:
            files[POLICY] = policy.to_bytes()
            stored["policy"] = _digest(files[POLICY])
    files[RECORD] = to_json(stored, indent=2, inf_nan_mode="strings", fallback=plain) + b"\n"
    files[REPORT] = page.encode()

    check_writable(path)
    with _explained(path):
        path.mkdir(parents=True, exist_ok=True)
        with folders.opened(path):
            _refuse_foreign(path, files)
            earlier = path / RECORD, path / REPORT, *path.glob(table_file("*"))
            earlier += (path / POLICY,) * (POLICY in files or _holds_its_policy(path))
            folders.replace(path, [file.name for file in earlier if _is_ours(file)], files)
    return path / REPORT


def _holds_its_policy(folder: Path) -> bool:
    """One that the user saved there is theirs, and stays."""
    with suppress(InputError, FileNotFoundError):
        return _read_record(folder / RECORD)[1].policy == _digest((folder / POLICY).read_bytes())
    return False


def save_page(file: Location, page: str) -> Path:
    """Write one HTML page, replacing only a page of our own."""
    return _save_file(Path(file).expanduser(), page.encode())


def save_table(file: Location, table: pl.DataFrame) -> Path:
    """Write one Parquet file, replacing only a table of our own."""
    path = Path(file).expanduser()
    return _save_file(path, _parquet(path.name, table))


def _save_file(path: Path, content: bytes) -> Path:
    with _explained(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        with folders.opened(path.parent):
            _refuse_foreign(path.parent, [path.name])
            folders.replace(path.parent, [path.name], {path.name: content})
    return path


def folder_of(place: Location) -> Path:
    """The folder of a result, given it or its result.json or report.html."""
    path = Path(place).expanduser()
    return path.parent if path.name in (RECORD, REPORT) and path.is_file() else path


def load(place: Location) -> tuple[Record, dict[str, pl.DataFrame], TrainedPolicy | None]:
    path = folder_of(place)
    missing = InputError(
        f"There is no saved result in '{path}'. Name the folder that holds {RECORD}, "
        "which `replay run --out` writes."
    )
    if not path.is_dir():
        raise missing
    with folders.opened(path):
        if not (path / RECORD).is_file():
            raise missing
        record, contents = _read_record(path / RECORD)
        tables = {
            name: _read_table(path / table_file(name), digest)
            for name, digest in contents.tables.items()
        }
        # The policy may have been moved away to be served, or have gone on learning.
        return (
            record,
            tables,
            TrainedPolicy.load(path / POLICY) if _holds_its_policy(path) else None,
        )


def plain(value: Any) -> Any:
    """A setting that JSON has no type for, such as an array, in a form that it has."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _read_record(file: Path) -> tuple[Record, _Contents]:
    try:
        stored = json.loads(file.read_bytes())
    except ValueError as error:
        raise _damaged(file, f"is not valid JSON ({error})") from None
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise _damaged(file, "has no format number")
    if stored["format"] > FORMAT:
        raise InputError(
            f"'{file}' has format {stored['format']}, and this version of mnl-replay reads up to "
            f"format {FORMAT}. Upgrade mnl-replay to open it."
        )
    try:
        record, contents = Record.model_validate(stored), _Contents.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise _damaged(file, f"is damaged at '{field}' ({first['msg']})") from None
    if "scores" not in contents.tables:
        raise _damaged(file, "lists no table of scores")
    return record, contents


def _read_table(file: Path, digest: str) -> pl.DataFrame:
    if not file.is_file():
        raise _damaged(file, "is missing")
    content = file.read_bytes()
    if _digest(content) != digest:
        raise _damaged(file, f"is damaged, or is not the table that {RECORD} was saved with")
    return pl.read_parquet(content)


def _damaged(file: Path, fault: str) -> InputError:
    return InputError(f"'{file}' {fault}. Restore the whole folder, or run the study again.")


def _parquet(file_name: str, table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    table.write_parquet(buffer, metadata={GENERATOR: file_name, "format": str(FORMAT)})
    return buffer.getvalue()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.name == POLICY:
        return POLICY_FILE.index(path) is not None
    with path.open("rb") as file:
        if path.suffix != ".parquet":
            return _SIGNATURE.search(file.read(200)) is not None
        try:
            # A table that the user copied to another name is theirs.
            return pl.read_parquet_metadata(file).get(GENERATOR) == path.name
        except pl.exceptions.PolarsError:
            return False


def _refuse_foreign(folder: Path, names: Iterable[str]) -> None:
    for name in names:
        if os.path.lexists(path := folder / name) and not _is_ours(path):
            raise InputError(
                f"'{path}' was not written by mnl-replay, or is damaged, so it is left as it is. "
                "Move it, or choose another folder."
            )


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to '{folder}': {error.strerror or error}. Mend that, or choose another "
            "folder."
        ) from error
