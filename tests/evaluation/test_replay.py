from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import replay
from replay.estimators.method import MethodSettings, Scoring
from replay.estimators.replay import terms
from replay.estimators.replay.forecast import Forecast, forecast
from replay.estimators.replay.methods import replay_learners
from replay.estimators.replay.setup import ReplaySetup
from replay.estimators.replay.shuffle import play_shuffle
from replay.log.log import Log
from replay.policies.registry import FAMILIES
from replay.policies.specs import as_policies, as_policy
from replay.runtime.tasks import Runner, generator
from replay.simulation.logs import generated_log
from replay.simulation.rollouts import simulate_policies
from tests.evaluation.logs import (
    ExploreThenCommit,
    SkewedLogger,
    even_table,
    read,
    score,
    skewed_environment,
)

SERIAL = Runner(workers=1)
LEARNERS = [name for name, family in FAMILIES.items() if family not in ("frozen", "trained")]


class StayOnAWin:
    def __init__(self):
        self.arm = "0"

    def choose(self, context, arms, rng):
        return self.arm

    def update(self, context, arm, outcome, reward):
        self.arm = arm if reward else "10"[int(arm)]


def test_a_shuffle_matches_a_naive_rejection_loop():
    log, horizon, runs = generated_log(skewed_environment(), 3000, 0, SkewedLogger()), 50, 3
    setup = ReplaySetup(log, (as_policy(StayOnAWin()),), "replay", 0.1, horizon, runs, seed=4)
    (rows,) = log.shuffled(generator(4, "shuffle", 7))
    coins = generator(4, "rejection", 7).random(len(rows))
    expected = []
    for span in np.split(np.arange(len(rows)), runs):
        policy, rewards = StayOnAWin(), []
        for i in span:
            arm = str(rows.arm[i])
            if len(rewards) < horizon and policy.arm == arm and coins[i] < 0.1 / rows.propensity[i]:
                rewards.append(rows.reward[i])
                policy.update(None, arm, None, rows.reward[i])
        expected.append([np.mean(rewards), np.mean(rewards[40:])])
    np.testing.assert_allclose(play_shuffle(setup, 7)["values"][0].T, expected)


def test_the_skewed_log_gives_the_online_values():
    environment = skewed_environment()
    log = generated_log(environment, 400_000, 0, SkewedLogger())
    result = replay.evaluate(log, ["fixed:arm=0", "epsilon-greedy"], ["replay"], shuffles=8)
    learner = score(result, "epsilon-greedy")
    online = replay.simulate(environment, ["epsilon-greedy"], horizon=learner["horizon"], runs=16)
    # Four standard errors each. Replay that ignores propensities gives 0.46.
    assert score(result, "fixed:arm=0")["value"] == pytest.approx(0.30, abs=0.006)
    assert learner["value"] == pytest.approx(online.scores["value"][0], abs=0.012)
    assert learner["low"] < 0.376 < learner["high"] < 0.39
    assert result.winner is None
    assert result.record.verdict.text.count("no policy here earns as much as the logging policy")


@pytest.fixture(scope="module")
def skewed_logs():
    return [generated_log(skewed_environment(), 2000, seed, SkewedLogger()) for seed in range(100)]


@pytest.mark.parametrize("name", LEARNERS)
def test_replay_agrees_with_running_online(name, skewed_logs):
    """Four standard errors, under 0.032: a false alarm in 1 of 10,000 runs for each policy."""
    policy, horizon = as_policy(name), 60
    replayed = [
        np.nanmean(
            play_shuffle(ReplaySetup(log, (policy,), "replay", 0.1, horizon, 2, i), 0)["values"][
                0, 0
            ]
        )
        for i, log in enumerate(skewed_logs * 2)
    ]
    by_log = np.reshape(replayed, (2, -1)).mean(axis=0)
    (online,) = simulate_policies(
        skewed_environment(), [policy], horizon=horizon, runs=250, seed=0, runner=SERIAL
    )
    error = np.sqrt(by_log.var(ddof=1) / len(by_log) + online.variance)
    assert error < 0.008
    assert abs(by_log.mean() - online.value) < 4 * error


def test_whole_run_last_stretch_and_logging_policy_are_told_apart():
    log = read(even_table([0.0, 1.0], 4000))
    result = replay.evaluate(log, [ExploreThenCommit(100)], ["replay"], horizon=200)
    found = score(result, "explore-then-commit")
    assert (found["value"], found["last_value"]) == (0.75, 1.0)
    assert result.record.log.revenue.value == pytest.approx(0.5, abs=0.03)
    assert result.record.log.revenue.high < found["low"] < found["high"] < found["last_low"]
    curve = result.tables["curves"]
    assert curve.filter(round=100)["value"].item() == 0.5


def test_the_interval_holds_for_a_learner_that_commits():
    """Its variance lies mostly in the choice it makes. True 95% cover fails 1 time in 300."""
    rates, horizon, rng = np.array([0.3, 0.3, 0.45]), 90, np.random.default_rng(0)
    wins = rng.binomial(20, rates, (400_000, 3)) + rng.random((400_000, 3))
    truth = (60 * rates.mean() + 30 * rates[wins.argmax(axis=1)].mean()) / horizon
    covered = 0
    for seed in range(60):
        log, learners = read(even_table(rates, 760, seed)), as_policies(ExploreThenCommit(60))
        (found,) = replay_learners(
            Scoring(log, MethodSettings(horizon=horizon, shuffles=8), SERIAL), learners
        )
        covered += found.interval.low <= truth <= found.interval.high
    assert covered >= 52


def test_learners_stop_at_the_horizon_or_state_the_shortfall():
    policies = ["thompson", "epsilon-greedy"]
    enough = replay.evaluate(read(even_table([0.1, 0.2], 5000)), policies, ["replay"], horizon=500)
    assert enough.scores["horizon"].to_list() == [500, 500]
    assert enough.scores["rows_kept"].to_list() == [2000, 2000]
    assert enough.tables["curves"]["round"].max() == 500

    short = replay.evaluate(read(even_table([0.1, 0.2], 1000)), policies, ["replay"], horizon=500)
    assert short.scores.select("value", "low", "high").null_count().row(0) == (2, 2, 2)
    assert "falls short of 500 rounds" in short.scores["note"][0]
    assert short.winner is None


@pytest.mark.parametrize("rows, rate", [(10_000, 0.0125), (500, 0.5), (10**8, 0.05), (101, 1.0)])
def test_the_default_horizon_is_the_longest_with_two_runs(rows, rate):
    expected = Forecast(rows, rate, rows * rate, 0)
    assert expected.runs(expected.horizon) == 2
    assert expected.runs(expected.horizon + 1) == 1


def test_one_rare_propensity_is_named_and_dr_ns_takes_over():
    table = even_table([0.1, 0.3], 10_001)
    log = read(table.with_columns(p=pl.when(pl.col("t") == 41).then(0.0007).otherwise(0.5)))
    assert "about 7 of 10,001 rows" in forecast(log).describe()
    assert "row 42" in forecast(log).describe()
    result = replay.evaluate(log, ["thompson"], shuffles=6, runs=4)
    assert score(result, "thompson")["value"] is None
    approximate = score(result, "thompson", "dr-ns")
    assert approximate["low"] < 0.295 < approximate["high"]
    assert approximate["basis"] == "approximate" and "Biased" in approximate["note"]
    assert score(result, "thompson", "progressive")["headline"]
    cold = replay.evaluate(log, ["thompson"], ["replay", "dr-ns"], shuffles=6)
    assert score(cold, "thompson", "dr-ns")["headline"] and cold.winner is None


def test_dr_ns_is_unbiased_where_no_row_passes_its_threshold():
    environment = skewed_environment()
    log = generated_log(environment, 100_000, 1, SkewedLogger())
    found = score(replay.evaluate(log, ["thompson"], ["dr-ns"], shuffles=4), "thompson", "dr-ns")
    online = replay.simulate(environment, ["thompson"], horizon=found["horizon"]).scores["value"][0]
    assert found["value"] == pytest.approx(online, abs=0.018)  # four standard errors


def test_dr_ns_among_many_arms_agrees_with_asking_about_every_row(monkeypatch):
    class Skewed:
        """Far off for the best arms, so a wrong weight on the sampled rows would show."""

        def expected_revenue(self, batch):
            return 1.5 * batch.offered(40) / 40

    log = read(even_table(np.linspace(0.05, 0.6, 40), 60_000))

    def estimate():
        (found,) = replay_learners(
            Scoring(log, MethodSettings(reward_model=Skewed()), SERIAL),
            as_policies("thompson"),
            "dr-ns",
        )
        return found

    sampled = estimate()
    monkeypatch.setattr(terms, "_SCORES_PER_ROW", 40)
    whole = estimate()
    assert sampled.value != whole.value
    assert sampled.value == pytest.approx(whole.value, abs=0.03)  # four standard errors
    assert sampled.variance < 1.5 * whole.variance


def test_a_learner_that_leaves_the_logged_support_gets_no_score():
    log = generated_log(skewed_environment(), 20_000, 0, SkewedLogger())
    rows = log.stored
    greedy = rows.take((rows.propensity > 0.5) | (rows.context[:, 0] < 0))
    certain = np.where(greedy.context[:, 0] > 0, 0.99, greedy.propensity)
    log = Log(log.problem, replace(greedy, propensity=certain))
    (found,) = replay_learners(Scoring(log, MethodSettings(), SERIAL), as_policies("thompson"))
    assert found.value is None
    assert "would be biased" in found.note


def test_row_weights_undo_the_sampling_of_non_clicks():
    table = even_table([0.02, 0.02], 400_000).filter(pl.col("click") | (pl.col("t") % 10 == 0))
    log = read(table.with_columns(w=pl.when("click").then(1).otherwise(10)), weight="w")
    found = score(replay.evaluate(log, ["thompson"], ["replay"], shuffles=6), "thompson")
    assert found["value"] == pytest.approx(0.02, abs=0.002)  # unweighted, it would be 0.17


def test_a_delay_as_long_as_the_run_leaves_nothing_learned():
    log = read(even_table([0.0, 1.0], 4000))
    prompt, late = (
        score(replay.evaluate(log, ["thompson"], ["replay"], horizon=100, delay=delay), "thompson")
        for delay in (0, 100)
    )
    assert prompt["value"] > 0.9
    assert late["value"] == pytest.approx(0.5, abs=0.03)


def test_a_score_depends_on_neither_the_workers_nor_the_other_policies():
    log = generated_log(skewed_environment(), 20_000, 0, SkewedLogger())
    alone = replay.evaluate(log, ["thompson"], workers=1, shuffles=4, runs=4)
    together = replay.evaluate(log, ["linucb", "thompson"], workers=3, shuffles=4, runs=4)
    assert alone.scores.equals(together.scores.filter(policy="thompson"))
    reseeded = replay.evaluate(log, ["thompson"], shuffles=4, runs=4, seed=1)
    assert reseeded.scores["value"][0] != alone.scores["value"][0]


def test_a_faulty_policy_is_named_with_its_run_and_row():
    started = []

    class Faulty(StayOnAWin):
        def start(self, problem):
            started.append(1)
            self.arm = float("nan") if len(started) == 4 else "0"  # one start is a trial

    with pytest.raises(
        replay.InputError, match=r"'Faulty', seed 0, run 3, row \d+: choose returned nan"
    ):
        replay.evaluate(read(even_table([0.5, 0.5], 500)), [Faulty()], ["replay"], workers=1)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"policies": ["thompson"], "methods": ["ips"]}, "'thompson' learns"),
        ({"policies": ["uniform", "thompson"], "methods": ["dr"]}, "'thompson' learns"),
        ({"methods": ["repaly"]}, "Did you mean 'replay'"),
        ({"horizon": 0}, "'horizon'"),
        ({"shuffles": 1}, "'shuffles'"),
        ({"policies": []}, "empty"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(replay.InputError, match=message):
        replay.evaluate(read(even_table([0.1, 0.2], 200)), **arguments)


def test_a_log_and_policies_swapped_are_refused():
    with pytest.raises(replay.InputError, match="policies come second"):
        replay.evaluate(["thompson"], read(even_table([0.1, 0.2], 200)))
