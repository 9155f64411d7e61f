"""One look per policy, which holds throughout a page."""

from collections.abc import Iterable
from typing import NamedTuple

# Okabe and Ito's and Paul Tol's colours for colour-blind readers, less the palest, and a brown.
_COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#332288",
    "#56b4e9",
    "#882255",
    "#999933",
    "#7a4b14",
)
_DASHES = ((), (7, 3), (2, 3), (8, 3, 2, 3))


class Look(NamedTuple):
    colour: str
    dashes: tuple[int, ...] = ()  # tells apart the lines that share a colour


Palette = dict[str, Look]
NEUTRAL = Look("#59636e", (4, 3))


def palette(names: Iterable[str]) -> Palette:
    return {
        name: Look(_COLOURS[place % len(_COLOURS)], _DASHES[place // len(_COLOURS) % len(_DASHES)])
        for place, name in enumerate(dict.fromkeys(names))
    }
