"""Probabilities over a few choices, for many rows at once."""

import numpy as np

from replay.arrays import Floats, Integers


def softmax(logits: Floats) -> Floats:
    """Over the first axis, in place."""
    logits -= logits.max(axis=0)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=0)
    return logits


def draw(chances: Floats, rng: np.random.Generator) -> Integers:
    """A column for each row, drawn in proportion to the row's chances."""
    if len(chances) and not chances.strides[0]:  # every row is the same
        edges = chances[0].cumsum()
        return np.searchsorted(edges, rng.random(len(chances)) * edges[-1], side="right")
    edges = chances.cumsum(axis=1)
    return (edges > rng.random((len(edges), 1)) * edges[:, -1:]).argmax(axis=1)
