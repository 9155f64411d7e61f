"""Criteo's counterfactual test bed: a header per banner, then a line per candidate."""

import random
from collections.abc import Iterator

from replay.log.convert.events import (
    Event,
    Features,
    LeftOut,
    Lines,
    Record,
    add_feature,
    name_arms,
    number,
)
from replay.log.limits import MOST_CANDIDATES

UNCLICKED_WEIGHT = 10.0  # a tenth of the unclicked banners were kept
_NUMERIC = ("1", "2")


def banners(lines: Lines) -> Iterator[Record]:
    start, block = 0, list[str]()
    for line_number, line in enumerate(lines, 1):
        if block and line.startswith("example"):
            yield start, block
            block = []
        if line and len(block) <= MOST_CANDIDATES + 1:
            start = start if block else line_number
            block.append(line)
    if block:
        yield start, block


def parse(lines: list[str], arm_id: str | None) -> Event:
    """`example id: hash clicked propensity slots candidates features`, the shown product first."""
    head = lines[0].split()
    if len(head) < 7 or head[0] != "example" or head[3] not in ("0", "1"):
        raise LeftOut("a header that is not 'example id: hash clicked propensity slots candidates'")
    if number(head[5]) != 1:
        raise LeftOut("several slots, whose propensity is for the whole banner")
    if number(head[6]) != len(lines) - 1 or not 1 < len(lines) <= MOST_CANDIDATES + 1:
        raise LeftOut("more or fewer candidates than its header says, or too many")
    products = [_features(line.split()[2:]) for line in lines[1:]]
    # Products have no ids, and a line's place gives away whether it was shown. So they are ranked
    # by their features, with ties in a random order.
    order = random.Random(lines[0]).sample(range(len(products)), len(products))
    order.sort(key=lambda i: sorted((name, str(value)) for name, value in products[i].items()))
    arms = name_arms([products[i] for i in order], arm_id or "place")
    names, clicked = list(arms), head[3] == "1"
    return Event(
        arm=names[order.index(0)],
        reward=float(clicked),
        propensity=number(head[4]),
        candidates=names,
        context=_features(head[7:]),
        arm_features=arms,
        weight=1.0 if clicked else UNCLICKED_WEIGHT,
    )


def _features(tokens: list[str]) -> Features:
    features: Features = {}
    for token in tokens:
        index, _, value = token.partition(":")
        if not value:
            raise LeftOut("a feature that is not index:value")
        add_feature(features, f"f{index}", number(value) if index in _NUMERIC else value)
    return features
