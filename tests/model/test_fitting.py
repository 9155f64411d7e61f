from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import replay
from replay.model import design, fitting
from replay.simulation.logs import generated_log
from replay.simulation.synthetic import random_environment
from tests.model.logs import ad_log, ad_table, true_chances

ARM_FEATURES = pl.DataFrame({"ad": ["a", "b", "c"], "price": [5.0, 20.0, 35.0]})


def predicted(truth, table):
    return truth.predict(table).select("p_none", "p_click", "p_hide").to_numpy()


def test_without_shrinking_each_arm_is_its_own_regression_in_the_users_units():
    table = ad_table()
    found = replay.fit(ad_log(table), shrink=False).coefficients.filter(arm="b")
    rows = table.filter(ad="b")
    terms = {"constant": np.ones(len(rows)), "age": rows["age"]}
    terms |= {f"device={name}": rows["device"] == name for name in ("phone", "desktop", "tablet")}
    x = np.column_stack([terms[name] for name in found["feature"].unique(maintain_order=True)])
    expected = replay.fit_mnl(
        x, rows["reaction"].replace_strict({"none": 0, "click": 1, "hide": 2})
    )
    np.testing.assert_allclose(found["coefficient"], expected.coef.ravel(), atol=1e-3)
    np.testing.assert_allclose(found["stderr"], expected.stderr.ravel(), rtol=1e-3)


def test_shared_coefficients_add_up_to_the_prediction():
    truth = replay.fit(ad_log(context=["age"], arm_features=ARM_FEATURES))
    rows = truth.coefficients.filter(pl.col("arm").fill_null("c") == "c", outcome="click")
    values = {"constant": 1, "age": 30, "price": 35, "price * age": 35 * 30, "arm effect": 1}
    logit = rows["feature"].replace_strict(values) @ rows["coefficient"]
    none, click, _ = predicted(truth, pl.DataFrame({"ad": ["c"], "age": [30]}))[0]
    assert len(rows) == 5
    assert logit == pytest.approx(np.log(click / none), abs=1e-5)


def test_the_posterior_matches_dense_algebra():
    truth = replay.fit(ad_log())
    (score, curvature), posterior = truth.quadratic, truth.posterior
    arms, height, width = curvature.cross.shape
    cross = curvature.cross.reshape(-1, width)
    own = np.einsum("ab,aij->aibj", np.eye(arms), curvature.own).reshape(len(cross), -1)
    prior = posterior.prior
    variance = np.append(prior.common_variance, np.tile(prior.own_variance.ravel(), arms))
    covariance = np.linalg.inv(
        np.block([[curvature.common, cross.T], [cross, own]]) + np.diag(1 / variance)
    )
    mode = covariance @ np.append(score.common + prior.mean / prior.common_variance, score.own)
    np.testing.assert_allclose(np.append(*posterior.mode), mode, atol=1e-8)
    last = slice(-height, None)
    np.testing.assert_allclose(posterior.own_covariance[-1], covariance[last, last], atol=1e-10)
    rng = np.random.default_rng(0)
    draws = np.array([np.append(*posterior.draw(rng)) for _ in range(3000)])
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mode).T)
    assert np.abs(np.cov(whitened) - np.eye(len(mode))).max() < 0.12  # over 4.6 standard errors


def test_the_spread_of_arms_is_learned():
    """With 300 arms its standard error is about 0.025."""
    for spread, most in ((0.5, 0.08), (0.0, 0.12)):
        truth = replay.fit(generated_log(random_environment(300, 0, [-2.0], spread, 0), 60_000, 0))
        assert abs(np.sqrt(truth.shrinkage.variance[0]) - spread) < most


def test_coefficient_intervals_cover():
    """Of 1,200 nominal 95% intervals, under 90% would cover by a chance far below 0.001."""
    covered = []
    for seed in range(30):
        environment = random_environment(10, 3, [-2.0], 0.3, 0.15, seed)
        table = replay.fit(generated_log(environment, 5000, seed)).coefficients
        errors = (table["coefficient"] - environment.theta.ravel()) / table["stderr"]
        covered += list(errors.abs() < 1.96)
    assert 0.9 < np.mean(covered) < 0.99


def test_streaming_gives_the_fit_in_memory(monkeypatch):
    log = generated_log(random_environment(5, 3, [-2.0, -4.0], 0.5, 0.3), 80_000, 0)
    whole = replay.fit(log)
    monkeypatch.setattr(fitting, "SAMPLE_ROWS", 5000)
    streamed = replay.fit(log)
    gap = streamed.coefficients["coefficient"] - whole.coefficients["coefficient"]
    assert (gap / whole.coefficients["stderr"]).abs().max() < 0.1
    assert streamed.passes <= 5


def test_weights_undo_downsampling_and_their_scale_adds_no_confidence():
    table = ad_table(30_000).with_row_index()
    thin = table.filter((pl.col("reaction") != "none") | (pl.col("index") % 5 == 0))
    thin = thin.with_columns(w=pl.when(reaction="none").then(5.0).otherwise(1.0))
    truth = replay.fit(ad_log(thin, weight="w"))
    assert np.abs(predicted(truth, table) - true_chances(table)).mean() < 0.01
    scaled = replay.fit(ad_log(thin.with_columns(pl.col("w") * 1000), weight="w"))
    np.testing.assert_allclose(
        scaled.coefficients["stderr"], truth.coefficients["stderr"], rtol=1e-3
    )


def test_a_category_with_many_levels_is_learned_or_said_to_be_pooled():
    rng = np.random.default_rng(0)
    town, rates = rng.integers(150, size=30_000), rng.beta(2, 6, 150)
    table = pl.DataFrame({"ad": rng.integers(3, size=len(town)), "town": [f"t{i}" for i in town]})
    table = table.with_columns(reaction=rng.random(len(town)) < rates[town])
    pooled = replay.fit(ad_log(table, context="town", revenue=None))
    assert "pooled levels" in {check.name for check in pooled.diagnose().checks}
    truth = replay.fit(ad_log(table, context="town", revenue=None, levels=200))
    assert np.abs(truth.predict(table)["revenue"] - rates[town]).mean() < 0.03


def test_position_has_an_effect():
    rng = np.random.default_rng(0)
    slot = rng.integers(1, 3, 20_000)
    table = pl.DataFrame({"ad": rng.integers(3, size=len(slot)), "slot": slot})
    table = table.with_columns(click=rng.random(len(slot)) < np.where(slot == 1, 0.3, 0.1))
    log = replay.read_log(table, action="ad", outcome="click", propensity="none", position="slot")
    found = replay.fit(log).predict(pl.DataFrame({"ad": [0, 0], "slot": [1, 2]}))
    np.testing.assert_allclose(found["revenue"], [0.3, 0.1], atol=0.02)


@pytest.mark.parametrize("shrink", [True, False])
def test_awkward_columns_and_a_lone_outcome_give_a_finite_fit(shrink):
    table = ad_table(1500).with_columns(
        twice=2 * pl.col("age"), same=1, tell=pl.col("reaction") == "click"
    )
    table[7, "reaction"] = "report"
    context, revenue = ["age", "twice", "same", "tell"], {"click": 1, "hide": -2, "report": -9}
    truth = replay.fit(ad_log(table, context=context, revenue=revenue), shrink=shrink)
    assert np.isfinite(truth.coefficients["coefficient", "stderr"].to_numpy()).all()
    warned = {check.name for check in truth.diagnose().checks if check.status == "warn"}
    assert "rare outcomes" in warned
    assert ("undetermined weights" in warned) != shrink


def test_a_fit_that_does_not_converge_says_so(monkeypatch):
    monkeypatch.setattr("replay.model.newton.MOST_PASSES", 2)
    with pytest.raises(replay.InputError, match="did not converge"):
        replay.fit(ad_log())


def test_too_large_a_model_shares_the_columns_that_vary_least(monkeypatch):
    monkeypatch.setattr(design, "MOST_ARM_CELLS", 3 * 4 * 4 * 2)
    truth = replay.fit(ad_log(context=["device", "age"]))
    click = truth.coefficients.filter(outcome="click")
    assert click.filter(feature="age")["coefficient"].n_unique() == 3
    assert click.filter(feature="device=tablet")["coefficient"].n_unique() == 1
    assert "model size" in {check.name for check in truth.diagnose().checks}
    monkeypatch.setattr(design, "MOST_COMMON_WEIGHTS", 7)
    with pytest.raises(replay.InputError, match="at most 7"):
        replay.fit(ad_log())


def test_prediction_without_an_action_covers_each_eligible_arm():
    truth = replay.fit(ad_log())
    person = pl.DataFrame({"age": [60], "device": ["phone"]})
    every = truth.predict(person)
    named = truth.predict(person.join(pl.DataFrame({"ad": ["a", "b", "c"]}), how="cross"))
    assert every["arm"].to_list() == ["a", "b", "c"]
    np.testing.assert_allclose(every["revenue"], named["revenue"])
    np.testing.assert_allclose(every["revenue"], every["p_click"] - 2 * every["p_hide"])


def test_candidates_select_from_the_probabilities_of_every_arm():
    environment = random_environment(4, 2, [-1.0, 0.0], 1, 1)
    batch = environment.contexts(3, np.random.default_rng(0))
    candidates = np.array([[2, 0], [3, -1], [1, 2]], np.int32)
    every = environment.probabilities(batch)[np.arange(3)[:, None], candidates]
    some = environment.probabilities(replace(batch, candidates=candidates))
    np.testing.assert_allclose(some, every * (candidates >= 0)[:, :, None])


def test_half_of_hillstrom_predicts_each_arm_on_the_other_half(data):
    context = ["recency", "history", "mens", "womens", "zip_code", "newbie", "channel"]
    log = replay.read_log(
        data / "hillstrom/hillstrom.csv",
        action="segment",
        outcome=["conversion", "visit"],
        propensity="uniform",
        context=context,
        revenue={"visit": 1, "conversion": 1},
    )
    truth = replay.fit(log.where(lambda batch: batch.row % 2 == 0))
    specs = [f"fixed:arm={arm}" for arm in log.problem.arms]
    simulated = replay.simulate(truth, specs, horizon=10_000, runs=40).scores
    other = log.where(lambda batch: batch.row % 2 == 1)
    observed = replay.evaluate(other, specs, ["snips"], progress=False).scores
    assert simulated["value"].is_between(observed["low"], observed["high"]).all()
    assert observed["value"].is_between(simulated["low"], simulated["high"]).all()


def test_kuairand_beats_the_base_rates(data):
    folder = data / "kuairand_standard"
    videos = pl.read_csv(folder / "video_features_basic_pure.csv")
    log = replay.read_log(
        folder / "standard_0425_0430.parquet",
        action="video_id",
        outcome=["is_hate", "is_like", "long_view", "is_click"],
        propensity="none",
        revenue={"is_hate": -2, "is_like": 2, "long_view": 1, "is_click": 0.5},
        arm_features=videos.select("video_id", "video_type", "video_duration", "music_type"),
    )
    diagnosis = replay.fit(log).diagnose()
    assert len(log.problem.arms) == 5564
    assert diagnosis.figures["held-out log loss"] < diagnosis.figures["base-rate log loss"] - 0.02
    assert "model alone" in {check.name for check in diagnosis.checks}
