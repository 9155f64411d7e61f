"""Whether a log's latest rows still wait for their outcomes.

An outcome that comes after a delay is missing from the rows nearest the export, so its rate falls
ever faster towards the log's end. That shape is set against those of trends and sudden changes.
"""

from functools import partial

import numpy as np
from scipy.special import bdtr, xlogy

from replay.arrays import Flags, Floats
from replay.checks import Check
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.timeline import Timeline

_PERIODS = 40
_ELAPSED = (np.arange(_PERIODS) + 0.5) / _PERIODS
_LATEST, _EARLIER = _ELAPSED > 0.9, _ELAPSED < 0.5
_FEWEST_EVENTS = 40
_EVIDENCE = 10.0  # the log-likelihood over a steady rate
_MATERIAL = 0.03  # the share of revenue that is missing
_LEAST_KEPT = 0.25
_DELAYS = np.geomspace(0.005, 1, 24)  # means, as shares of the log
_WAITING = 1 - np.exp(-(1 - _ELAPSED) / _DELAYS[:, None])
_OTHER_SHAPES = np.vstack(
    [
        np.exp(-np.linspace(0, 5, 26)[:, None] * _ELAPSED),
        1 - np.linspace(0, 0.8, 9)[:, None] * _ELAPSED,
        *(np.where(np.tri(_PERIODS), 1, after)[:-2] for after in (0.001, 0.1, 0.2, 0.35, 0.5)),
    ]
)


def mature_part(log: Log) -> tuple[Log, list[Check]]:
    """The rows in which 95% of the outcomes have arrived, or the earliest if there are too few."""
    if not log.timed or not log.settings.get("time"):
        return log, []
    counts, problem = _counts(log), log.problem
    # All arms together come last. They show a delay that each has too few outcomes to show.
    series = np.concatenate([counts, counts.sum(axis=0, keepdims=True)])
    found = []
    for arm, outcome in np.argwhere(series.sum(axis=2) >= _FEWEST_EVENTS):
        events, rows = series[arm, outcome], series[arm].sum(axis=0)
        if not outcome or (place := _delay(events, rows)) is None:
            continue
        missing = events.sum() * (rows.sum() / (rows @ _WAITING[place]) - 1)
        earned = series[arm].sum(axis=1) @ abs(problem.revenue)
        alone = arm < len(counts) and _differs(series[arm], series[-1] - series[arm], outcome)
        if missing * abs(problem.revenue[outcome]) > _MATERIAL * earned and (
            alone or arm == len(counts)
        ):
            found.append((alone, _DELAYS[place], arm, outcome))
    if not found:
        return log, []

    alone, _, arm, outcome = max(found)
    mature = 1 - 3 * max(delay for _, delay, _, _ in found)
    events, rows = series[arm, outcome], series[arm].sum(axis=0)
    before, after = (events[part].sum() / rows[part].sum() for part in (_EARLIER, _LATEST))
    message = (
        f"Recent outcomes look unfinished: the rate of '{problem.outcomes[outcome]}'"
        + (f" on arm '{problem.arms[arm]}'" if alone else "")
        + f" falls from {before:.3g} in the log's first half to {after:.3g} in its last tenth."
    )
    if mature < _LEAST_KEPT and not alone:
        message += " All arms fall alike, so their ranking stands, but revenues are too low."
        return log, [Check("unfinished outcomes", "warn", message)]
    kept = max(mature, _LEAST_KEPT)
    part = log.where(partial(_is_before, log.timeline, kept))
    if len(part) < 2:
        return log, [Check("unfinished outcomes", "fail", message)]
    message += f" Only the {len(part):,} oldest rows, up to {log.timeline.when(kept)}, are used."
    if mature < _LEAST_KEPT:
        message += " Even those may lack some. Export the log again when they have arrived."
    return part, [
        Check("unfinished outcomes", "warn" if mature >= _LEAST_KEPT else "fail", message)
    ]


def _counts(log: Log) -> Floats:
    """Rows by arm, outcome and period."""
    shape = len(log.problem.arms), len(log.problem.outcomes), _PERIODS
    counts = np.zeros(shape)
    for batch in log.batches():
        period = (log.timeline.elapsed(batch) * _PERIODS).astype(np.intp)
        np.add.at(counts, (batch.arm, batch.outcome, period), 1)
    return counts


def _delay(events: Floats, rows: Floats) -> int | None:
    """The place in _DELAYS of the one that explains the rate's fall, if any explains it best."""

    def log_likelihoods(shapes: Floats) -> Floats:
        expected = shapes * rows * events.sum() / (shapes @ rows)[:, None]
        return xlogy(events, expected).sum(axis=1)

    if not rows[_LATEST].any() or not events[_EARLIER].any():
        return None
    before, after = (events[part].sum() / rows[part].sum() for part in (_EARLIER, _LATEST))
    waiting, others = log_likelihoods(_WAITING), log_likelihoods(_OTHER_SHAPES)
    # Repeat users and daily cycles scatter the counts more than chance does.
    steady = rows[_EARLIER] * before
    scatter = max(
        float(np.mean((events[_EARLIER] - steady)[steady > 0] ** 2 / steady[steady > 0])), 1
    )
    best = int(waiting.argmax())
    explained = (waiting[best] - others[0]) / scatter > _EVIDENCE and waiting[
        best
    ] > others.max() - 1
    return best if explained and after < 0.9 * before else None


def _differs(own: Floats, rest: Floats, outcome: int) -> bool:
    """Whether the arm's rate falls further than that of the others, into the last quarter."""
    late = _ELAPSED > 0.75
    if not (rest[outcome, ~late].any() and rest[:, late].any()):
        return True
    rates = [rest[outcome, part].sum() / rest[:, part].sum() for part in (late, ~late)]
    exposure = own[:, late].sum() * rates[0], own[:, ~late].sum() * rates[1]
    chance = bdtr(own[outcome, late].sum(), int(own[outcome].sum()), exposure[0] / sum(exposure))
    return bool(chance < 0.005)


def _is_before(timeline: Timeline, elapsed: float, batch: Batch) -> Flags:
    return timeline.elapsed(batch) < elapsed
