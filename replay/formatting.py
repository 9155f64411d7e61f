"""Numbers as text, with enough digits to tell them apart."""

import math
from typing import Any, TypeGuard

MISSING = "\N{EN DASH}"


def is_finite(value: Any) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def number(value: float | None, *, width: float = 0.0, signed: bool = False) -> str:
    """Three significant digits, or more if it takes more to resolve an interval this wide."""
    if value is None or math.isnan(value):
        return MISSING
    sign = "+" if signed else ""
    if value == 0:
        return "0"
    if math.isinf(value):
        return f"{value:{sign}}".replace("inf", "\N{INFINITY}")
    if isinstance(value, int):
        return f"{value:{sign},}"
    if not 1e-7 <= abs(value) < 1e15:
        return f"{value:{sign}.2e}"
    decimals = 2 - _exponent(value)
    if 0 < width < math.inf:
        decimals = min(max(decimals, -_exponent(width)), decimals + 4)
    return f"{value:{sign},.{max(decimals, 0)}f}"


def exact(value: float) -> str:
    """A number that someone typed, such as a revenue, with no padding zeros."""
    return f"{value + 0:,.10g}"


def count(value: float | None) -> str:
    """A number of rows, or a mean of such numbers."""
    if not is_finite(value):
        return MISSING
    return f"{value:.2g}" if value < 10 else f"{value:,.0f}"


def counted(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def percent(share: float | None, *, signed: bool = False) -> str:
    if share is None or math.isnan(share):
        return MISSING
    return number(100.0 * share, width=100 * (1 - share), signed=signed) + "%"


def estimate(
    value: float | None, low: float | None, high: float | None, *, signed: bool = False
) -> tuple[str, str]:
    """A value, and its bounds as "low to high" (empty when it has none)."""
    if low is None or high is None:
        return number(value, signed=signed), ""
    texts = [number(each, width=high - low, signed=signed) for each in (value, low, high)]
    return texts[0], f"{texts[1]} to {texts[2]}"


def _exponent(value: float) -> int:
    return int(f"{value:.2e}".partition("e")[2])
