"""Each test draws 200 logs. An interval that covers 95% falls below 90.5% once in 370 times."""

import numpy as np
import pytest
from scipy.stats import binom

from replay.estimators.frozen import logging_estimate
from tests.frozen.logs import SKEWED, BySegment, Environment, log_of, score, scores

LOGS, LEAST = 200, 0.905


def coverage_and_excess_width(intervals, truth):
    value, low, high = np.array(intervals).T
    return np.mean((low <= truth) & (truth <= high)), np.mean(high - low) / (3.92 * value.std())


def test_intervals_cover_and_are_tight_with_skewed_weights_and_a_wrong_model():
    rng, model = np.random.default_rng(0), BySegment([[0.3, 0.3], [0.3, 0.3]])
    methods = "ips", "snips", "dr", "sndr"
    found = [
        [e.interval for e in scores(log, "fixed:arm=0", *methods, reward_model=model)]
        for log in (SKEWED.log(rng, 600) for _ in range(LOGS))
    ]
    for intervals in zip(*found, strict=True):
        coverage, width = coverage_and_excess_width(intervals, 0.3)
        assert coverage >= LEAST
        assert width <= 1.5


def test_intervals_cover_when_rare_heavy_rows_are_the_ones_that_click():
    environment = Environment(np.array([[0.004, 0.02]]), np.array([[0.98, 0.02]]))
    rng = np.random.default_rng(1)
    intervals = [score(environment.log(rng, 3000), "uniform").interval for _ in range(LOGS)]
    assert coverage_and_excess_width(intervals, 0.012)[0] >= LEAST


def test_intervals_cover_real_rewards_of_both_signs():
    rng, rewards, chances = np.random.default_rng(2), [0, 0.3, 12.5, -1], [0.8, 0.1, 0.01, 0.09]
    logs = (
        log_of(rng.integers(3, size=500), rng.choice(rewards, 500, p=chances), 1 / 3)
        for _ in range(LOGS)
    )
    intervals = [score(log, "fixed:arm=0").interval for log in logs]
    assert coverage_and_excess_width(intervals, np.dot(rewards, chances))[0] >= LEAST


def test_a_fixed_arm_of_80_at_rare_clicks_has_a_mean_width_under_0_037():
    """10,000 rows at 0.4% clicks, averaged exactly over the arm's rows and clicks."""
    kept, clicks = np.meshgrid(np.arange(85, 166, 8), np.arange(7))
    chances = binom.pmf(kept, 10_000, 1 / 80) * binom.pmf(clicks, kept, 0.004)
    rows, widths = np.arange(10_000), []
    for shown, clicked in zip(kept.flat, clicks.flat, strict=True):
        log = log_of(np.where(rows < shown, 0, 1 + rows % 79), rows < clicked, 1 / 80)
        _, low, high = score(log, "fixed:arm=0").interval
        widths.append(high - low)
    assert np.average(widths, weights=chances.ravel()) <= 0.037


def learning_log(rng, rows, clicks):
    """Every 25 rows, 90% of the traffic goes to the arm that looks best."""
    arms, rewards, propensities = [], [], []
    shown, earned = np.ones(2), np.zeros(2)
    for _ in range(rows // 25):
        chances = np.where(np.arange(2) == (earned / shown).argmax(), 0.9, 0.1)
        arm = (rng.random(25) < chances[1]).astype(int)
        reward = rng.random(25) < clicks[arm]
        shown, earned = shown + np.bincount(arm, None, 2), earned + np.bincount(arm, reward, 2)
        arms, rewards = [*arms, *arm], [*rewards, *reward]
        propensities.extend(chances[arm])
    return log_of(arms, rewards, propensities, 2)


def test_intervals_cover_under_a_learning_logger():
    rng, clicks = np.random.default_rng(3), np.array([0.3, 0.3])
    intervals = [score(learning_log(rng, 500, clicks), "fixed:arm=1").interval for _ in range(LOGS)]
    assert coverage_and_excess_width(intervals, 0.3)[0] >= LEAST


def test_the_anytime_interval_survives_repeated_looks_and_the_plain_one_does_not():
    """At an error rate of 30%, 16 misses in 30 logs have a chance of 0.6%."""
    rng, misses = np.random.default_rng(4), {True: 0, False: 0}
    for _ in range(30):
        log = learning_log(rng, 3200, np.array([0.3, 0.3]))
        looks = [log.where(lambda batch, n=100 * 2**k: batch.row < n) for k in range(6)]
        for anytime in misses:
            found = (score(look, "fixed:arm=0", anytime=anytime).bounds(0.3) for look in looks)
            misses[anytime] += any(not low <= 0.3 <= high for low, high in found)
    assert misses[True] < 16 <= misses[False]


@pytest.mark.parametrize("scale", [1.0, -3.0])
def test_the_anytime_interval_is_about_twice_as_wide_even_at_rare_clicks(scale):
    rng = np.random.default_rng(5)
    arm, reward = rng.integers(20, size=400_000), scale * (rng.random(400_000) < 0.01)
    log = log_of(arm, reward, 0.05, rewards=(min(scale, 0), max(scale, 0)))
    for plain, anytime in (
        [score(log, "fixed:arm=0", anytime=each).interval for each in (False, True)],
        [logging_estimate(log, each).interval for each in (False, True)],
    ):
        assert anytime.low < plain.low < plain.high < anytime.high
        assert anytime.high - anytime.low < 2.3 * (plain.high - plain.low)
