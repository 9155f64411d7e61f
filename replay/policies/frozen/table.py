"""Probabilities per arm, and optionally per position, from a file."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from replay.arrays import Floats, Integers
from replay.errors import InputError, Unanswerable, listing
from replay.log import values
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.problem import Problem
from replay.log.sources.opening import open_table
from replay.log.sources.table import plain_name
from replay.policies.contract import Frozen
from replay.policies.frozen.chances import SUM_TOLERANCE, among_eligible
from replay.policies.frozen.deterministic import never_shown


class ProbabilityTable(Frozen):
    """The columns are arm, probability and optionally position, or as the log names them."""

    sees_context = False

    def __init__(self, *, path: str) -> None:
        self.files = (path,)

    @property
    def path(self) -> str:
        return self.files[0]

    def prepared(self, log: Log, seed: int) -> Frozen:
        frame = self._read(log)
        probability = values.numbers(frame["probability"])
        keys = frame.drop("probability")
        self._require(probability >= 0, "needs a probability from 0 to 1")
        self._require(keys["arm"].is_not_null().to_numpy(), "needs an arm")
        self._require(
            keys.select(pl.struct(pl.all()).is_first_distinct()).to_numpy(), "is a repeat"
        )

        chances = np.zeros((len(log.positions) or 1, len(log.problem.arms)))
        arm = values.indices(frame["arm"], log.problem.arms)
        for position, rows in enumerate(self._rows_by_position(frame, log.positions)):
            total = probability[rows].sum()
            if not abs(total - 1) <= SUM_TOLERANCE:
                place = f" at position '{log.positions[position]}'" if "position" in frame else ""
                raise InputError(
                    f"{self.path}: the probabilities{place} sum to {total:.4g}. Make them sum to 1."
                )
            used = rows[probability[rows] > 0]
            if len(absent := used[arm[used] < 0]):
                raise never_shown(frame["arm"][int(absent[0])], log.problem)
            chances[position, arm[used]] = probability[used] / total
        return _Chances(self.name, chances)

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        raise Unanswerable("Its table has to be matched to a log first.")

    def _read(self, log: Log) -> pl.DataFrame:
        """Arm and position as ids, and the probability as it was written."""
        own = (log.encoding.action, log.encoding.position) if log.encoding else (None, None)
        spellings = {"arm": [own[0], "arm"], "position": [own[1], "position"]}
        ids = [name for names in spellings.values() for name in names if name]
        table = open_table(self.path, verbatim=ids)
        present = set(map(plain_name, table.columns))
        roles = {
            role: found[0]
            for role, names in (spellings | {"probability": ["probability"]}).items()
            if (found := [name for name in names if name and plain_name(name) in present])
        }
        if not {"arm", "probability"} <= set(roles):
            raise InputError(
                f"{self.path} needs the columns 'arm' and 'probability', and may have 'position'. "
                f"It has {listing(table.columns)}."
            )
        frames = list(table.frames(list(roles.values())))
        if not frames:
            raise InputError(f"There are no rows in {self.path}.")
        frame = pl.concat(frames)
        return pl.DataFrame(
            {
                role: frame[name] if role == "probability" else values.arm_ids(frame[name])
                for role, name in roles.items()
            }
        )

    def _rows_by_position(self, frame: pl.DataFrame, positions: Sequence[str]) -> list[Integers]:
        if "position" not in frame:
            return [np.arange(frame.height)] * (len(positions) or 1)
        if not positions:
            raise InputError(
                f"{self.path} has probabilities by position. Name the log's position column too."
            )
        position = values.indices(frame["position"], positions)
        self._require(position >= 0, f"needs one of the log's positions, {listing(positions)}")
        return [np.flatnonzero(position == each) for each in range(len(positions))]

    def _require(self, sound: np.ndarray, fault: str) -> None:
        if not sound.all():
            raise InputError(f"{self.path}: row {sound.argmin() + 1} {fault}.")


class _Chances(Frozen):
    sees_context = False

    def __init__(self, name: str, chances: Floats) -> None:
        self.name, self.chances = name, chances  # positions by arms

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        if not batch.candidates.shape[1]:
            return self.chances[batch.position]
        return among_eligible(batch, self.chances[batch.position[:, None], batch.candidates])

    def logged_probability(self, problem: Problem, batch: Batch) -> Floats:
        if batch.candidates.shape[1]:
            return super().logged_probability(problem, batch)
        return self.chances[batch.position, batch.arm]


POLICY = ProbabilityTable
