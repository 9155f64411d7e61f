"""Whether a log changes over time so much that shuffling it would mislead."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from replay.arrays import Floats
from replay.checks import Check
from replay.inference.sums import WeightedSums
from replay.log.log import Log

_PERIODS = 8
_FALSE_ALARMS = 0.005  # for each of the two tests
# Any large log drifts a little. It matters once it is this share of the mean size of a reward.
_MATERIAL = 0.1
_FEWEST_PAYING_ROWS = 5  # expected in a cell, for the chi-square law to hold


def time_order(log: Log, order: str) -> tuple[bool, list[Check]]:
    """Without a time column the order of the rows says nothing, unless the user says it does."""
    if not log.timed or log.propensity_kind == "none":
        return order == "time", []
    drift = drift_check(log)
    in_time_order = order == "time" or (order, drift.status) == ("auto", "warn")
    if drift.status == "warn":
        then = "replayed in time order" if in_time_order else "shuffled anyway, which hides that"
        drift = replace(drift, message=f"{drift.message} Learners are {then}.")
    return in_time_order, [drift]


def drift_check(log: Log) -> Check:
    """Compares eight equal periods: in what each arm earns, and in which arms are on offer."""
    sums, offers = _period_sums(log)
    effect = _design_effect(log)
    sums[-1] *= effect  # of squared weights, which set the count of rows
    if offers.any() and (change := _change_in_offers(offers / log.arm_design_effect)) > _MATERIAL:
        found = f"Arms come and go: {change:.0%} of a period's offers differ from the whole log's."
        return Check("drift", "warn", found, value=change)
    # The arms together show a drift that each has too few clicks to show.
    change = max(_change_in_rewards(sums), _change_in_rewards(sums.sum(axis=2, keepdims=True)))
    if change > _MATERIAL:
        found = f"What the arms earn moves by about {change:.0%} from period to period."
        return Check("drift", "warn", found, value=change)
    return Check("drift", "pass", "The log shows no drift large enough to matter.", value=change)


def _design_effect(log: Log) -> float:
    """A user's rows come in bursts, which is no drift."""
    if not log.users:
        return 1.0
    sums = WeightedSums(log.problem, {})
    for batch in log.batches():
        sums.add(batch, np.ones(len(batch)), None, None)
    return sums.allowance(log).design_effect


def _period_sums(log: Log) -> tuple[Floats, Floats]:
    arms = len(log.problem.arms)
    sums, offers, seen = np.zeros((5, _PERIODS * arms)), np.zeros(_PERIODS * arms), 0
    for batch in log.batches():
        first_cell = np.arange(seen, seen + len(batch)) * _PERIODS // len(log) * arms
        seen += len(batch)
        # Weights keep a logger that changes its targeting from looking like drift.
        w, r = batch.weight / batch.propensity, batch.reward
        for total, terms in zip(sums, (w, w * r, w * abs(r), w * r * r, w * w), strict=True):
            total += np.bincount(first_cell + batch.arm, terms, len(total))
        offered = (first_cell[:, None] + batch.candidates)[batch.candidates >= 0]
        offers += np.bincount(offered, minlength=len(offers))
    return sums.reshape(5, _PERIODS, arms), offers.reshape(_PERIODS, arms)


def _change_in_rewards(sums: Floats) -> float:
    """The spread of mean rewards across periods, beyond noise, over the mean size of a reward."""
    weight, reward, size, square, weight_square = sums
    with np.errstate(divide="ignore", invalid="ignore"):
        total = weight.sum(axis=0)
        mean = reward.sum(axis=0) / total
        rows = np.nan_to_num(weight**2 / weight_square)
        row_variance = square.sum(axis=0) / total - mean**2
        usable = rows * size.sum(axis=0) ** 2 / square.sum(axis=0) / total >= _FEWEST_PAYING_ROWS
        usable &= row_variance > 1e-12
        precision = np.where(usable, rows / row_variance, 0)
        means = np.where(usable, reward / weight, 0)
        centre = np.nan_to_num((precision * means).sum(axis=0) / precision.sum(axis=0))
    statistic = (precision * (means - centre) ** 2).sum()
    freedom = (usable.sum(axis=0) - 1).clip(0).sum()
    if not freedom or chdtrc(freedom, statistic) > _FALSE_ALARMS:
        return 0.0
    return float(np.sqrt((statistic - freedom) / precision.sum()) * weight.sum() / size.sum())


def _change_in_offers(offers: Floats) -> float:
    """The mean share of a period's offers that is out of place, beyond what chance would leave."""
    offers = offers[offers.any(axis=1)][:, offers.any(axis=0)]
    expected = np.outer(offers.sum(axis=1), offers.sum(axis=0)) / offers.sum()
    freedom = (offers.shape[0] - 1) * (offers.shape[1] - 1)
    if not freedom or chdtrc(freedom, ((offers - expected) ** 2 / expected).sum()) > _FALSE_ALARMS:
        return 0.0
    by_chance = np.minimum(np.sqrt(2 / np.pi * expected), 2 * expected)
    return float((abs(offers - expected) - by_chance).sum() / (2 * offers.sum()))
