"""Vowpal Wabbit's text formats, --cb and --cb_adf. Their labels are costs."""

from collections.abc import Iterator
from itertools import count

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
    start, block = 0, list[str]()
    for line_number, line in lines:
        if line:
            start = start if block else line_number
            if len(block) <= MOST_CANDIDATES + 1:  # enough to know that it is too long
                block.append(line)
        elif block:
            yield start, block
            block = []
    if block:
        yield start, block


def parse_adf(lines: list[str], arm_id: str | None) -> Event:
    """An optional `shared` line, then a line per action, of which the logged one has a label."""
    parts = [_split(line) for line in lines]
    context = parts.pop(0)[2] if parts[0][0][:1] == [["shared"]] else {}
    label = _logged([label for labels, _, _ in parts for label in labels])
    place = next(place for place, (labels, _, _) in enumerate(parts) if label in labels)
    arms = name_arms([part[2] for part in parts], arm_id, [part[1] for part in parts])
    names = list(arms)
    return Event(names[place], -number(label[1]), number(label[2]), names, context, arms)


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
