from dataclasses import replace

import numpy as np
import pytest

from replay import evaluate
from replay.errors import InputError
from replay.estimators import scoring
from replay.estimators.frozen import logging_estimate
from replay.estimators.method import MethodSettings, Scoring
from replay.inference.estimate import LOGGING_POLICY
from replay.policies.specs import as_policies
from tests.frozen.logs import METHODS, SKEWED, BySegment, log_of, score, scores
from tests.frozen.obp_case import inputs

# From obp 0.5.7. Its tuned estimators had our thresholds (squared for DRos), tuning_method="mse"
# and use_bias_upper_bound=False, and both chose 4.
OBP = {
    "ips": 0.11154947380404727,
    "snips": 0.11082973567103269,
    "dm": 0.086384017497375,
    "dr": 0.11047050180761947,
    "sndr": 0.11031509129193391,
    "switch-dr": 0.10940727879468198,
    "dros": 0.10307843955894022,
}


def obp_scores(*methods, rows=slice(None), **optional):
    segment, arm, reward, propensity, target, model = inputs()
    log = log_of(arm[rows], reward[rows], propensity[rows], context=segment[rows, None], **optional)
    return scores(log, BySegment(target), *methods, reward_model=BySegment(model))


def test_every_estimator_equals_open_bandit_pipeline():
    found = {estimate.method: estimate.value for estimate in obp_scores(*OBP)}
    assert found == pytest.approx(OBP, abs=1e-12, rel=0)


def test_estimates_say_what_they_rest_on():
    found = {estimate.method: estimate for estimate in obp_scores(*METHODS)}
    doubtful = {method: each.basis for method, each in found.items() if each.basis != "log"}
    assert doubtful == {"dm": "model", "switch-dr": "approximate", "dros": "approximate"}
    assert "model alone" in found["dm"].note
    assert "tamed at 4" in found["dros"].note
    assert found["replay"].interval == found["snips"].interval
    assert found["dr-ns"].interval == found["dr"].interval
    assert all(estimate.horizon is None for estimate in found.values())
    # The model is wrong on purpose, and the direct method's interval must not hide that.
    assert found["dm"].interval.high == found["sndr"].interval.high


def test_a_row_weight_counts_as_that_many_rows():
    copies = np.random.default_rng(0).integers(1, 4, 6000)
    methods = "ips", "snips", "dm", "dr", "sndr"
    weighted = obp_scores(*methods, weight=copies)
    repeated = obp_scores(*methods, rows=np.repeat(np.arange(6000), copies))
    assert [each.value for each in weighted] == pytest.approx([each.value for each in repeated])
    # Copies are no new evidence, and the scale of the weights means nothing.
    for scaled, plain in zip(obp_scores(*methods, weight=copies * 1e3), weighted, strict=True):
        assert scaled.interval == pytest.approx(plain.interval, rel=1e-4)


def test_batching_changes_nothing(monkeypatch):
    whole = obp_scores(*METHODS)
    monkeypatch.setattr("replay.log.limits.BATCH_ROWS", 701)
    for cut, estimate in zip(obp_scores(*METHODS), whole, strict=True):
        assert cut.interval == pytest.approx(estimate.interval)
        assert cut.influence == pytest.approx(estimate.influence)


@pytest.mark.parametrize("method", ["ips", "snips", "dr", "sndr"])
def test_influence_is_what_leaving_a_row_out_would_change(method):
    (estimate,) = obp_scores(method, rows=slice(4000))
    assert estimate.variance == pytest.approx(estimate.influence @ estimate.influence)
    for row in np.argsort(-abs(estimate.influence))[[0, 30, 300]]:
        (without,) = obp_scores(method, rows=np.delete(np.arange(4000), row))
        assert estimate.value - without.value == pytest.approx(estimate.influence[row], rel=0.01)


def test_choosing_one_arm_equals_the_same_policy_as_a_distribution():
    log, model = SKEWED.log(np.random.default_rng(0), 3000), BySegment([[0.4, 0.3], [0.2, 0.5]])
    quick = scores(log, "fixed:arm=1", *METHODS, reward_model=model)
    dense = scores(log, BySegment([[0, 1], [0, 1]]), *METHODS, reward_model=model)
    for one, other in zip(quick, dense, strict=True):
        assert one.interval == pytest.approx(other.interval)


def test_always_arm_0_scores_its_truth_on_the_skewed_log():
    estimate = score(SKEWED.log(np.random.default_rng(0), 200_000), "fixed:arm=0", "replay")
    assert estimate.value == pytest.approx(0.30, abs=0.006)  # three standard errors
    assert estimate.arm_shares == pytest.approx([1, 0])
    assert estimate.outcome_shares == pytest.approx([1 - estimate.value, estimate.value])
    assert estimate.rows_kept == pytest.approx(100_000, rel=0.01)
    assert estimate.positives_kept == pytest.approx(46_000, rel=0.02)
    assert estimate.effective_rows == pytest.approx(36_000, rel=0.03)


def test_weight_noise_does_not_widen_snips_when_every_row_pays_1():
    arm = np.random.default_rng(0).integers(2, size=1000)
    estimate = score(log_of(arm, 1.0, 0.5, context=np.zeros((1000, 1))), BySegment([[0.1, 0.9]]))
    value, low, high = estimate.interval
    assert value == high == 1
    assert 0.99 < low < 1


@pytest.mark.parametrize("method", METHODS)
def test_no_click_leaves_the_interval_open(method):
    log = log_of(np.arange(200) % 2, 0.0, 0.5, context=np.zeros((200, 1)))
    value, low, high = score(log, "fixed:arm=0", method, reward_model=BySegment([[0, 0]])).interval
    assert value == low == 0
    assert high == pytest.approx(1 - 0.025 ** (1 / 100), rel=0.02)


def test_a_dr_estimate_outside_the_range_is_shown_with_the_reason():
    log = log_of([0] * 12 + [1] * 8, 1.0, 0.5, context=np.zeros((20, 1)))
    estimate = score(log, "fixed:arm=0", "dr", reward_model=BySegment([[0.5, 0.5]]))
    assert estimate.value == pytest.approx(1.1)
    assert estimate.interval.low < 1 < estimate.value <= estimate.interval.high
    assert "outside the range of revenues, 0 to 1" in estimate.note


def test_uniform_choice_among_candidates_weighs_each_row_alike():
    candidates = [[1, 2, -1], [2, 3, 0], [4, -1, -1]]
    log = log_of([1, 3, 4], [0.3, 12.5, -1], [1 / 2, 1 / 3, 1], candidates=candidates)
    log = replace(log, stored=replace(log.stored, context=np.zeros((3, 1), np.float32)))
    ips, dm = scores(log, "uniform", "ips", "dm", reward_model=BySegment([[0, 1, 2, 3, 4]]))
    assert ips.value == pytest.approx(11.8 / 3)
    assert dm.value == pytest.approx((3 / 2 + 5 / 3 + 4) / 3)


def test_without_propensities_only_the_direct_method_answers():
    log = SKEWED.log(np.random.default_rng(0), 5000, kind="none")
    log = replace(log, stored=replace(log.stored, propensity=np.full(5000, np.nan)))
    best = BySegment([[1, 0], [0, 1]])  # its mean weight by the arms' shares would be 1.8
    snips, dr, dm = scores(log, best, "snips", "dr", "dm", reward_model=BySegment(SKEWED.clicks))
    assert snips.value is dr.value is None
    assert "'dm'" in snips.note
    assert dm.basis == "model"
    assert dm.interval.low < 0.44 < dm.interval.high
    assert dm.interval.high - dm.interval.low > 0.025  # the rewards' noise, not the contexts' alone
    assert dm.arm_shares == pytest.approx([0.5, 0.5], abs=0.03)
    assert logging_estimate(log).value == pytest.approx(log.stored.reward.mean())


@pytest.mark.parametrize(
    ("kind", "basis", "words"), [("by-arm", "log", "share"), ("estimate", "log", "biased")]
)
def test_propensities_that_were_not_logged_are_labelled(kind, basis, words):
    estimate = score(SKEWED.log(np.random.default_rng(0), 500, kind=kind), "uniform")
    assert estimate.basis == basis
    assert words in estimate.note


def test_the_logging_policy_scores_the_weighted_mean():
    estimate = logging_estimate(log_of([0, 1, 1], [1, 0, -2], 0.5, weight=[1, 6, 1]))
    assert (estimate.policy, estimate.method) == (LOGGING_POLICY, "log")
    assert estimate.value == -1 / 8
    assert estimate.arm_shares == pytest.approx([1 / 8, 7 / 8])
    assert estimate.outcome_shares == pytest.approx([6 / 8, 1 / 8, 1 / 8])


def test_one_policy_without_an_answer_leaves_the_others_theirs():
    log, policies = log_of([0, 1], 1.0, 0.5), as_policies(["fixed:arm=7", "uniform"])
    found = scoring.score(Scoring(log, MethodSettings()), policies, ["snips", "ips"])
    assert [(each.policy, each.method, each.value) for each in found] == [
        ("fixed:arm=7", "snips", None),
        ("fixed:arm=7", "ips", None),
        ("uniform", "snips", 1),
        ("uniform", "ips", 1),
    ]


@pytest.mark.parametrize(
    ("policy", "method", "message"),
    [
        ("linucb", "ips", "'linucb' learns.*trained:policy=linucb"),
        ("uniform", "snip", "Did you mean 'snips'"),
        (BySegment([[np.nan, 1]]), "ips", "'by segment', row 2: nan is no probability"),
    ],
)
def test_bad_requests_are_refused(policy, method, message):
    log = log_of([1, 0], 1.0, 0.5, context=np.zeros((2, 1)))
    with pytest.raises(InputError, match=message):
        evaluate(log, [policy], [method])
