import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

import replay
from benchmarks.simulator import alarm_rate, xor_log
from replay.diagnostics.heldout import FOLDS
from replay.log.splitting import fold_of
from replay.simulation.logs import generated_log
from replay.simulation.synthetic import random_environment
from tests.model.logs import ad_log, ad_table


@pytest.mark.parametrize("by_arm", [False, True])
def test_an_xor_is_found_and_named(by_arm):
    checks = replay.fit(xor_log(10_000, 0, by_arm)).diagnose().checks
    (found,) = (check for check in checks if check.name == "missed structure")
    assert found.status == "warn"
    assert "'x1'" in found.message and "'x2'" in found.message


def test_a_right_model_seldom_raises_an_alarm():
    """At the nominal 4.5%, more than 4 alarms in 30 logs has a chance of 1%."""
    environment = random_environment(5, 3, [-2.0, -4.0], 0.4, 0.3)
    assert alarm_rate(lambda seed: generated_log(environment, 3000, seed), 30) <= 4 / 30


def test_a_step_is_poorly_calibrated():
    table = ad_table(20_000)
    chance = np.where(table["age"].to_numpy() > 60, 0.6, 0.05)
    table = table.with_columns(reaction=np.random.default_rng(0).random(len(table)) < chance)
    checks = replay.fit(ad_log(table, revenue=None)).diagnose().checks
    assert {check.name: check.status for check in checks}["calibration"] == "warn"


def test_calibration_counts_each_row_once_with_exact_intervals():
    table = ad_table()
    diagnosis = replay.fit(ad_log(table)).diagnose()
    rates = diagnosis.tables["calibration"]
    assert set(rates.group_by("by", "outcome").agg(pl.sum("rows"))["rows"]) == {len(table)}
    row, shown = (
        rates.filter(by="arm", outcome="hide", group="b").row(0, named=True),
        table.filter(ad="b"),
    )
    exact = binomtest(int((shown["reaction"] == "hide").sum()), len(shown))
    assert (row["observed"], row["low"], row["high"]) == pytest.approx(
        (exact.statistic, *exact.proportion_ci())
    )
    fold, outcome = fold_of(np.arange(len(table)), FOLDS), table["reaction"].rank("dense") - 1
    loss = 0
    for held_out in (fold == number for number in range(FOLDS)):
        counts = np.bincount(outcome.filter(~held_out)) + 0.5
        loss -= np.log(counts / counts.sum())[outcome.filter(held_out)].sum() / len(table)
    assert diagnosis.figures["base-rate log loss"] == pytest.approx(loss)
    assert diagnosis.figures["held-out log loss"] < diagnosis.figures["base-rate log loss"]


def test_held_out_loss_exposes_an_overfitted_model():
    log = generated_log(random_environment(20, 8, [-2.0], 0, 0), 3000, 0)
    statuses = [replay.fit(log, shrink=each).diagnose().checks[0].status for each in (True, False)]
    assert statuses == ["pass", "warn"]


def test_the_constants_of_a_logistic_model():
    truth = replay.fit(generated_log(random_environment(3, 0, [-2.0], 0.5, 0), 20_000, 0))
    figures, logits = truth.diagnose().figures, truth.weights.ravel()
    assert figures["S"] == pytest.approx(np.abs(logits).max())
    assert figures["kappa"] == pytest.approx(2 + 2 * np.cosh(figures["S"]))
    assert figures["kappa*"] == pytest.approx(2 + 2 * np.cosh(logits.max()))
    assert figures["L"] == 0.25


def test_a_reward_that_varies_widens_the_simulation():
    table = ad_table().with_columns(noise=np.random.default_rng(0).lognormal(0, 1.5, 6000))
    table = table.with_columns(spend=(table["reaction"] == "click") * table["noise"])
    varying = replay.fit(ad_log(table, revenue=None, reward="spend"))
    assert "varying reward" in {check.name for check in varying.diagnose().checks}
    row = replay.simulate(varying, "uniform", runs=60).scores.row(0, named=True)
    needed = 2 * 1.96 * table["spend"].std() / np.sqrt(len(table))
    assert 0.7 < (row["high"] - row["low"]) / needed < 1.5
