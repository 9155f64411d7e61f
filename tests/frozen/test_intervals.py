import numpy as np
import pytest
from scipy.stats import beta, norm

from replay.inference.intervals import MeanBounds
from replay.log.splitting import GROUPS, by_group


def bounds_of(rewards, weights, reward_range):
    shares = weights / weights.sum()
    value = shares @ rewards
    return MeanBounds(value, shares * (rewards - value), shares.max(), reward_range)


def clopper_pearson(clicks, rows, alpha):
    low = beta.ppf(alpha / 2, clicks, rows - clicks + 1) if clicks else 0.0
    return low, beta.isf(alpha / 2, clicks + 1, rows - clicks) if clicks < rows else 1.0


COUNTS = [(0, 1), (1, 1), (0, 5), (5, 10), (0, 125), (1, 125), (3, 125), (100, 100), (300, 1000)]


@pytest.mark.parametrize("alpha", [0.5, 0.05, 1e-3, 1e-8])
@pytest.mark.parametrize(("clicks", "rows"), COUNTS)
def test_equal_weights_give_clopper_pearson_at_any_level(clicks, rows, alpha):
    rewards = (np.arange(rows) < clicks).astype(float)
    low, high = clopper_pearson(clicks, rows, alpha)
    found = bounds_of(rewards, np.ones(rows), (0, 1))(alpha)
    assert found == pytest.approx((low, high), abs=0.01 * (high - low))


def against_a_drawn_bootstrap(values, chances, alpha):
    rng = np.random.default_rng(0)
    weights = np.append(rng.lognormal(size=39), 15.0)
    rewards = np.append(rng.choice(values, 39, p=chances), 2.5)
    draws = rng.exponential(size=(200_000, 41)) * np.append(weights, weights.max())
    drawn = tuple(
        np.quantile(draws @ np.append(rewards, imagined) / draws.sum(axis=1), level)
        for imagined, level in ((-1, alpha / 2), (2.5, 1 - alpha / 2))
    )
    return bounds_of(rewards, weights, (-1, 2.5))(alpha), drawn


@pytest.mark.parametrize("alpha", [0.05, 0.002])
def test_heavy_weights_match_a_drawn_bootstrap(alpha):
    found, (low, high) = against_a_drawn_bootstrap([-1, 2.5], [0.9, 0.1], alpha)
    assert found == pytest.approx((low, high), abs=0.015 * (high - low))


@pytest.mark.parametrize("alpha", [0.05, 0.002])
def test_rewards_inside_the_range_err_a_little_on_the_wide_side(alpha):
    found, (low, high) = against_a_drawn_bootstrap([0, 0.3, 2.5, -1], [0.7, 0.1, 0.1, 0.1], alpha)
    assert found[0] <= low < high <= found[1]
    assert found[1] - found[0] <= 1.12 * (high - low)


def test_extra_variance_alone_gives_a_normal_interval():
    bounds = MeanBounds(0.3, np.zeros(GROUPS), 0.0, (0, 1), extra_variance=1e-4)
    assert bounds(0.01) == pytest.approx(norm.interval(0.99, 0.3, 0.01), abs=1e-5)


def test_no_spread_and_no_room_give_a_point():
    assert MeanBounds(1.0, np.zeros(5), 0.1, (1, 1))(0.05) == (1, 1)
    assert MeanBounds(0.5, np.zeros(5), 0.0, (0, 1))(0.05) == (0.5, 0.5)


def test_a_value_out_of_range_stays_inside_its_interval():
    low, high = MeanBounds(1.5, np.array([0.01, -0.01]), 0.01, (0, 1))(0.05)
    assert (low, high) == (1, 1.5)


def test_grouping_rows_hardly_moves_the_interval():
    rng = np.random.default_rng(1)
    rewards, weights = (rng.random(50_000) < 0.01).astype(float), rng.uniform(0.2, 5, 50_000)
    rows = bounds_of(rewards, weights, (0, 1))
    groups = by_group(np.arange(50_000), rows.influence)
    low, high = rows(0.05)
    found = MeanBounds(rows.value, groups, rows.unseen_weight, (0, 1))(0.05)
    assert found == pytest.approx((low, high), abs=0.02 * (high - low))
