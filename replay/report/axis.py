"""The range and ticks of a chart's axis."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from replay.formatting import exact, is_finite

Bounds = tuple[float | None, float | None]
_MOST_TICKS, _MOST_CHARACTERS = 6, 26  # as many as fit on a phone


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    log: bool = False
    rate: bool = False  # read in percent

    def at(self, value: float) -> float:
        """How far along the axis a value lies, in percent. Far-off values are held near it."""
        low, high = self.low, self.high
        if self.log:
            value, low, high = math.log(max(value, low / 1e9)), math.log(low), math.log(high)
        return min(max(100 * (value - low) / (high - low), -900), 1000)

    def value_at(self, percent: float) -> float:
        if self.log:
            return self.low * (self.high / self.low) ** (percent / 100)
        return self.low + (self.high - self.low) * percent / 100

    def within(self, value: float) -> float:
        return min(max(self.at(value), 0), 100)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        values = self._powers() if self.log else []
        if len(values) < 2:
            values = self._multiples()
        ticks = [
            (value, f"{exact(100 * value)}%" if self.rate else _tick_text(value))
            for value in values
        ]
        crowded = len(ticks) > 2 and sum(len(text) for _, text in ticks) > _MOST_CHARACTERS
        return ticks[::2] if crowded else ticks

    def _powers(self) -> list[float]:
        powers = range(math.ceil(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
        return [10.0**power for power in powers[:: len(powers) // (_MOST_TICKS + 1) + 1]]

    def _multiples(self) -> list[float]:
        span = self.high - self.low
        unit = 10.0 ** math.floor(math.log10(span / _MOST_TICKS))
        step = next(
            unit * size for size in (1, 2, 2.5, 5, 10) if span / (unit * size) <= _MOST_TICKS
        )
        first, last = math.ceil(self.low / step), math.floor(self.high / step)
        return [multiple * step for multiple in range(first, last + 1)]


def covering(
    label: str,
    values: Iterable[float | None],
    bounds: Iterable[Bounds] = (),
    *,
    log: bool = False,
    rate: bool = False,
    margin: float = 0.05,
) -> Axis:
    """An axis that holds every value, and the bounds except those that would flatten the rest."""
    shown = [value for value in values if is_finite(value) and (value > 0 or not log)] or [1.0]
    low, high = min(shown), max(shown)
    pairs = [(lower, upper) for lower, upper in bounds if is_finite(lower) and is_finite(upper)]
    if pairs:
        reach = max(2 * median(upper - lower for lower, upper in pairs), (high - low) / 4)
        ends = [end for pair in pairs for end in pair if end > 0 or not log] + shown
        low, high = max(min(ends), low - reach), min(max(ends), high + reach)
    if log:
        factor = (high / low) ** margin if high > low else 2
        return Axis(label, low / factor, high * factor, log, rate)
    flat = high - low <= 1e-9 * abs(high)
    pad = (abs(high) / 10 or 1) if flat else margin * (high - low)
    return Axis(label, low - pad, high + pad, rate=rate)


def _tick_text(value: float) -> str:
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size and value % (size / 10) == 0:
            return exact(value / size) + suffix
    return exact(value)
