from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import replay
from replay.estimators.method import MethodSettings, Scoring
from replay.estimators.progressive import Blocks
from replay.experiments.calibration.cases.training import covering, production
from replay.experiments.calibration.known import Known, greedy
from replay.policies.frozen.trained import Trained
from replay.policies.specs import as_policy
from replay.policies.trainer import Exploring, TrainingSet
from tests.evaluation.logs import even_table, read
from tests.frozen.logs import SKEWED, log_of, score


class Memoriser:
    """Picks the arm that paid in a context that it has seen before."""

    def __init__(self):
        self.paid = {}

    def choose(self, context, arms, rng):
        return self.paid.get(context[0], arms[0])

    def update(self, context, arm, outcome, reward):
        self.paid[context[0]] = arm if reward else str(1 - int(arm))


class Leader:
    """Ignores the context, and the arms on offer."""

    def __init__(self):
        self.sums = {"0": [0, 1], "1": [0, 1]}

    def choose(self, context, arms, rng):
        return max(self.sums, key=lambda arm: self.sums[arm][0] / self.sums[arm][1])

    def update(self, context, arm, outcome, reward):
        self.sums[arm][0] += reward
        self.sums[arm][1] += 1


def test_it_equals_training_and_scoring_each_block_by_hand():
    log = production(0, 6000, 4, 0.1, 0.3).log
    blocks, terms = Blocks.of(Scoring(log, MethodSettings())), []
    for block in range(1, 5):
        training = TrainingSet.of(blocks.between(log, 0, block - 1), 0)
        (rows,) = blocks.between(log, block, block).batches()
        chooser = as_policy("boosted").train(training)
        chances = Exploring("", chooser, 0.05).distribution(log.problem, rows)
        q, logged = training.model.expected_revenue(rows), (np.arange(len(rows)), rows.arm)
        w = chances[logged] / rows.propensity
        terms.append([(chances * q).sum(axis=1), w, w * (rows.reward - q[logged])])
    d, w, miss = np.hstack(terms)
    assert len(d) == pytest.approx(0.8 * 6000, rel=0.03)
    found = score(log, "boosted", "progressive")
    assert found.value == pytest.approx(d.mean() + miss.sum() / w.sum())


@pytest.mark.parametrize(
    "policy, method", [(Memoriser(), "progressive"), (Trained(policy=Memoriser()), "snips")]
)
def test_no_row_scores_a_policy_that_learned_from_it(policy, method):
    arm, reward = np.random.default_rng(0).integers(2, size=(2, 4000))
    log = log_of(arm, reward, 0.5, context=np.arange(4000)[:, None])
    assert score(log, policy, method).value == pytest.approx(0.5, abs=0.05)  # its own rows give 1


def test_a_users_rows_stay_in_one_block():
    log = read(even_table([0.1, 0.2], 4000).with_columns(user_id=pl.col("t") // 10), user="user_id")
    (rows,) = log.batches()
    assert (
        np.ptp(Blocks.of(Scoring(log, MethodSettings()))(rows).reshape(-1, 10), axis=1) == 0
    ).all()


def test_a_log_that_drifts_is_cut_by_time_and_everyone_is_scored_on_the_same_rows():
    rates = np.outer(np.linspace(0.6, 0.05, 20_000), [1, 1])
    table = even_table(rates, 20_000).sample(fraction=1, shuffle=True, seed=0)
    result = replay.evaluate(read(table, time="t"), ["thompson", "uniform"], runs=2, shuffles=2)
    later = table.filter(pl.col("t") >= 4000)["click"].mean()
    headlines = result.scores.filter("headline")
    assert headlines["method"].to_list() == ["progressive"] * 2
    assert result.record.log.revenue.value == pytest.approx(later)
    assert headlines["value"].to_list() == pytest.approx([later] * 2, abs=0.015)


@pytest.mark.parametrize("policy", ["thompson", "epsilon-greedy", "best-arm", Leader()])
def test_training_is_not_misled_by_the_loggers_preferences(policy):
    """Arm 0 is clicked in 46% of its logged rows and arm 1 in 38%, yet arm 1 is the better."""
    estimate = score(SKEWED.log(np.random.default_rng(0), 40_000), policy, "progressive", explore=0)
    assert estimate.arm_shares == pytest.approx([0, 1])
    assert estimate.value == pytest.approx(0.38, abs=0.025)


@pytest.mark.parametrize("policy", ["linucb", "boosted"])
def test_nor_by_a_logger_that_knew_more_than_the_context(policy):
    log, rng = SKEWED.log(np.random.default_rng(0), 40_000), np.random.default_rng(1)
    blind = replace(
        log, stored=replace(log.stored, context=rng.normal(size=(40_000, 1)).astype("f4"))
    )
    assert score(blind, policy, "progressive", explore=0).arm_shares[1] > 0.9


def test_a_learner_that_sees_the_context_is_taught_every_row():
    log = SKEWED.log(np.random.default_rng(0), 20_000)
    assert replay.train(log, "linucb").chooser.run.kept == 20_000
    found = score(log, "trained:policy=linucb:exploration=0,rows=8000", explore=0)
    assert found.value == pytest.approx(0.44, abs=0.015)


def test_the_score_includes_the_exploring():
    log = read(even_table([0.0, 1.0], 4000))
    assert score(log, "best-arm", "progressive", explore=0.4).value == pytest.approx(0.8, abs=0.01)


def test_intervals_cover_the_mean_value_of_the_policies():
    """At true 95% cover, a policy falls below 20 of 25 logs about 1 time in 800."""
    trials = [
        covering(lambda seed: production(seed, 3000, 3, 0.2, 0.3), seed) for seed in range(25)
    ]
    for figure in set().union(*trials) - {"recommends"}:
        assert sum(bool(trial.get(figure)) for trial in trials) >= 20, figure


@pytest.fixture(scope="module")
def personal():
    """The logger shows the best single arm, and each of two segments has a better one."""
    rng = np.random.default_rng(0)
    segment = rng.integers(2, size=30_000)
    clicks = np.where(segment[:, None], [0.2, 0.4, 0.05], [0.2, 0.05, 0.4])
    columns = {"segment": np.array(["a", "b"])[segment]}
    return Known.drawn(rng, 30_000, clicks, greedy(0 * segment, 3), columns, context="segment")


def test_the_default_study_hands_over_a_policy_that_beats_a_greedy_logger(personal):
    result = replay.evaluate(personal.log, runs=2, shuffles=2)
    assert result.recommended == result.policy.name == "boosted"
    assert personal.value(result.policy) > 0.38
    verdict = result.record.verdict
    assert "Trained on this log" in verdict.text and verdict.findings[0].startswith("Context pays")
    assert any(each.startswith("Starting from nothing") for each in verdict.findings)
    assert set(result.scores.filter(policy="mnl-ucb")["method"]) == {
        "progressive",
        "replay",
        "simulation",
    }
    assert result.scores.filter(policy="mnl-ucb", method="simulation")["horizon"].item() == 30_000
    rules = next(each for each in result.record.policies if each.name == "rules")
    assert any("segment" in line for line in rules.description)


@pytest.mark.parametrize("policies", [["thompson"], ["linucb", "fixed:arm=0"]])
def test_a_cold_start_ranks_on_request_and_gives_no_advice_about_training(personal, policies):
    result = replay.evaluate(personal.log, policies, horizon=30, runs=2, shuffles=4)
    assert result.scores.filter("headline", policy=policies[0])["method"].item() == "replay"
    words = " ".join([result.record.verdict.text, *result.record.verdict.findings])
    assert not any(each in words for each in ("Keep the", "Ship 'fixed", "ontext"))


def test_without_gain_from_context_the_advice_is_one_arm():
    rng = np.random.default_rng(0)
    log = Known.drawn(
        rng, 20_000, [0.1, 0.2, 0.15], None, {"x": rng.normal(size=20_000)}, context="x"
    ).log
    for seed in range(3):
        result = replay.evaluate(log, None, ["progressive"], seed=seed)
        assert result.recommended == "best-arm" and "Show '1'" in str(result.policy)


def test_workers_change_no_number(personal):
    first, second = (
        replay.evaluate(personal.log, ["boosted", "lints"], ["progressive"], workers=count).scores
        for count in (1, 2)
    )
    assert first.equals(second)


def test_a_log_of_one_row_gets_no_estimate():
    assert "too few rows" in score(log_of([0], 1.0, 1.0), "thompson", "progressive").note


def test_a_frozen_policy_cannot_be_trained():
    with pytest.raises(replay.InputError, match="'uniform' does not learn"):
        as_policy("trained:policy=uniform")


def test_the_boosted_model_is_on_offer_as_the_reward_model():
    known = production(0, 5000, 3, 0.3, 1.0)
    found = score(known.log, "fixed:arm=0", "dm", reward_model="boosted")
    assert found.value == pytest.approx(known.clicks[:, 0].mean(), abs=0.04)
