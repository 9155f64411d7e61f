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
    value: float | None,
    low: float | None,
    high: float | None,
    *,
    signed: bool = False,
    rate: bool = False,
) -> tuple[str, str]:
    """A value, and its bounds as "low to high" (empty when it has none).

    A rate is in percent, and a difference of rates, which is signed, in points.
    """
    scale, unit = (100, "" if signed else "%") if rate else (1, "")
    width = 0 if low is None or high is None else scale * (high - low)
    middle, lower, upper = (
        MISSING if each is None else number(scale * each, width=width, signed=signed) + unit
        for each in (value, low, high)
    )
    middle += " points" * (rate and signed and value is not None)
    return middle, "" if low is None or high is None else f"{lower} to {upper}"


def change(share: float) -> str:
    """To a tenth of a percent, unless that would hide a small change or clutter a large one."""
    return f"{share:+.1%}" if 0.001 <= abs(share) < 1 else percent(share, signed=True)


def _exponent(value: float) -> int:
    return int(f"{value:.2e}".partition("e")[2])
