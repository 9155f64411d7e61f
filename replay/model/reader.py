"""A model of someone who reads a display from the top, and may stop once they have reacted.

A reaction is any outcome but the reference. The estimators correct this model's errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from replay.arrays import Flags, Floats
from replay.errors import InputError, Unanswerable
from replay.log.batch import Batch
from replay.log.displays.whole import Displays, displays_in
from replay.log.log import Log
from replay.log.splitting import Arc, fold_of
from replay.model.boosting import source_columns
from replay.model.cross_fitting import FOLDS, REWARD_MODELS

_SAMPLE_ROWS, _SAMPLE_CELLS = 600_000, 2**24
_FITTED_ROWS = 100_000
_PRIOR_REACTIONS = 5  # with which each position leans on the others


def sample_of(log: Log, columns: Sequence[str]) -> Displays:
    """Whole users, or else whole displays, as many as are quick to hold."""
    first = next(log.batches())
    most = min(
        _SAMPLE_ROWS, _SAMPLE_CELLS // (first.context.shape[1] + first.candidates.shape[1] + 1)
    )
    keep = Arc(1, 0, most / len(log))
    parts = [batch.take(keep(batch)) for batch in log.batches(columns)]
    rows = Batch.concatenate(parts)
    if not 0 < len(rows) <= 2 * most:  # a few users make most of the log
        return next(displays_in(log.batches(columns), len(log.positions)))
    return Displays(rows, len(log.positions))


def reactions(displays: Displays) -> Flags:
    return displays.grid(displays.rows.outcome != 0, False)


def fresh(displays: Displays) -> Flags:
    """Where there was no reaction above."""
    reacted = reactions(displays)
    return reacted.cumsum(axis=1) == reacted


class Appeal(NamedTuple):
    """To someone who has not reacted yet. Displays by positions, and perhaps by slots."""

    revenue: Floats
    chance: Floats  # of a reaction


@dataclass(frozen=True, eq=False)
class Reader:
    folds: Sequence[Any]  # models of outcomes, none fitted to its own fold
    arms: int
    persistence: Floats  # by position: the chance of reading on after a reaction above

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for each in self.folds for name in getattr(each, "columns", ()))

    def appeal(self, displays: Displays) -> Appeal:
        rows = displays.rows
        revenue, chance = np.zeros((2, *rows.offered(self.arms).shape))
        folds = displays.flat(fold_of(displays.tops.unit, FOLDS)[:, None])
        for fold, model in enumerate(self.folds):
            if len(own := np.flatnonzero(folds == fold)):
                part = rows.take(own)
                revenue[own] = model.expected_revenue(part)
                chance[own] = model.probabilities(part)[:, :, 1:].sum(axis=2)
        return Appeal(displays.grid(revenue), displays.grid(chance))

    def attention(self, fresh: Floats | Flags) -> Floats:
        """The chance that a position is read, from that of no reaction above it."""
        return fresh + (1 - fresh) * self.persistence


class Fit(NamedTuple):
    reader: Reader
    logged: Appeal  # of the arms that the sample showed
    usual: Floats  # the mean revenue of those on offer in each position


def model_columns(log: Log, model: str) -> list[str]:
    return list(source_columns(log.encoding)) if model == "boosted" else []


def fit_reader(log: Log, sample: Displays, model: str) -> Fit:
    assert log.layout
    rows, arms = sample.rows, len(log.problem.arms)
    # A reward that the whole display shares says nothing of where the reader stopped.
    taught = sample.flat(fresh(sample)) | log.layout.shared_reward
    share, folds = min(1 - 1 / FOLDS, _FITTED_ROWS / len(rows)), []
    for fold in range(FOLDS):
        others = rows.take(taught & Arc(0, (fold + 1) / FOLDS, share)(rows))
        if len(others) < 2:
            raise Unanswerable("The log has too few displays to fit a model of how they are read.")
        try:
            folds.append(REWARD_MODELS[model](replace(log, stored=others)))
        except InputError as error:
            raise Unanswerable(
                f"No model of how displays are read could be fitted. {error}"
            ) from None
    reader = Reader(folds, arms, np.ones(sample.length))
    parts = [
        _of_logged(reader, part) for part in displays_in([rows], sample.length, piece_rows(log))
    ]
    revenue, chance, usual = (np.concatenate(each) for each in zip(*parts, strict=True))

    later = ~fresh(sample) * sample.tops.weight[:, None] / sample.tops.weight.mean()
    seen, expected = (later * reactions(sample)).sum(axis=0), (later * chance).sum(axis=0)
    pooled = seen.sum() / expected.sum() if expected.any() else 1.0
    persistence = (seen + _PRIOR_REACTIONS * pooled) / (expected + _PRIOR_REACTIONS)
    # More reactions after a first one tell of a keen reader, not of any effect of the first.
    return Fit(replace(reader, persistence=persistence.clip(0, 1)), Appeal(revenue, chance), usual)


def piece_rows(log: Log) -> int:
    """So that an array of rows by slots stays near 2 MB."""
    return max(2**18 // log.slots, 1)


def _of_logged(reader: Reader, displays: Displays) -> list[Floats]:
    appeal, shown = reader.appeal(displays), displays.shown[:, :, None]
    eligible = (displays.tops.offered(reader.arms) >= 0).astype(np.float64)
    usual = np.einsum("dks,ds->dk", appeal.revenue, eligible) / eligible.sum(axis=1, keepdims=True)
    return [*(np.take_along_axis(each, shown, axis=2)[:, :, 0] for each in appeal), usual]
