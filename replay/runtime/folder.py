"""Replaces a set of files in a folder, all of them or none.

The new files are written into STAGING. Renaming it to COMMITTED is the one step that decides: what
stops earlier leaves the old files, and what stops later is finished by the next `opened`.
"""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from replay.runtime.scratch import writing_in

if sys.platform != "win32":
    import fcntl

GENERATOR = "mnl-replay"  # the mark inside each file of ours; no other file is ever replaced
STAGING = ".replay-staging"
COMMITTED = ".replay-committed"
_OUTGOING = "outgoing"  # in COMMITTED: an empty file for each old file that is still to be removed


@contextmanager
def opened(folder: Path) -> Iterator[None]:
    """Keep other processes out of the folder, and finish any replacement that was cut short."""
    with _handle(folder) as handle:
        if sys.platform != "win32":
            with suppress(OSError):  # some network drives have no locks
                fcntl.flock(handle, fcntl.LOCK_EX)
        _finish(folder)
        yield


def replace(folder: Path, old: Iterable[str], new: Mapping[str, bytes]) -> None:
    """Swap the files named `old` for those in `new`. The folder must be `opened`."""
    staging = folder / STAGING
    shutil.rmtree(staging, ignore_errors=True)
    try:
        (staging / _OUTGOING).mkdir(parents=True)
        for name in old:
            (staging / _OUTGOING / name).touch()
        for name, content in new.items():
            with writing_in(folder), (staging / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        _sync(staging)
        staging.rename(folder / COMMITTED)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    _sync(folder)
    _finish(folder)


def _finish(folder: Path) -> None:
    committed = folder / COMMITTED
    outgoing = committed / _OUTGOING
    # A link is not of our making, and following it would move files from somewhere else.
    if not committed.is_dir() or committed.is_symlink() or outgoing.is_symlink():
        return
    # Every old file goes before any new one comes, so the folder never shows a mix of the two.
    if outgoing.is_dir():
        for marker in sorted(outgoing.iterdir()):
            (folder / marker.name).unlink(missing_ok=True)
            marker.unlink()
        outgoing.rmdir()
    for file in sorted(committed.iterdir()):
        if os.path.lexists(target := folder / file.name):
            raise FileExistsError(f"'{target}' is in the way of an interrupted save. Move it.")
        file.rename(target)
    committed.rmdir()


def _sync(folder: Path) -> None:
    with _handle(folder) as handle, suppress(OSError):  # not every file system syncs folders
        os.fsync(handle)


@contextmanager
def _handle(folder: Path) -> Iterator[int]:
    handle = os.open(os.devnull if sys.platform == "win32" else folder, os.O_RDONLY)
    try:
        yield handle
    finally:
        os.close(handle)
