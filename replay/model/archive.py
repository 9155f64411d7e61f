"""A model's file: a zip of model.json, the .npy arrays that it names, and coefficients.parquet."""

import io
import json
import zlib
from dataclasses import is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
import polars as pl
from pydantic import BaseModel

from replay import folder as folders
from replay.errors import InputError
from replay.folder import GENERATOR

FORMAT = 1
INDEX, COEFFICIENTS = "model.json", "coefficients.parquet"

Model = TypeVar("Model")


def check_replaceable(place: str | PathLike[str]) -> Path:
    path = Path(place).expanduser()
    if path.exists() and _index(path) is None:
        raise InputError(
            f"'{path}' is not a saved model, so it is left as it is. Choose another file name."
        )
    return path


def write_archive(
    place: str | PathLike[str], parts: dict[str, Any], coefficients: pl.DataFrame
) -> None:
    path, content = check_replaceable(place), io.BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        index = {name: _packed(part, name, archive) for name, part in parts.items()}
        archive.writestr(INDEX, json.dumps({"format": FORMAT, "generator": GENERATOR} | index))
        with archive.open(COEFFICIENTS, "w") as member:
            coefficients.write_parquet(member)
    path.parent.mkdir(parents=True, exist_ok=True)
    with folders.opened(path.parent):
        folders.replace(path.parent, [path.name], {path.name: content.getvalue()})


def read_archive(place: str | PathLike[str], kind: type[Model]) -> Model:
    path = Path(place).expanduser()
    if (index := _index(path)) is None:
        fault = "is not a saved model, or is damaged" if path.exists() else "does not exist"
        raise InputError(f"'{path}' {fault}. Name a file that `replay fit --out` wrote.")
    if index.get("format") != FORMAT:
        raise InputError(
            f"'{path}' has format {index.get('format')}, and this version of mnl-replay reads "
            f"format {FORMAT}. Upgrade mnl-replay, or fit the model again."
        )
    try:
        with ZipFile(path) as archive:
            return _unpacked(index, kind, archive)
    except (BadZipFile, KeyError, TypeError, ValueError, zlib.error):
        raise InputError(f"'{path}' is damaged. Restore it, or fit the model again.") from None


def _index(path: Path) -> dict[str, Any] | None:
    try:
        with ZipFile(path) as archive:
            index = json.loads(archive.read(INDEX))
    except (BadZipFile, FileNotFoundError, IsADirectoryError, KeyError, ValueError, zlib.error):
        return None
    return index if isinstance(index, dict) and index.get("generator") == GENERATOR else None


def _is_record(kind: Any) -> bool:
    return is_dataclass(kind) or hasattr(kind, "_fields")


def _packed(value: Any, name: str, archive: ZipFile) -> Any:
    if isinstance(value, np.ndarray):
        with archive.open(f"{name}.npy", "w") as member:
            np.save(member, value, allow_pickle=False)
        return f"{name}.npy"
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if _is_record(type(value)):
        keys = get_type_hints(type(value))
        return {key: _packed(getattr(value, key), f"{name}.{key}", archive) for key in keys}
    return value.item() if isinstance(value, np.generic) else value


def _unpacked(stored: Any, kind: Any, archive: ZipFile) -> Any:
    """No stored value is free text at its own level, so a string names an array."""
    if isinstance(stored, str):
        return np.load(io.BytesIO(archive.read(stored)), allow_pickle=False)
    if not isinstance(stored, dict):
        return tuple(stored) if isinstance(stored, list) else stored
    kind = (*get_args(kind), kind)[0]  # without its `| None`
    if not _is_record(kind):
        return kind.model_validate(stored)
    hints = get_type_hints(kind)
    return kind(**{key: _unpacked(stored[key], hints[key], archive) for key in hints})
