"""A stored object's file: a zip of one JSON index, and the .npy arrays that it names."""

import io
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from replay.errors import InputError
from replay.runtime import folder as folders
from replay.runtime.folder import GENERATOR

_DAMAGE = Exception  # zipfile, zlib and NumPy raise many kinds for one changed byte
ARRAY, ARRAYS, PLAIN = "array", "arrays by name", "plain"


@dataclass(frozen=True)
class Schema:
    """The stored keys of a record. Each is an ARRAY, PLAIN JSON, a Schema or a pydantic model."""

    build: Callable[..., Any]
    keys: Mapping[str, Any]
    renamed: Mapping[str, str] = field(default_factory=dict)  # a stored key's attribute today
    optional: tuple[str, ...] = ()  # keys that are left out when empty, as in older files


class OneOf(dict[str, Schema]):
    """A record of any of these kinds, which is stored under that kind's name."""


@dataclass(frozen=True)
class Archive:
    noun: str
    format: int
    command: str  # that writes such a file

    def check_replaceable(self, place: str | PathLike[str]) -> Path:
        path = Path(place).expanduser()
        if path.exists() and self.index(path) is None:
            raise InputError(
                f"'{path}' is not a saved {self.noun}, so it is left as it is. Choose another "
                "file name."
            )
        return path

    def packed(self, value: Any, schema: Schema, extras: Mapping[str, bytes]) -> bytes:
        with ZipFile(content := io.BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as archive:
            index = {"format": self.format, "generator": GENERATOR}
            index |= _packed(value, schema, "", archive)
            archive.writestr(f"{self.noun}.json", json.dumps(index))
            for name, member in extras.items():
                archive.writestr(name, member)
        return content.getvalue()

    def write(self, place: str | PathLike[str], content: bytes) -> None:
        path = self.check_replaceable(place)
        path.parent.mkdir(parents=True, exist_ok=True)
        with folders.opened(path.parent):
            folders.replace(path.parent, [path.name], {path.name: content})

    def read(
        self, place: str | PathLike[str], schema: Schema, try_out: Callable[[Any], object] = id
    ) -> Any:
        """`try_out` uses what was read, and raises if its parts do not fit together."""
        path = Path(place).expanduser()
        if (index := self.index(path)) is None:
            damaged = f"is not a saved {self.noun}, or is damaged"
            fault = damaged if path.exists() else "does not exist"
            raise InputError(f"'{path}' {fault}. Name a file that `{self.command}` wrote.")
        if index.get("format") != self.format:
            raise InputError(
                f"'{path}' has format {index.get('format')}, and this version of mnl-replay reads "
                f"format {self.format}. Upgrade mnl-replay, or run `{self.command}` again."
            )
        try:
            with ZipFile(path) as archive:
                value = _unpacked(index, schema, archive)
            try_out(value)
            return value
        except _DAMAGE:
            again = f"Restore it, or run `{self.command}` again."
            raise InputError(f"'{path}' is damaged. {again}") from None

    def index(self, path: Path) -> dict[str, Any] | None:
        try:
            with ZipFile(path) as archive:
                index = json.loads(archive.read(f"{self.noun}.json"))
        except PermissionError:
            raise
        except _DAMAGE:
            return None
        return index if isinstance(index, dict) and index.get("generator") == GENERATOR else None


def _packed(value: Any, kind: Any, prefix: str, archive: ZipFile) -> Any:
    if kind == PLAIN or value is None:
        return value.item() if isinstance(value, np.generic) else value
    if kind == ARRAY:
        with archive.open(f"{prefix}npy", "w") as member:
            np.save(member, value, allow_pickle=False)
        return f"{prefix}npy"
    if kind == ARRAYS:
        return {
            key: _packed(each, ARRAY, f"{prefix}{key}.", archive) for key, each in value.items()
        }
    if isinstance(kind, OneOf):
        name = next(name for name, each in kind.items() if each.build is type(value))
        return {name: _packed(value, kind[name], prefix, archive)}
    if not isinstance(kind, Schema):
        return value.model_dump(mode="json")
    return {
        key: _packed(getattr(value, kind.renamed.get(key, key)), part, f"{prefix}{key}.", archive)
        for key, part in kind.keys.items()
        if key not in kind.optional or getattr(value, key)
    }


def _unpacked(stored: Any, kind: Any, archive: ZipFile) -> Any:
    if kind == PLAIN or stored is None:
        return tuple(stored) if isinstance(stored, list) else stored
    if kind == ARRAY:
        return np.load(io.BytesIO(archive.read(stored)), allow_pickle=False)
    if kind == ARRAYS:
        return {key: _unpacked(each, ARRAY, archive) for key, each in stored.items()}
    if isinstance(kind, OneOf):
        ((name, record),) = stored.items()
        return _unpacked(record, kind[name], archive)
    if not isinstance(kind, Schema):
        return kind.model_validate(stored)
    keys = (key for key in kind.keys if key in stored or key not in kind.optional)
    parts = {key: _unpacked(stored[key], kind.keys[key], archive) for key in keys}
    return kind.build(**{kind.renamed.get(key, key): part for key, part in parts.items()})
