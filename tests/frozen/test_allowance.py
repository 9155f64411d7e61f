"""Intervals among users and with long tails, against textbook ones. Long runs are in calibrate."""

import numpy as np
import pytest
from scipy import stats

from replay.inference.comparison import Comparison
from tests.frozen.logs import log_of, score


def by_site(means, arms, size=200, **optional):
    site = np.repeat(np.arange(len(means)), size)
    reward = np.asarray(means)[site] + np.resize([-0.01, 0.01], len(site))
    return log_of(np.asarray(arms)[site], reward, 1 / len(set(arms)), user=site, **optional)


@pytest.mark.parametrize("sites", [6, 12, 60])
def test_few_users_give_at_least_students_interval_on_their_means(sites):
    means = np.random.default_rng(sites).normal(size=sites)
    arms = np.arange(sites) % 2
    first, second = (score(by_site(means, arms), f"fixed:arm={arm}") for arm in (0, 1))
    assert first.freedom == pytest.approx(sites / 2 - 1)
    assert first.variance == pytest.approx(stats.sem(means[::2]) ** 2)
    low, high = stats.ttest_ind(means[::2], means[1::2], equal_var=False).confidence_interval()
    gap = Comparison().difference(first, second)
    assert 0.95 < (gap.high - gap.low) / (high - low) < 2


def test_one_user_alone_shows_nothing():
    assert score(by_site([0.5], [0]), "fixed:arm=0").interval[1:] == (0, 1)


@pytest.mark.parametrize("clicks", [0, 5, 300])
@pytest.mark.parametrize("anytime", [False, True])
def test_repeating_every_row_adds_no_confidence(clicks, anytime):
    def interval(repeats, **user):
        reward = np.repeat(np.arange(2000) < clicks, repeats)
        log = log_of(np.zeros(len(reward), int), reward, 1.0, **user)
        return score(log, "fixed:arm=0", anytime=anytime).interval

    repeated = interval(10, user=np.arange(20_000) // 10)
    assert list(repeated) == pytest.approx(list(interval(1)), rel=0.02)


def test_a_payment_far_too_rare_for_a_policy_to_meet_does_not_rule_its_interval():
    rng = np.random.default_rng(0)
    arm = (rng.random(200_000) < 0.02) * 1
    reward = (rng.random(200_000) < 0.05) * rng.uniform(0.5, 1.5, 200_000)

    def high(jackpots):
        paid = reward.copy()
        paid[np.flatnonzero(arm == 0)[:jackpots]] = 500
        log = log_of(arm, paid, np.where(arm, 0.02, 0.98))
        return score(log, "fixed:arm=1").interval.high

    assert high(0) < high(1) < high(0) + 0.1  # the whole range would add 0.46
    # At this rate the policy's rows should hold two, so the bound must reach their worth.
    assert high(100) > 0.05 + 500 * 100 / 200_000
