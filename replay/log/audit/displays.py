"""Holds a log's displays to what was stated of them. A contradiction names the display."""

from collections.abc import Callable, Iterable
from typing import get_args

import numpy as np

from replay.arrays import Floats
from replay.log.batch import Batch
from replay.log.displays.layout import LEAST_REPEATING, Layout, SlotPropensity
from replay.log.displays.whole import Displays, displays_in, repeating
from replay.log.encoding import Encoding
from replay.log.settings import LogSettings
from replay.log.sources.displays import DisplayTable
from replay.log.sources.table import plain_name
from replay.log.splitting import GROUPS, by_group

_KINDS: tuple[SlotPropensity, ...] = get_args(SlotPropensity)
_FEWEST_UNITS = 30  # to see every arm, and to measure an error
_BEYOND_DOUBT, _FITS = 6, 3  # standard errors
_TOLERANCE = 0.05  # for rounding, and for rare arms that were never shown


def require_consistent(table: DisplayTable, settings: LogSettings) -> None:
    """What describes a display as a whole must be the same in all its rows."""
    if table.listed and settings.slot_propensity != "joint":
        return
    faults = {
        name: f"has rows that differ in '{name}'. Every row needs what was known before the "
        "display was chosen, so take that column out of the context."
        for name in settings.context
        if plain_name(name) != plain_name(str(settings.position))
    }
    if name := settings.candidates:
        faults[name] = (
            f"has rows that differ in '{name}'. Give each the whole display's candidates."
        )
    if name := settings.weight:
        faults[name] = f"has rows that differ in '{name}'. Sample whole displays, not rows."
    if (name := settings.user_column) and name != settings.display:
        faults[name] = (
            f"is split between users, as its rows differ in '{name}'. Give every display an id of "
            'its own. If that column is not the user, set user = "none".'
        )
    if (name := settings.propensity_column) and settings.slot_propensity == "joint":
        faults[name] = (
            f"has rows that differ in '{name}', so that is not the joint propensity of the whole "
            "display. Check `slot_propensity`."
        )
    table.require_alike(faults)


def layout_of(
    table: DisplayTable,
    settings: LogSettings,
    encoding: Encoding,
    batches: Callable[[], Iterable[Batch]],
) -> Layout:
    length, arms, count, twice = len(encoding.positions), len(encoding.arms), 0, 0
    kind = settings.slot_propensity or "marginal"
    uniform = kind != "marginal"  # many ways to rank have uniform marginals
    for displays in displays_in(batches(), length):
        repeats = repeating(displays.grid(displays.rows.arm, -1))
        count, twice = count + len(displays), twice + int(repeats.sum())
        if uniform:
            options = displays.flat(_options(displays, arms, False)[_KINDS.index(kind)])
            uniform = not twice and np.allclose(displays.rows.propensity * options, 1, rtol=1e-3)
        if repeats.any() and settings.propensity == "uniform":
            raise table.fault(
                int(displays.tops.row[repeats.argmax()]),
                "shows an arm twice, which propensity 'uniform' rules out: it means a random "
                "ranking of distinct arms. Give a column of propensities.",
            )
    layout = Layout(
        str(settings.display),
        kind,
        settings.marginal_propensity,
        uniform or settings.propensity == "uniform",
        twice >= max(LEAST_REPEATING * count, 1),
        table.shared_reward,
    )
    if not layout.shared_reward:
        _require_uncut(table, displays_in(batches(), length))
    if settings.propensity_column:
        _require_kind(table, layout, displays_in(batches(), length), arms)
    return layout


def _require_uncut(table: DisplayTable, parts: Iterable[Displays]) -> None:
    """Some systems log a display only as far as its first click, which would bias every score."""
    counts, row = np.zeros((2, 2)), None  # by whether a row reacted, and ends its display early
    for displays in parts:
        rows = displays.rows
        upper, reacted = rows.position < displays.length - 1, rows.outcome != 0
        ends = np.append(rows.position[1:] == 0, True)
        counts += np.bincount((2 * reacted + ends)[upper], minlength=4).reshape(2, 2)
        if row is None and (cut := upper & reacted & ends).any():
            row = int(rows.row[cut.argmax()])
    idle, active = counts[:, 1] / counts.sum(axis=1).clip(1)
    if row is not None and counts.sum(axis=1).min() >= _FEWEST_UNITS and active > 0.95 > 0.5 > idle:
        raise table.fault(
            row,
            "ends at its reaction, as nearly all such displays do. Add the rows that were shown "
            "below it.",
        )


def _options(displays: Displays, arms: int, repeats: bool) -> list[Floats]:
    """Under each kind, how many things a row's propensity is the chance of one of."""
    choices = displays.choices(arms)[:, None] * np.ones(displays.length)
    left = choices if repeats else np.maximum(choices - np.arange(displays.length), 1)
    return [left, choices, left.prod(axis=1, where=displays.present, keepdims=True)]


def _require_kind(
    table: DisplayTable, layout: Layout, parts: Iterable[Displays], arms: int
) -> None:
    """The mean of 1 / propensity is the number of options, and less only if some have no chance."""
    rows, ratios, stated = np.zeros(GROUPS), np.zeros((3, GROUPS)), _KINDS.index(layout.kind)
    row = 0
    chances: Floats = np.zeros(0)  # of the longest display, which starts at that row
    for displays in parts:
        batch, lower = displays.rows, displays.rows.position > 0  # at the top, two kinds agree
        options = [displays.flat(each) for each in _options(displays, arms, layout.repeats)]
        rows += by_group(batch.unit, batch.weight * lower)
        for total, each in zip(ratios, options, strict=True):
            total += by_group(batch.unit, batch.weight * lower / (batch.propensity * each))
        if displays.sizes.max() > len(chances):
            start = displays.starts[displays.sizes.argmax()]
            row, chances = int(batch.row[start]), batch.propensity[start:][: displays.sizes.max()]
    if np.count_nonzero(rows) < _FEWEST_UNITS:
        return
    mean = ratios.sum(axis=1) / rows.sum()
    error = np.linalg.norm(ratios - mean[:, None] * rows, axis=1) / rows.sum()
    off = (mean - 1) / np.maximum(error, 1e-3 * mean)
    # A sample that lacks the rarest rows understates both the mean and its error, so a shortfall
    # is laid to the kind only where another kind explains it closely.
    fits = [k for k in range(3) if abs(off[k]) < _FITS and error[k] < _TOLERANCE and k != stated]
    too_high = off[stated] > _BEYOND_DOUBT and mean[stated] > 1 + _TOLERANCE
    if too_high or (abs(off[stated]) > _BEYOND_DOUBT and fits):
        raise table.fault(
            row,
            f"has the propensities {', '.join(f'{each:.3g}' for each in chances)}, and those of "
            f"the log cannot be {layout.kind}: weighted by 1 / propensity, its rows stand for "
            f"{mean[stated]:.3g} times the choices that there were. "
            + (
                f'They fit slot_propensity = "{_KINDS[fits[0]]}".'
                if fits
                else "Check `slot_propensity` and `candidates`."
            ),
        )
