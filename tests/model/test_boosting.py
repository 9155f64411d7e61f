"""Boosted trees on generated logs whose truth is known."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest
import xgboost
from scipy.special import expit

import replay
from replay.log.batch import Batch, no_slots
from replay.log.features import per_arm_features, shared_features
from replay.log.problem import Problem
from replay.model.boosting import BOOSTED, fit_boosted, source_columns
from replay.model.confounding import weights_matter
from replay.model.growing import Task, boost, exported
from replay.model.rule_tree import fit_rules
from replay.runtime.archive import Archive

FILE = Archive("test", 1, "test")


def problem_of(arms, width, revenue=(0.0, 1.0), features=None):
    names = tuple(map(str, range(max(arms, width, len(revenue)))))
    features = features or per_arm_features(arms, width)
    outcomes, span = names[: len(revenue)], (min(revenue), max(revenue))
    return Problem(names[:arms], outcomes, np.array(revenue), features, names[:width], 1.0, span)


def uniform_rows(chances, context, rng, **optional):
    rows, arms = chances.shape
    arm = rng.integers(arms, size=rows)
    click = rng.random(rows) < chances[np.arange(rows), arm]
    return Batch.of(arm, click, click, 1 / arms, context=context, **optional)


def fitted(table, **roles):
    log = replay.read_log(table, action="arm", propensity="uniform", **roles)
    rows = Batch.concatenate(list(log.batches(source_columns(log.encoding))))
    return log, rows, fit_boosted(log.problem, log.encoding, rows, 0)


@pytest.fixture(scope="module")
def corner():
    """Arm 1 is best in one corner of the context, which no sum of curves describes."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 3))
    inside = (x[:, 0] > 0) & (x[:, 1] > 0)
    chances = np.column_stack([0.2 + 0 * inside, 0.1 + 0.4 * inside, 0.1 + 0 * inside])
    rows = uniform_rows(chances, x, rng)
    return rows, chances, fit_boosted(problem_of(3, 3), None, rows, 0)


def test_exported_trees_agree_with_the_library():
    rng = np.random.default_rng(0)
    of_arms = np.column_stack([np.arange(12), rng.normal(size=12)]).astype("f4")
    of_rows = np.column_stack([rng.integers(5, size=3000) / 3, rng.integers(70, size=3000)])
    of_rows, arm = of_rows.astype("f4"), rng.integers(12, size=3000)
    x, levels = np.hstack([of_arms[arm], of_rows]), [12, 0, 0, 72]
    y = (arm % 3) * x[:, 2] + (x[:, 3] % 2) * x[:, 1] + rng.normal(size=3000)
    booster = boost(Task(x, levels, y, 0 * y, 1 + 0 * y, rng.random(3000) < 0.2), 0)
    forest = exported(booster, levels, 1)
    assert set(forest.predictor) == {-1, 0, 1, 2, 3}

    of_rows = of_rows[:600]
    of_rows[:20, 1] = 71  # a level that training never met
    pairs = np.hstack([np.repeat(of_arms, 600, axis=0), np.tile(of_rows, (12, 1))])
    kinds = {"feature_types": list("cqqc"), "enable_categorical": True}
    theirs = booster.predict(xgboost.DMatrix(pairs, base_margin=np.zeros(7200), nthread=1, **kinds))
    ours = forest.sums(of_arms, no_slots(600), of_rows, np.zeros((600, 0), "i4"), 2)
    assert not ours[0].any()
    np.testing.assert_allclose(ours[1].ravel(), theirs, atol=1e-5)
    for slots in (1, 5):  # pair by pair, and shared among arms
        offered = rng.integers(12, size=(600, slots))
        some = forest.sums(of_arms, no_slots(600), of_rows, offered, 2)[1]
        np.testing.assert_array_equal(some, ours[1][offered.T, np.arange(600)])


def test_trees_find_what_the_linear_model_cannot(corner):
    rows, chances, model = corner
    assert np.mean(model.expected_revenue(rows).argmax(axis=1) == chances.argmax(axis=1)) > 0.95
    linear = replace(model, forest=model.forest.joined([]))
    errors = [np.mean((each.expected_revenue(rows) - chances) ** 2) for each in (model, linear)]
    assert errors[0] < 0.4 * errors[1]


def test_it_stays_the_mnl_where_effects_are_linear():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(20_000, 3))
    chances, problem = expit(x @ rng.normal(0, 0.4, (3, 4)) - 2), problem_of(4, 3)
    rows = uniform_rows(chances, x, rng)
    model, mnl = fit_boosted(problem, None, rows, 0), replay.fit(replay.Log(problem, rows))
    assert not len(model.forest.value)
    errors = [np.mean((each.expected_revenue(rows) - chances) ** 2) for each in (model, mnl)]
    assert errors[0] < 1.3 * errors[1]


def test_a_curve_needs_no_trees():
    rng = np.random.default_rng(2)
    x = rng.normal(40, 10, (5_000, 1))
    chances = np.hstack([0.25 + 0 * x, 0.1 + 0.4 * np.exp(-(((x - 40) / 10) ** 2))])
    rows = uniform_rows(chances, x, rng)
    model = fit_boosted(problem_of(2, 1), None, rows, 0)
    linear = replace(model, forest=model.forest.joined([]))
    assert np.abs(linear.expected_revenue(rows) - chances).mean() < 0.025


def test_predictions_ignore_order_batching_threads_and_storage(corner, tmp_path):
    rows, _, model = corner
    some, rng = rows.take(slice(700)), np.random.default_rng(0)
    expected = model.expected_revenue(some)
    FILE.write(tmp_path / "model", FILE.packed(model, BOOSTED, {}))
    again = fit_boosted(problem_of(3, 3), None, rows.take(rng.permutation(len(rows))), 0)
    copies = [FILE.read(tmp_path / "model", BOOSTED), pickle.loads(pickle.dumps(model)), again]
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(lambda each: each.expected_revenue(some), [model, model, *copies]):
            np.testing.assert_array_equal(found, expected)
    np.testing.assert_allclose(model.expected_revenue(some.take(slice(1))), expected[:1])
    offered = replace(some, candidates=np.tile(np.int32([2, 0, -1]), (700, 1)))
    np.testing.assert_allclose(model.expected_revenue(offered), expected[:, [2, 0, 0]] * [1, 1, 0])
    np.testing.assert_allclose(model.probabilities(offered).sum(axis=2), [[1, 1, 0]] * 700)


@pytest.mark.parametrize("part", ["predictor", "output", "first_level"])
def test_trees_that_would_read_out_of_bounds_are_refused(corner, part):
    forest = corner[2].forest
    with pytest.raises(ValueError, match="do not fit"):
        replace(corner[2], forest=forest._replace(**{part: getattr(forest, part) + 1000}))


def test_hundreds_of_levels_are_used_and_rare_ones_are_not_stored(tmp_path):
    rng, size = np.random.default_rng(0), 30_000
    city, arm = rng.integers(200, size=size), rng.integers(2, size=size)
    names = [f"person{i}@example.com" if i % 100 == 0 else f"City{c}" for i, c in enumerate(city)]
    click = rng.random(size) < np.where(city % 2 == arm, 0.5, 0.1)
    table = pl.DataFrame({"arm": arm, "city": names, "click": click, "day": ["a", "b"] * 15_000})
    log, rows, model = fitted(table, outcome="click", context=["city", "day"])
    assert source_columns(log.encoding) == model.columns == ("city",)
    assert np.mean(model.expected_revenue(rows).argmax(axis=1) == city % 2) > 0.95

    fresh = pl.DataFrame({"city": ["CITY7 ", "Atlantis", None], "day": "a"})
    revenue = model.expected_revenue(replace(log.encoding.encode(fresh), table=fresh))
    assert revenue[0, 1] > revenue[0, 0] + 0.2
    assert ((revenue > 0.05) & (revenue < 0.6)).all()
    with pytest.raises(replay.InputError, match="needs the column 'city'"):
        model.expected_revenue(replace(rows, table=None))
    FILE.write(tmp_path / "model", FILE.packed(model, BOOSTED, {}))
    index = ZipFile(tmp_path / "model").read("test.json").decode()
    assert "city7" in index and "example.com" not in index


def test_a_rare_costly_outcome_counts_and_so_do_row_weights():
    rng, size = np.random.default_rng(0), 60_000
    x, arm = rng.normal(size=(size, 2)), rng.integers(2, size=size)
    inside = (x[:, 0] > 0) & (x[:, 1] > 0)
    click, hide, draw = 0.1 + 0.1 * arm, 0.01 + 0.15 * arm * inside, rng.random(size)
    outcome = np.select([draw < click, draw < click + hide], [1, 2])
    revenue, weight = np.array([0.0, 1.0, -2.0]), np.where(outcome, 1, 4)
    rows = Batch.of(arm, outcome, revenue[outcome], 0.5, context=x, weight=weight)
    model = fit_boosted(
        problem_of(2, 2, revenue), None, rows.take(rng.random(size) < 1 / weight), 0
    )
    expected = model.expected_revenue(rows)
    assert np.mean(expected.argmax(axis=1) == ~inside) > 0.95
    assert expected[:, 0].mean() == pytest.approx(0.08, abs=0.01)
    np.testing.assert_allclose(model.probabilities(rows) @ revenue, expected, atol=1e-12)


@pytest.mark.parametrize("roles", [{"outcome": "bought"}, {}])
def test_postage_is_charged_to_the_arm_that_pays_it(roles):
    rng, size = np.random.default_rng(0), 20_000
    mailed = rng.integers(2, size=size)
    bought = rng.random(size) < 0.02 + 0.01 * mailed
    profit = bought * rng.gamma(4, 2.5, size) - 0.5 * mailed
    table = pl.DataFrame({"arm": mailed, "bought": bought, "profit": profit, "x": rng.random(size)})
    _, rows, model = fitted(table, reward="profit", context=["x"], **roles)
    np.testing.assert_allclose(model.expected_revenue(rows).mean(axis=0), [0.2, -0.2], atol=0.06)


def test_a_continuous_reward_is_followed():
    rng, size = np.random.default_rng(0), 10_000
    x, arm = rng.normal(size=(size, 2)), rng.integers(2, size=size)
    truth = 100 * np.column_stack([x[:, 0], 3.0 * ((x[:, 0] > 0) & (x[:, 1] > 0))])
    paid = truth[np.arange(size), arm] + rng.normal(0, 100, size)
    table = pl.DataFrame({"arm": arm, "paid": paid, "u": x[:, 0], "v": x[:, 1]})
    _, rows, model = fitted(table, reward="paid", context=["u", "v"])
    assert np.mean((model.expected_revenue(rows) - truth) ** 2) < 0.06 * truth.var()


def test_arm_features_speak_for_arms_never_shown():
    rng = np.random.default_rng(0)
    quality, x = np.linspace(-1, 1, 20), rng.normal(size=(8_000, 1))
    features = shared_features(np.column_stack([np.ones(20), quality]), 1)
    chances = expit(x * quality - 1)
    rows = uniform_rows(chances, x, rng)
    model = fit_boosted(problem_of(20, 1, features=features), None, rows.take(rows.arm < 18), 0)
    assert np.abs(model.expected_revenue(rows) - chances)[:, 18:].mean() < 0.03


def logged_greedily(rng, size, knows):
    """Arm 0 clicks at 10%. Arm 1 clicks at 20% for a hidden fifth of people, and else at 2%."""
    keen = rng.random(size) < 0.2
    favoured = keen if knows else rng.random(size) < 0.2
    arm = np.where(rng.random(size) < 0.1, rng.integers(2, size=size), favoured)
    click = rng.random(size) < np.where(arm, np.where(keen, 0.2, 0.02), 0.1)
    return Batch.of(arm, click, click, np.where(arm == favoured, 0.95, 0.05))


def test_a_logger_that_knew_more_is_allowed_for():
    rows = logged_greedily(np.random.default_rng(0), 40_000, knows=True)
    assert rows.reward[rows.arm == 1].mean() > 0.15
    revenue = fit_boosted(problem_of(2, 0), None, rows, 0).expected_revenue(rows)[0]
    np.testing.assert_allclose(revenue, [0.1, 0.056], atol=0.015)


def test_weights_seldom_matter_by_chance():
    """At the stated 0.2%, more than 3 alarms in 200 logs has a chance under 0.1%."""
    rng = np.random.default_rng(0)
    logs = (logged_greedily(rng, 2_000, knows=False) for _ in range(200))
    assert sum(weights_matter(rows, np.zeros(len(rows))) for rows in logs) <= 3
    rows = logged_greedily(rng, 20_000, knows=True)
    assert weights_matter(rows, np.zeros(len(rows)))
    assert not weights_matter(replace(rows, propensity=rows.propensity * np.nan), rows.reward * 0)


def test_a_bias_smaller_than_the_noise_of_weighting_is_left():
    """Each of 100 arms is off by half a standard error, which together is far beyond chance."""
    rng, arm = np.random.default_rng(0), np.arange(20_000) % 100
    rare = np.arange(20_000) // 100 % 2 == 1
    rows = Batch.of(arm, 0, rng.normal(size=20_000), np.where(rare, 0.001, 0.02))
    assert not weights_matter(rows, 0.08 * rare)
    assert weights_matter(rows, 0.3 * rare)


@pytest.mark.parametrize(
    ("size", "arms", "width", "rate"),
    [(0, 3, 2, 0.1), (1, 3, 2, 1.0), (5, 9, 2, 0.5), (2_000, 3, 2, 0.0), (2_000, 1, 2, 0.3),
     (2_000, 3, 0, 0.3), (3_000, 1_000, 1, 0.1)],
)  # fmt: skip
def test_both_models_always_answer(size, arms, width, rate):
    rng, problem = np.random.default_rng(0), problem_of(arms, width)
    rows = uniform_rows(np.full((size, arms), rate), rng.normal(size=(size, width)), rng)
    fresh = Batch.of(np.zeros(50), 0, 0, np.nan, context=rng.normal(size=(50, width)))
    model = fit_boosted(problem, None, rows, 0)
    revenue = model.expected_revenue(fresh)
    assert revenue.shape == (50, arms)
    assert np.abs(revenue - rate).mean() < (0.05 if size > 1_000 else 0.5)
    rules = fit_rules(problem, None, rows, model, 0)
    assert not rules.sees_context and rules.scores(fresh).shape == (50, arms)


def test_the_column_that_matters_is_found_among_many():
    rng, problem = np.random.default_rng(0), problem_of(2, 500)
    x = rng.normal(size=(3_000, 500))
    chances = expit(np.outer(x[:, 440], [-1, 1]))
    rows = uniform_rows(chances, x, rng)
    model = fit_boosted(problem, None, rows, 0)
    fresh = replace(rows, context=rng.normal(size=x.shape).astype("f4"))
    best = fresh.context[:, 440] > 0
    for scores in (model.expected_revenue, fit_rules(problem, None, rows, model, 0).scores):
        assert np.mean(scores(fresh).argmax(axis=1) == best) > 0.85
