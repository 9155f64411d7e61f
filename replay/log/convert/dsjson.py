"""Vowpal Wabbit's DSJSON: an object a line, whose label is a cost."""

import json
from datetime import UTC, datetime
from typing import Any

from replay.log.convert.events import Event, Features, LeftOut, add_feature, name_arms, number


def parse(lines: list[str], arm_id: str | None) -> Event:
    try:
        return _event(json.loads(lines[0]), arm_id)
    except (ValueError, RecursionError):
        raise LeftOut("text that is not JSON, or an unreadable Timestamp") from None


def _event(record: Any, arm_id: str | None) -> Event:
    if not isinstance(record, dict) or not {"_label_cost", "_label_probability"} <= record.keys():
        raise LeftOut("no _label_cost and _label_probability")
    if record.get("_skipLearn"):
        raise LeftOut("_skipLearn, which marks an event that never took effect")
    context = record.get("c")
    actions = context.get("_multi") if isinstance(context, dict) else None
    if not isinstance(actions, list):
        raise LeftOut("no list of actions in c._multi")
    # `a` starts at 0 in some logs and at 1 in others; the label's own fields do not vary.
    place = (
        number(record["_labelIndex"])
        if "_labelIndex" in record
        else number(record.get("_label_Action")) - 1
    )
    if place not in range(len(actions)):
        raise LeftOut("a label that points at no action")
    dropped = number(record.get("pdrop", 0))
    if not 0 <= dropped < 1:
        raise LeftOut("a pdrop that is not from 0 to below 1")
    offered = [_flattened(action) for action in actions]
    tags = [action.get("_tag") if isinstance(action, dict) else None for action in actions]
    arms = name_arms(offered, arm_id, ["" if tag is None else _text(str(tag)) for tag in tags])
    names = list(arms)
    return Event(
        arm=names[int(place)],
        reward=-number(record["_label_cost"]),
        propensity=number(record["_label_probability"]),
        candidates=names,
        context=_flattened(context),
        arm_features=arms,
        time=_seconds(record["Timestamp"]) if "Timestamp" in record else None,
        weight=1 / (1 - dropped),
    )


def _seconds(stamp: object) -> float:
    moment = datetime.fromisoformat(str(stamp))
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _text(text: str) -> str:
    """JSON can spell half a character, which is a ValueError here."""
    return text.encode().decode()


def _flattened(tree: Any) -> Features:
    features: Features = {}

    def visit(name: str, value: Any) -> None:
        if isinstance(value, dict):
            for key, inner in value.items():
                if key == "_text" and isinstance(inner, str):  # each word is a feature
                    for word in inner.split():
                        visit(f"{name}.{word}" if name else word, 1)
                elif not key.startswith("_"):
                    visit(f"{name}.{key}" if name else key, inner)
        elif isinstance(value, list):
            for index, inner in enumerate(value):
                visit(f"{name}.{index}" if isinstance(inner, int | float) else name, inner)
        elif isinstance(value, str) or (isinstance(value, int) and abs(value) > 2**53):
            add_feature(features, _text(name), _text(str(value)))  # a float would merge long ids
        elif value is not None:
            add_feature(features, _text(name), number(value))

    visit("", tree)
    return features
