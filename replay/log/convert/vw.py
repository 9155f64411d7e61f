"""Vowpal Wabbit's text formats, --cb and --cb_adf. Their labels are costs."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import compress, count, islice, takewhile
from operator import itemgetter, ne
from typing import Any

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

_REMEMBERED_LINES = 8192


def parse_cb(lines: list[str], _arm_id: str | None) -> Event:
    """`action:cost:probability | features`. A line that lists several actions offers just those."""
    labels, _, features = _split(lines[0])
    action, cost, probability = _logged(labels)
    actions = [label[0] for label in labels]
    if not all(each.isascii() and each.isdigit() for each in actions):
        raise LeftOut("an action that is not a whole number")
    candidates = actions if len(actions) > 1 else None
    return Event(action, -number(cost), number(probability), candidates, features)


def blocks(lines: Lines) -> Iterator[Record]:
    read = 0
    for first in lines:
        read += 1
        if first:
            rest = takewhile(bool, lines)  # it reads the blank line too
            block = [first, *islice(rest, MOST_CANDIDATES + 1)]  # enough to know it is too long
            start, read = read, read + len(block) + sum(1 for _ in rest)
            yield start, block


def parse_adf(lines: list[str], arm_id: str | None) -> Event:
    """An optional `shared` line, then a line per action, of which the logged one has a label."""
    heading, _, context = _split(lines[0])
    shared = heading[:1] == [["shared"]]
    labels, tags, features, names, arms = _actions(arm_id).of(lines[shared:])
    labelled = list(compress(count(), labels))
    label = _logged([label for place in labelled for label in labels[place]])
    place = next(place for place in labelled if label in labels[place])
    if len(arms) < len(names) or None in arms:
        arms = name_arms(features, arm_id, tags)
        names = list(arms)
    cost, probability = number(label[1]), number(label[2])
    return Event(names[place], -cost, probability, names, context if shared else {}, arms)


class _Actions:
    """Most lines of a file repeat, and most events differ from the last only in their label."""

    def __init__(self, arm_id: str | None) -> None:
        self.arm_id, self.parsed = arm_id, lru_cache(_REMEMBERED_LINES)(self._parsed)
        self.last: tuple[Any, ...] = ([], [], [], [], [], {})

    def of(self, lines: list[str]) -> tuple[Any, ...]:
        """Each line's labels, tag, features and name, and the features by name."""
        earlier, labels, tags, features, names, arms = self.last
        changed = list(islice(compress(count(), map(ne, lines, earlier)), 3))
        actions = {i: self.parsed(lines[i]) for i in changed}
        alike = all(each[1:] == (tags[i], features[i], names[i]) for i, each in actions.items())
        if len(lines) == len(earlier) and len(changed) < 3 and alike:
            labels = labels.copy()
            for i, each in actions.items():
                labels[i] = each[0]
        else:
            every = list(map(self.parsed, lines))
            labels, tags, features, names = (list(map(itemgetter(i), every)) for i in range(4))
            arms = dict(zip(names, features, strict=True))
        self.last = lines, labels, tags, features, names, arms
        return labels, tags, features, names, arms

    def _parsed(self, line: str) -> tuple[Any, ...]:
        """`_split`, and the arm's name, unless that depends on the other lines."""
        labels, tag, features = _split(line)
        alone = self.arm_id is None or (self.arm_id != "place" and self.arm_id in features)
        name = next(iter(name_arms([features], self.arm_id, [tag]))) if alone else None
        return labels, tag, features, name


_actions = lru_cache(maxsize=1)(_Actions)


def _logged(labels: list[list[str]]) -> list[str]:
    logged = [label for label in labels if len(label) == 3]
    if len(logged) != 1:
        raise LeftOut("several logged actions" if logged else "no label with a probability")
    return logged[0]


def _split(line: str) -> tuple[list[list[str]], str, Features]:
    """The labels, the tag and the features."""
    head, *namespaces = line.split("|")
    if not namespaces:
        raise LeftOut("no '|' before the features")
    words, tag = head.split(), ""
    # A tag starts with a quote, or touches the bar.
    touches = words and not head[-1].isspace() and ":" not in words[-1] and words != ["shared"]
    if touches or (words and words[-1].startswith("'")):
        tag = words.pop().removeprefix("'")
    words = [word for word in words if not word.startswith("'")]
    features: Features = {}
    for namespace in namespaces:
        tokens, prefix, factor = namespace.split(), "", 1.0
        if tokens and not namespace[0].isspace():
            space, _, scale = tokens.pop(0).partition(":")
            prefix, factor = f"{space}.", number(scale or 1)
        anonymous = count()
        for token in tokens:
            name, colon, amount = token.partition(":")
            name = name or str(next(anonymous))
            key, equals, level = name.partition("=")
            if equals and level and not colon:
                add_feature(features, prefix + key, level)
            else:
                add_feature(features, prefix + name, factor * (number(amount) if colon else 1))
    return [word.split(":") for word in words], tag, features
