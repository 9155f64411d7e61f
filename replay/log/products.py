"""Finds the products of arm features and context that matter, where there are too many to keep."""

import numpy as np
from scipy.special import ndtri

from replay.arrays import Floats, Integers
from replay.log.batch import Batch
from replay.log.features import MOST_PRODUCT_FEATURES

_FALSE_ALARMS = 0.05  # that any is kept by chance
_MOST_CELLS = 1 << 24
_TESTED_OUTCOMES = 4


def telling_products(arm_features: Floats, sample: Batch) -> Integers | None:
    """Places in a table of arm columns by [1, context], the clearest first. None if all fit.

    Each is a score test, on what the columns alone leave unexplained of the commonest outcomes.
    """
    shape = arm_features.shape[1], sample.context.shape[1] + 1
    if shape[0] * shape[1] <= MOST_PRODUCT_FEATURES or shape[1] == 1:
        return None
    rows = sample.take(slice(None, None, len(sample) * sum(shape) // _MOST_CELLS + 1))
    alone = np.hstack([arm_features[rows.arm], rows.context])
    alone[:, 1:] -= alone[:, 1:].mean(axis=0)
    of_arm, context = alone[:, 1 : shape[0]], alone[:, shape[0] :]
    tested = np.argsort(-np.bincount(rows.outcome), kind="stable")[1 : 1 + _TESTED_OUTCOMES]
    seen = 1.0 * (rows.outcome[:, None] == tested)
    fit = np.linalg.solve(alone.T @ alone + np.eye(alone.shape[1]), alone.T @ seen)
    clarity = np.zeros(shape)
    for residual in (seen - alone @ fit).T:
        score = (of_arm * residual[:, None]).T @ context
        # A rare product whose few rows hold no click would otherwise seem to have no noise.
        noise = (residual**2 + np.mean(residual**2)) / 2
        spread = np.sqrt((of_arm**2 * noise[:, None]).T @ context**2) + 1e-12
        clarity[1:, 1:] = np.maximum(clarity[1:, 1:], np.abs(score) / spread)
    bar = -ndtri(_FALSE_ALARMS / (2 * clarity.size * max(len(tested), 1)))
    return np.argsort(-clarity.ravel(), kind="stable")[: np.sum(clarity > bar)]
