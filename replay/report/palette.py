"""A policy's look, which follows from its name and so holds from one report to the next."""

from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

# Okabe and Ito's and Paul Tol's colours for colour-blind readers, less the palest, and a brown.
_USUAL = {
    "boosted": "#0072b2",
    "rules": "#d55e00",
    "mnl-bayes": "#009e73",
    "mnl-ucb": "#cc79a7",
    "linucb": "#e69f00",
    "ada-ofu-ecolog": "#332288",
    "thompson": "#56b4e9",
    "epsilon-greedy": "#882255",
    "best-arm": "#999933",
    "uniform": "#7a4b14",
}
_COLOURS = (*_USUAL.values(), "#117733", "#aa4499", "#cc3311", "#44aa99", "#6f4c9b", "#ee3377")
_DASHES = ((7, 3), (2, 3), (8, 3, 2, 3), (12, 4))


class Look(NamedTuple):
    colour: str
    dashes: tuple[int, ...] = ()  # tells apart the lines that share a colour


Palette = dict[str, Look]
NEUTRAL = Look("#59636e", (4, 3))


def look_of(policy: str) -> Look:
    """The default policies are solid and all differ. Others are dashed."""
    if policy in _USUAL:
        return Look(_USUAL[policy])
    dashes, colour = divmod(int.from_bytes(sha256(policy.encode()).digest()), len(_COLOURS))
    return Look(_COLOURS[colour], _DASHES[dashes % len(_DASHES)])


def in_order(names: Iterable[str]) -> Palette:
    """For lines that are not policies."""
    return {
        name: Look(_COLOURS[place % len(_COLOURS)])
        for place, name in enumerate(dict.fromkeys(names))
    }
