"""Temporary folders, which are known to whatever has to stop the process at once."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

_MADE: list[str] = []


def temporary_folder(
    prefix: str = "replay-", within: Path | None = None
) -> TemporaryDirectory[str]:
    with writing_in(within):
        folder = TemporaryDirectory(prefix=prefix, dir=within)
    _MADE.append(folder.name)
    return folder


def remove_temporary_folders() -> None:
    for name in _MADE:
        shutil.rmtree(name, ignore_errors=True)


@contextmanager
def writing_in(folder: Path | None = None, *errors: type[Exception]) -> Iterator[None]:
    """A full disk's error names no file, so this names the folder: by default, the temporary one.

    `errors` are those in which a library wraps the system's.
    """
    caught: tuple[type[Exception], ...] = (OSError, *errors)
    try:
        yield
    except caught as error:
        if isinstance(error, WriteError) or getattr(error, "filename", None):
            raise
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        other = "choose another folder" if folder else "set TMPDIR to another folder"
        raise WriteError(
            f"Cannot write in '{folder or gettempdir()}': {reason}. Make room, or {other}."
        ) from None


class WriteError(OSError):
    pass
