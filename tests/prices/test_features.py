import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import replay
from replay.model.boosting import fit_boosted


def matched(arm_width, context_width, effect):
    """Clicks follow the product of the last arm feature and the last context column."""
    rng, rows = np.random.default_rng(0), 6000
    of_arms, context = rng.normal(size=(30, arm_width)), rng.normal(size=(rows, context_width))
    clicks, arm = (
        expit(-1.5 + effect * context[:, -1:] * of_arms[:, -1]),
        rng.integers(30, size=rows),
    )
    clicked = rng.random(rows) < clicks[np.arange(rows), arm]
    table = pl.DataFrame({"ad": arm, "click": clicked, "x": context})
    arms = pl.DataFrame({"ad": range(30), "traits": of_arms})
    roles = {"action": "ad", "outcome": "click", "propensity": "uniform", "context": "x"}
    return table, replay.read_log(table, **roles, arm_features=arms), clicks


@pytest.mark.parametrize("widths", [(9, 9), (20, 40)])
def test_shared_weights_personalise_past_64_products(widths):
    table, log, clicks = matched(*widths, 1)
    chances = replay.train(log, "greedy", explore=0).probabilities(table[:500]).to_numpy()
    assert np.sum(chances * clicks[:500]) > 0.85 * clicks[:500].max(axis=1).sum()


def test_of_too_many_products_the_idle_are_left_out():
    assert matched(20, 40, 0)[1].problem.features.dimension == 1 + 20 + 40


def test_trees_bend_a_candidate_feature_in_a_log_without_candidates():
    rng, rows = np.random.default_rng(0), 8000
    quality, arm = rng.normal(size=(rows, 3)), rng.integers(3, size=rows)
    clicks = np.where(np.abs(quality) < 0.5, 0.5, 0.05)
    clicked = rng.random(rows) < clicks[np.arange(rows), arm]
    table = pl.DataFrame({"ad": arm, "click": clicked, "quality": quality})
    roles = {"action": "ad", "outcome": "click", "propensity": "uniform"}
    log = replay.read_log(table, **roles, candidate_features="quality")
    batch = next(log.batches())
    model = fit_boosted(log.problem, log.encoding, batch, 0)
    predicted = model.expected_revenue(batch)
    assert np.abs(predicted - clicks).mean() < 0.04
    np.testing.assert_allclose(
        model.expected_revenue(batch.offering(2 - arm))[:, 0], predicted[np.arange(rows), 2 - arm]
    )
