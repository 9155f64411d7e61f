from dataclasses import replace

import numpy as np
import pytest

from replay.diagnostics.health import log_health
from tests.frozen.logs import SKEWED, BySegment, Environment, draw, log_of, score, scores

# Segment 0 never sees arm 1.
GAPPED = Environment(SKEWED.clicks, np.array([[1.0, 0.0], [0.5, 0.5]]))


def finding(checks, name):
    return next(check for check in checks if check.name == name)


def support(log):
    return finding(log_health(log), "support")


@pytest.mark.parametrize("arms", [1, 2])
def test_an_arm_that_the_log_never_shows_gets_no_estimate(arms):
    estimate = score(log_of([0] * 50, 1.0, 1.0, arms=arms), "fixed:arm=1")
    assert estimate.value is estimate.interval is None
    assert "arm '1', which the log never shows. The log's arms are '0'" in estimate.note


def test_a_fixed_arm_that_some_rows_do_not_offer_gets_no_estimate():
    log = log_of([1, 2, 3], 1.0, 0.5, candidates=[[1, 2], [2, 1], [2, 3]])
    assert "arm '1' in row 3, where it is not eligible" in score(log, "fixed:arm=1").note
    assert score(log, "fixed:arm=2").value == 1


def test_a_policy_that_matches_no_row_gets_no_estimate():
    log = log_of([0, 1], 1.0, 0.5, context=[[0], [1]])
    assert "No logged row" in score(log, BySegment([[0, 1], [1, 0]])).note


def test_choices_where_the_logger_never_goes_get_no_estimate_by_any_method():
    log, model = GAPPED.log(np.random.default_rng(0), 2000), BySegment(SKEWED.clicks)
    for estimate in scores(log, "fixed:arm=1", "ips", "snips", "dm", "dr", reward_model=model):
        assert estimate.value is None
        assert "cannot say what another arm would have earned" in estimate.note
    assert score(log, "fixed:arm=0").value == pytest.approx(0.3, abs=0.04)
    assert support(log).status == "fail"
    assert "arm '1'" in support(log).message


def test_propensities_that_are_too_small_get_no_estimate():
    log = log_of(np.arange(2000) % 4, 1.0, 0.2)
    assert "1.25" in score(log, "uniform").note
    assert support(log).status == "fail"


def test_a_small_uncovered_share_widens_the_interval_to_hold_the_truth():
    arm = np.arange(49_000) % 49  # the 50th arm might always be clicked, or never
    estimate = score(log_of(arm, np.arange(49_000) % 2, 1 / 49, arms=50), "uniform")
    assert estimate.interval.low < 0.49 < 0.51 < estimate.interval.high < 0.52
    assert estimate.variance > 4 * estimate.influence @ estimate.influence
    assert finding(estimate.checks, "mean weight").status == "warn"


def test_rare_rows_that_happened_not_to_be_logged_widen_the_interval():
    """Arm 1 has a chance of 1 in 500 in the first 300 rows, and is never shown there."""
    arm, propensity = [0] * 300 + [1] * 699 + [0], [0.998] * 300 + [0.998] * 699 + [0.002]
    estimate = score(log_of(arm, np.arange(1000) % 10 == 0, propensity), "fixed:arm=1")
    assert estimate.interval.low < 0.07 < 0.37 < estimate.interval.high
    assert "30% of its choices" in finding(estimate.checks, "mean weight").message


def test_without_propensities_an_arm_never_shown_gets_no_estimate():
    log = log_of([0, 1] * 50, 1.0, np.nan, arms=3, kind="none", context=np.zeros((100, 1)))
    estimate = score(log, "uniform", "dm", reward_model=BySegment([[1, 1, 1]]))
    assert "33% of its choices are arms that the log never shows: '2'" in estimate.note
    assert support(log).status == "warn"


def test_thin_evidence_is_flagged():
    log = log_of([0] * 99 + [1], [0] * 99 + [1], [0.99] * 99 + [0.01])
    checks = {check.name: check for check in score(log, "uniform").checks}
    assert {name: check.status for name, check in checks.items()} == {
        "mean weight": "pass",
        "effective sample size": "warn",
        "largest weight": "warn",
        "positives kept": "warn",
    }
    assert checks["largest weight"].value == pytest.approx(0.5)
    assert checks["effective sample size"].value == pytest.approx(3.96)
    assert [check.status for check in log_health(log)] == ["pass", "warn", "warn", "warn"]
    assert "Row 100 has the largest weight, 100," in log_health(log)[2].message


def test_many_clicks_of_which_one_carries_the_estimate_are_flagged():
    log = log_of([0] * 999 + [1], [0] * 960 + [1] * 40, [0.999] * 999 + [0.001])
    estimate = score(log, "uniform")
    assert estimate.positives_kept == 40
    assert finding(estimate.checks, "positives kept").status == "warn"


def test_a_plain_log_passes_every_check():
    log = SKEWED.log(np.random.default_rng(0), 5000)
    assert {each.status for each in [*log_health(log), *score(log, "uniform").checks]} == {"pass"}


@pytest.mark.parametrize(("arms", "spread", "rows"), [(2, 0, 30), (80, 2.5, 3000), (300, 0, 600)])
def test_sound_logs_raise_no_alarm(arms, spread, rows):
    """At the intended rate of 1 in 1,000, two alarms in 60 logs have a chance of 0.2%."""
    rng = np.random.default_rng(arms)
    logger = np.exp(spread * rng.normal(size=(20, arms)))
    environment = Environment(np.full((20, arms), 0.01), logger / logger.sum(axis=1, keepdims=True))
    assert sum(support(environment.log(rng, rows)).status != "pass" for _ in range(60)) <= 1


def candidate_log(rng, rows, arms):
    """Rows offer five arms, and show them with probabilities 0.4, 0.3, 0.1, 0.1 and 0.1."""
    candidates = (rng.integers(arms, size=(rows, 1)) + np.arange(5)) % arms
    chances = np.array([0.4, 0.3, 0.1, 0.1, 0.1])
    slot = draw(rng, np.tile(chances, (rows, 1)))
    arm = candidates[np.arange(rows), slot]
    return log_of(arm, 0.0, chances[slot], arms, candidates=candidates)


def test_arms_are_judged_on_the_rows_that_offer_them():
    log = candidate_log(np.random.default_rng(0), 20_000, 20)
    assert support(log).status == "pass"
    unlisted = replace(log.stored, candidates=np.zeros((20_000, 0), np.int32))
    assert support(replace(log, stored=unlisted)).status == "fail"


def test_a_fault_spread_over_thousands_of_arms_is_found():
    log = candidate_log(np.random.default_rng(0), 10_000, 5000)
    assert support(log).status == "pass"
    assert support(log.where(lambda batch: batch.slot < 4)).status == "fail"


def test_a_fault_too_small_to_matter_only_warns():
    assert support(log_of(np.arange(300_000) % 3, 0.0, 0.34)).status == "warn"
