"""The error of a learner's mean over many runs. docs/derivations/intervals.md derives it."""

from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from replay.arrays import Floats

# The doubled lean is exact only for some learners. For others it has fallen short by up to a fifth.
_LEAN_MARGIN = 1.3
_CAUTION = 1.5  # standard errors taken off the assumption-free estimate, which is very noisy


class VarianceParts(NamedTuple):
    influence: Floats  # of each group of rows, through the rewards that the runs collect there
    learning: float  # variance added because those rewards also steer the learner
    monte_carlo: float  # variance added because only so many histories were drawn
    of_log: float  # the variance that shuffles cannot remove, by the groups' errors alone
    of_shuffle: float  # that of one shuffle, from which rows it happens to keep


def variance_parts(values: Floats, errors: Floats, uniform_errors: Floats) -> VarianceParts:
    """`values` is shuffles by runs, with NaN for short runs. `errors` is shuffles by row groups."""
    influence = errors.mean(axis=0)
    monte_carlo_of_rows = float(errors.var(axis=0, ddof=1).sum()) / len(errors)
    collecting = max(influence @ influence - monte_carlo_of_rows, 0)

    # A lucky row pays once when collected, and about as much again by drawing the learner to it.
    leaning = 2 * influence - uniform_errors
    steering = _LEAN_MARGIN * (leaning @ leaning - 4 * monte_carlo_of_rows)

    counts = (~np.isnan(values)).sum(axis=1)
    several = np.count_nonzero(counts > 1) > 1
    values, counts = values[counts > several], counts[counts > several]
    shuffles = len(values)
    steady = of_log = max(collecting, steering)
    between = float(np.nanmean(values, axis=1).var(ddof=1))
    if several:  # a run that needs most of the log has no other beside it to compare with
        within = float(np.mean(np.nanvar(values, axis=1, ddof=1) / counts))
        noise = sqrt(2 * within**2 / (counts - 1).sum() + 2 * between**2 / (shuffles - 1))
        of_log = max(of_log, within - between - _CAUTION * noise)

    student = (stdtrit(shuffles - 1, 0.975) / ndtri(0.975)) ** 2
    monte_carlo = max(between / shuffles - monte_carlo_of_rows, 0) * student
    return VarianceParts(
        influence,
        float(of_log - collecting),
        float(monte_carlo),
        float(steady),
        monte_carlo_of_rows * len(errors),
    )
