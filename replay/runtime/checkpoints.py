"""Finished tasks on disk, from which an interrupted run resumes."""

import hashlib
import shutil
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from replay.arrays import Arrays
from replay.runtime.scratch import writing_in

FOLDER = ".replay-unfinished"


@dataclass(frozen=True)
class Stage:
    """The tasks of one call to `Runner.map`."""

    folder: Path

    def finished(self, tasks: int) -> dict[int, Arrays]:
        found = {}
        for i in range(tasks):
            # A file cut short by a power cut fails its checksums, and its task reruns.
            damaged = suppress(OSError, ValueError, EOFError, BadZipFile)
            with damaged, np.load(self.folder / f"{i}.npz", allow_pickle=False) as stored:
                found[i] = dict(stored)
        return found

    def keep(self, i: int, arrays: Arrays) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        # Written in place, Ctrl-C would leave a valid file with arrays missing.
        draft = self.folder / f"{i}.draft.npz"
        with writing_in(self.folder):
            np.savez(draft, allow_pickle=False, **arrays)
        draft.replace(self.folder / f"{i}.npz")


class Checkpoints:
    """`identity` must change with anything that could change a task's result."""

    def __init__(self, output: Path, identity: str) -> None:
        self._folder = output / FOLDER / hashlib.sha256(identity.encode()).hexdigest()[:24]
        self._stages = count()

    def next_stage(self) -> Stage:
        return Stage(self._folder / str(next(self._stages)))


def discard_checkpoints(output: Path) -> None:
    shutil.rmtree(output / FOLDER, ignore_errors=True)
