"""Gives each learner as many shuffles as still narrow its interval."""

from dataclasses import replace
from math import ceil

import numpy as np

from replay.arrays import Arrays, Floats
from replay.estimators.replay.pooling import variance_of
from replay.estimators.replay.setup import ReplaySetup
from replay.estimators.replay.shuffle import play_shuffle
from replay.estimators.replay.totals import WHOLE_RUN
from replay.policies.learner import Learner
from replay.runtime.tasks import Runner

FIRST_SHUFFLES = 8
LONG_LOG = 200_000  # rows; a shorter one is quick enough to get every shuffle
_SHARE = 0.05  # of the log's own variance, which the choice of rows may add


def most_shuffles(rows: int) -> int:
    """24, and down to 6 on logs so large that each run is precise by itself."""
    return int(np.clip(120_000_000 // rows, 6, 24))


def usual_shuffles(rows: int) -> int:
    """What a learner with context tends to get."""
    return most_shuffles(rows) if rows < LONG_LOG else min(most_shuffles(rows), 12)


def shuffled_sums(
    setup: ReplaySetup, runner: Runner, shuffles: int | None, uniform_errors: Floats
) -> list[Arrays]:
    """For each learner, arrays with an entry per shuffle."""
    label, most = f"Running {setup.method}", shuffles or most_shuffles(len(setup.log))
    first = most if shuffles or len(setup.log) < LONG_LOG else min(FIRST_SHUFFLES, most)
    results = runner.map(label, play_shuffle, setup, first)
    played = [[_of(each, i) for each in results] for i in range(len(setup.learners))]
    if first < most:
        counts = [
            _needed(learner, _stacked(own), uniform_errors, most)
            for learner, own in zip(setup.learners, played, strict=True)
        ]
        later = runner.map(label, _play_later, (setup, counts, first), max(counts) - first)
        for shuffle, arrays in enumerate(later, first):
            playing = (own for own, count in zip(played, counts, strict=True) if shuffle < count)
            for i, own in enumerate(playing):
                own.append(_of(arrays, i))
    return [_stacked(own) for own in played]


def _needed(learner: Learner, sums: Arrays, uniform_errors: Floats, most: int) -> int:
    """From the errors of thousands of groups of rows, each taken about the mean.

    The runs' scores have no say. They are skewed, so stopping when they agree would bias the mean.
    """
    values = sums["values"][:, WHOLE_RUN]
    if (learner.built_in and not learner.sees_context) or np.isnan(values).mean() > 0.25:
        return most  # these cost next to nothing, or need every run that they can get
    parts = variance_of(sums, WHOLE_RUN, uniform_errors)
    if not parts.of_shuffle < most * _SHARE * parts.of_log:
        return most
    return max(ceil(parts.of_shuffle / (_SHARE * parts.of_log)), len(values))


def _play_later(job: tuple[ReplaySetup, list[int], int], number: int) -> Arrays:
    setup, counts, first = job
    wanting = zip(setup.learners, counts, strict=True)
    learners = tuple(learner for learner, count in wanting if first + number < count)
    return play_shuffle(replace(setup, learners=learners), first + number)


def _of(arrays: Arrays, learner: int) -> Arrays:
    return {name: array[learner] for name, array in arrays.items()}


def _stacked(shuffles: list[Arrays]) -> Arrays:
    return {name: np.stack([each[name] for each in shuffles]) for name in shuffles[0]}
