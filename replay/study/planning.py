"""`replay.plan`: how long the next experiment must run, and what its exploring costs."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field

from replay.diagnostics.health import log_health
from replay.errors import InputError
from replay.estimators.frozen import logging_estimate
from replay.inference.comparison import ALPHA, z_of
from replay.inference.verdict import Z_POWER, rounded_up
from replay.log.log import Log, require_log
from replay.log.usable import usable_part
from replay.validation import Checked

EXPLORE = (0.02, 0.05, 0.1)
_MOSTLY_RANDOM = 0.5  # a logger that explores more has no choice of its own to keep


def _share(value: Any) -> Any:
    text = value.strip() if isinstance(value, str) else ""
    return float(text[:-1]) / 100 if text.endswith("%") else value


class _Wanted(Checked):
    lift: Annotated[float, BeforeValidator(_share), Field(gt=0, le=2)]
    explore: Annotated[
        list[Annotated[float, BeforeValidator(_share), Field(gt=0, le=1)]], Field(min_length=1)
    ]
    rows_per_day: Annotated[float, Field(gt=0)] | None


def plan(
    log: Log,
    lift: float | str = 0.05,
    explore: float | Sequence[float | str] = EXPLORE,
    rows_per_day: float | None = None,
) -> pl.DataFrame:
    """The rows that would show a lift four times in five, at each rate of exploring.

    The next log is taken to come from today's choices, with that share made at random. The policy
    to test is frozen, is tested alone, and never agrees with those choices: one that often does
    needs fewer rows.

    Args:
        log: From `read_log`. It gives the revenues, their spread, the arms on offer and the users.
        lift: As a share of what the next log earns: 0.05 or "5%".
        explore: The rates to compare.
        rows_per_day: By default the log's own, if it has dates.

    Returns:
        explore, rows, cost (the revenue that exploring gives up over them) and, if known, days.
    """
    rates = [explore] if isinstance(explore, float | int | str) else list(explore)
    wanted = _Wanted.checked({"lift": lift, "explore": rates, "rows_per_day": rows_per_day})
    log = usable_part(require_log(log))
    if log.propensity_kind == "none":
        raise InputError("A plan needs propensities, to tell what a random choice earns.")
    if not log.has_marginals:
        raise InputError("A plan for displays needs marginal propensities as `propensity`.")
    for check in (*log.checks, *log_health(log)):
        if check.status == "fail":
            raise InputError(f"No plan can be made until this is put right. {check.message}")
    earned, square, at_random, chosen, offers = _rates(log)
    if min(earned, chosen) <= 0:
        raise InputError("The log earns nothing on average, so a lift is no share of anything.")
    # A user's own rate cancels in a comparison, unless each user keeps to one arm.
    design_effect = logging_estimate(log).variance * len(log) / max(square - earned**2, 1e-300)
    inflation = max(min(design_effect, log.arm_design_effect), 1)
    rows = []
    for share in wanted.explore:
        logger = abs((1 - share) * chosen + share * at_random)
        better = logger * (1 + wanted.lift)
        spread = max(square * max(better / earned, 1e-3) - better**2, (square - earned**2) / 4)
        variance = spread * (offers / share - 1) * inflation
        needed = rounded_up(
            max((z_of(ALPHA) + Z_POWER) ** 2 * variance / (better - logger) ** 2, 1)
        )
        rows.append((share, needed, needed * share * max(chosen - at_random, 0.0)))
    table = pl.DataFrame(rows, ["explore", "rows", "cost"], orient="row")
    daily = wanted.rows_per_day or _rows_per_day(log)
    return table.with_columns(days=pl.col("rows") / daily) if daily else table


def _rates(log: Log) -> tuple[float, float, float, float, float]:
    """The mean reward and its square; that of random choices and of the others; arms on offer."""
    arms, totals, explored = len(log.problem.arms), np.zeros(6), 1.0
    by_arm = np.zeros((3, arms))
    for batch in log.batches():
        u, r = batch.weight, batch.reward
        offers = batch.offer_sizes(arms)
        w = u / batch.propensity / offers
        totals += u.sum(), u @ r, u @ r**2, w.sum(), w @ r, u @ offers
        by_arm += [np.bincount(batch.arm, each, arms) for each in (w, w * r, w * w)]
        explored = min(explored, float((batch.propensity * offers).min()))
    earned, square, _, _, offered = totals[1:] / totals[0]
    at_random = totals[4] / totals[3]
    if explored < _MOSTLY_RANDOM:
        return earned, square, at_random, (earned - explored * at_random) / (1 - explored), offered
    # The best arm stands in, shrunk by its noise.
    weight, reward, squares = by_arm[:, by_arm[0] > 0]
    lead, noise = reward / weight - at_random, (square - earned**2) * squares / weight**2 + 1e-300
    spread = max(np.mean(lead**2 - noise), 0)
    return earned, square, at_random, at_random + (lead * spread / (spread + noise)).max(), offered


def _rows_per_day(log: Log) -> float | None:
    if not log.timed or not log.timeline.dated:
        return None
    starts = log.timeline.starts
    # Whole dates stand for whole days.
    days = float(np.ptp(starts)) / 86_400 + bool((starts % 86_400 == 0).all())
    return log.summary.total_weight / days if days else None
