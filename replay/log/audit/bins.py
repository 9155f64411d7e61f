"""Cuts a column's values into groups, to tabulate against the arm or the outcome."""

import numpy as np
import polars as pl

from replay.arrays import Floats, Integers
from replay.log.encoding import MISSING, ColumnCode

_MOST_ELEMENTS = 16  # of an embedding


def edges_below(numbers: Floats, edges: Floats) -> Integers:
    """How many edges each number exceeds. Each row of numbers has its own row of edges."""
    counts = np.zeros(numbers.shape, np.uint8)
    for edge in edges.T:  # with so few, this is quicker than a binary search
        counts += (numbers > edge[..., None]).view(np.uint8)
    return counts


def number_bins(numbers: Floats, cuts: Floats) -> Integers:
    """Bins between these quantiles. A value common enough to span two has a bin to itself."""
    missing = np.isnan(numbers)
    ordered = np.sort(numbers[~missing])
    edges = ordered[(cuts * len(ordered)).astype(int)] if len(ordered) else ordered
    edges, repeats = np.unique(edges, return_counts=True)
    bins = edges_below(numbers, np.append(edges, np.nextafter(edges[repeats > 1], -np.inf)))
    return np.where(missing, bins.max() + 1, bins).astype(np.intp)


def column_bins(code: ColumnCode, column: pl.Series, cuts: Floats) -> list[Integers]:
    """A binning per element of a list; otherwise one."""
    read = code.read(column)
    if code.kind == "category":
        return [read - MISSING]
    return [number_bins(element, cuts) for element in read[:_MOST_ELEMENTS]]
