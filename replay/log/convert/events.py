"""What every format's parser makes of a record."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import isfinite

Features = dict[str, float | str]
Lines = Iterator[str]  # stripped
Record = tuple[int, list[str]]  # the first line's number from 1, and the lines of one event


class LeftOut(Exception):
    """A record that gives no row. The message is the reason, the same for all that share it."""


@dataclass
class Event:
    arm: str
    reward: float
    propensity: float
    candidates: list[str] | None = None  # None when every arm was eligible
    context: Features = field(default_factory=dict)
    arm_features: dict[str, Features] = field(default_factory=dict)
    time: float | None = None  # seconds since 1970
    weight: float = 1.0

    def __post_init__(self) -> None:
        if not 1e-300 < self.propensity <= 1:
            raise LeftOut("a probability that is not above 0 and at most 1")
        if self.candidates is not None and self.arm not in self.candidates:
            raise LeftOut("a shown arm that is not among the candidates")
        if self.candidates and len(set(self.candidates)) < len(self.candidates):
            raise LeftOut("an arm that is offered twice")


@dataclass(frozen=True)
class Format:
    records: Callable[[Lines], Iterator[Record]]
    parse: Callable[[list[str], str | None], Event]  # takes the feature that names an arm


def single_lines(lines: Lines) -> Iterator[Record]:
    return ((number, [line]) for number, line in enumerate(lines, 1) if line)


def number(value: object) -> float:
    try:
        result = float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        result = float("nan")
    if not isfinite(result) or abs(result) > 1e38:
        raise LeftOut("a missing or unreadable number")
    return result


def add_feature(features: Features, name: str, value: float | str) -> None:
    """Repeated numbers add up, and a repeated category becomes a flag per further level."""
    earlier = features.get(name)
    if earlier is None:
        features[name] = value
    elif isinstance(earlier, float) and isinstance(value, float):
        features[name] = earlier + value
    elif earlier != value:
        features[f"{name}={value}"] = 1.0


def name_arms(
    offered: list[Features], arm_id: str | None, tags: Sequence[str] = ()
) -> dict[str, Features]:
    """Arms by one feature or by place, if asked; else by their tags, or by all their features."""
    arms: dict[str, Features] = {}
    repeats: Counter[str] = Counter()
    tagged = Counter(tags)
    for place, features in enumerate(offered):
        if arm_id == "place":
            name = str(place + 1)
        elif arm_id is not None and arm_id in features:
            value = features[arm_id]
            name = value.strip() if isinstance(value, str) else _digits(value)
        elif arm_id is not None:
            raise LeftOut(f"an action without the feature '{arm_id}'")
        elif tags and tags[place].strip() and tagged[tags[place]] == 1:
            name = tags[place].strip()  # one that several actions share names the event
        else:
            name = " ".join(sorted(_spelt(key, value) for key, value in features.items() if value))
        name = name or "(no features)"
        repeats[name] += 1
        while name in arms:
            name = f"{name} #{repeats[name]}"
        arms[name] = {} if arm_id == "place" else features
    return arms


def _digits(value: float) -> str:
    return repr(value).removesuffix(".0")


def _spelt(name: str, value: float | str) -> str:
    if isinstance(value, str):
        return f"{name}={value}".strip()
    return name.strip() if value == 1 else f"{name}:{_digits(value)}".strip()
