from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

import replay
from benchmarks.simulator import coverage, flattery, simulated
from replay.diagnostics.fidelity import fidelity
from replay.errors import InputError
from replay.inference.estimate import Estimate
from replay.log.batch import offers
from replay.simulation import rounds as draw_chunks
from replay.simulation.logs import generated_log
from replay.simulation.synthetic import random_environment
from tests.model.logs import ad_log, ad_table

SURE = replay.Instance([[-1.0], [1.0]], [[1000.0]], [1])  # arms that pay 0 and 1


class Explorer:
    """Takes turns until it has heard of `patience` outcomes, and then takes the best arm."""

    def __init__(self, patience):
        self.patience, self.heard, self.best = patience, 0, None

    def choose(self, context, arms, rng):
        return self.best if self.heard >= self.patience else arms[self.heard % len(arms)]

    def update(self, context, arm, outcome, reward):
        self.heard += 1
        self.best = arm if reward else self.best


def test_frozen_policies_earn_the_instances_own_values():
    rng = np.random.default_rng(0)
    arms, theta, revenue = rng.normal(size=(5, 2)), rng.normal(size=(2, 2)), [0.5, 1, -2]
    chances = softmax(np.insert(arms @ theta.T, 0, 0, axis=1), axis=1)
    values = chances @ revenue
    result = replay.simulate(replay.Instance(arms, theta, revenue), ["uniform", "fixed:arm=3"], 50)
    np.testing.assert_allclose(result.scores["value"], [values.mean(), values[3]])
    np.testing.assert_allclose(
        result.scores["regret"], 50 * (values.max() - result.scores["value"]), atol=1e-9
    )
    np.testing.assert_allclose(
        result.tables["outcomes"].filter(policy="fixed:arm=3")["share"], chances[3]
    )
    assert result.winner is None and result.record.verdict.kind == "model-only"


@pytest.mark.parametrize("cells", [64, 1 << 18])
def test_the_whole_run_and_its_last_stretch_are_told_apart(monkeypatch, cells):
    monkeypatch.setattr(draw_chunks, "_CELLS", cells)
    result = replay.simulate(SURE, Explorer(100), horizon=200, runs=2)
    assert result.scores.select("value", "last_value", "regret").row(0) == (0.75, 1, 50)
    assert result.tables["curves"].filter(round=100)["value"].item() == 0.5
    assert result.tables["arms"]["share"].to_list() == [0.25, 0.75]


def test_delays_and_batches_postpone_learning():
    def regret(**schedule):
        return replay.simulate(SURE, "epsilon-greedy:epsilon=0", 100, 40, **schedule).scores[
            "regret"
        ][0]

    assert regret() == 1
    assert min(regret(delay=30), regret(batch_size=30)) > 12  # about half of 30 blind rounds


def test_policies_share_their_luck_whatever_the_company_and_the_workers():
    truth = replay.fit(ad_log())
    alone = replay.simulate(truth, "epsilon-greedy", 300, 4, workers=1).scores
    specs = ["uniform", "epsilon-greedy:epsilon=0.1", "epsilon-greedy"]
    together = replay.simulate(truth, specs, 300, 4, workers=2).scores
    assert together["value"][1] == together["value"][2] == alone["value"][0]


def test_only_eligible_arms_count():
    def contexts(rows, rng):
        return offers(np.zeros((rows, 0)), candidates=np.tile([[1, 0, -1]], (rows, 1)))

    environment = replay.Instance([[0.0], [1.0], [5.0]], [[1.0]], [-1, -2]).environment
    scores = replay.simulate(
        replace(environment, contexts=contexts), ["uniform", "fixed:arm=2"], 10
    ).scores
    assert scores["regret"][0] == pytest.approx(10 * (expit(1) - 0.5) / 2)
    assert scores["value"][1] is None and "never shows" in scores["note"][1]


def test_a_policy_reads_its_column_from_the_log():
    truth = replay.fit(ad_log(ad_table().with_columns(pick=pl.lit("c"))))
    values = replay.simulate(truth, ["column:arm=pick", "fixed:arm=c"], 200, 4).scores["value"]
    assert values[0] == values[1]


def test_one_run_claims_nothing():
    assert simulated(SURE.environment, ["epsilon-greedy"], 10, 1, 0)[0].interval[1:] == (0, 1)


def test_noise_in_the_fit_is_not_taken_for_differences():
    """Over logs the gains have means near 0.02 and 0.5, with deviations of 0.04 and 0.3."""
    assert flattery(logs=12, runs=2)["mean gain"] < 0.05
    assert flattery(logs=3, runs=2, shrink=False)["mean gain"] > 0.15


def test_the_interval_covers_the_online_value():
    """At 95%, fewer than 25 of 30 cover with a chance of 0.003."""
    found = coverage(
        random_environment(4, 1, [-1.5], 0.5, 0.3), "epsilon-greedy", 2000, 500, logs=30
    )
    assert found["coverage"] >= 25 / 30
    assert found["width over that needed"] < 2


def test_drawn_environments_keep_the_logs_click_rate():
    """Normal draws alone would raise it by about a sixth here. The standard error is under 1%."""
    log = generated_log(random_environment(200, 0, [-4.0], 0.8, 0), 10_000, 0)
    value = simulated(replay.fit(log), ["uniform"], 1, 200, 0)[0].value
    assert value / log.stored.reward.mean() == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: replay.Instance([1, 2], [[1]], [1]), "N by d"),
        (lambda: replay.Instance([[1, 2]], [[1]], [1]), "K by 2"),
        (lambda: replay.Instance([[1]], [[1]], [1, 2, 3]), "revenue"),
        (lambda: replay.Instance([[np.nan]], [[1]], [1]), "finite"),
        (lambda: replay.simulate(["uniform"], SURE), "come second"),
        (lambda: replay.simulate(SURE, "uniform", horizon=0), "horizon"),
        (lambda: replay.simulate(SURE, "uniform", delay=-1), "delay"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(InputError, match=words):
        call()


def score(policy, value, horizon=100, **fields):
    def bounds(alpha):
        reach = 0.02 if alpha >= 0.05 else 0.03
        return value - reach, value + reach

    return Estimate(policy=policy, method="", value=value, bounds=bounds, horizon=horizon, **fields)


def test_fidelity_allows_for_the_number_of_policies_compared():
    table, (check,) = fidelity([score("a", 0.535)], [score("a", 0.5)])
    assert check.status == "fail" and "not to be trusted" in check.message
    assert table["low"][0] == pytest.approx(0.035 - 0.02 * np.sqrt(2))
    table, (check,) = fidelity(
        [score("a", 0.535), score("b", 0.1)], [score("b", 0.1, None), score("a", 0.5)]
    )
    assert check.status == "pass" and table["horizon"].to_list() == [100, None]


def test_fidelity_cannot_tell_where_the_margin_dwarfs_the_score():
    table, (check,) = fidelity([score("a", 0.005)], [score("a", 0.004)])
    assert check.status == "warn" and "cannot tell" in check.message and table["agrees"][0] is None


def test_fidelity_compares_at_the_horizon_that_both_reach():
    curve = pl.DataFrame({"round": [100, 1000], "value": [0.5, 0.9], "low": 0.5})
    curve = curve.with_columns(high="value")
    table, _ = fidelity([score("a", 0.9, 1000, curve=curve)], [score("a", 0.5)])
    assert table.select("horizon", "simulated", "agrees").row(0) == (100, 0.5, True)
    for unusable in (score("a", 0.5, 10), score("a", 0.5, 1000, basis="approximate")):
        table, (check,) = fidelity([score("a", 0.9, 1000, curve=curve)], [unusable])
        assert table is None and "model alone" in check.message


def test_a_report_distrusts_a_simulator_that_a_hidden_cause_misleads():
    rng = np.random.default_rng(0)
    keen = rng.random(20_000) < 0.5
    favoured = rng.random(len(keen)) < 0.9
    table = pl.DataFrame(
        {"ad": np.where(keen == favoured, "a", "b"), "p": np.where(favoured, 0.9, 0.1)}
    )
    table = table.with_columns(click=rng.random(len(keen)) < np.where(keen, 0.5, 0.1))
    log = replay.read_log(table, action="ad", outcome="click", propensity="p")
    result = replay.evaluate(log, ["fixed:arm=a"], runs=8, progress=False)
    assert not result.tables["fidelity"]["agrees"].item()
    assert any("not to be trusted" in check.message for check in result.record.checks)


def test_three_guided_runs_give_the_interval_of_many_runs():
    """Those have 100 environments, so their width is good to about 7%, and their mean to 3%."""
    truth = replay.fit(generated_log(random_environment(6, 2, [-2.0], 0.4, 0.3), 4000, 0))
    specs = ["linucb", "thompson", "uniform"]
    few = simulated(truth, specs, 20_000, 3, 0, repeats=1, guided=True)
    for guided, played in zip(few, simulated(truth, specs, 20_000, 200, 1), strict=True):
        (value, low, high), (usual, least, most) = guided.interval, played.interval
        assert abs(value - usual) < 0.3 * (most - least)
        assert 0.7 < (high - low) / (most - least) < 1.6
