import numpy as np
import pytest

from replay.errors import InputError
from replay.policies.frozen.trained import Trained
from replay.policies.specs import as_policy
from tests.frozen.logs import SKEWED, Environment, log_of, score

GREEDY = "trained:policy=epsilon-greedy:epsilon=0"


class Memoriser:
    """Picks the arm that paid in a context that it has seen before."""

    def __init__(self):
        self.paid = {}

    def choose(self, context, arms, rng):
        return self.paid.get(context[0], arms[rng.integers(len(arms))])

    def update(self, context, arm, outcome, reward):
        self.paid[context[0]] = arm if reward else str(1 - int(arm))


def test_it_is_never_scored_on_rows_that_it_learned_from():
    rng = np.random.default_rng(0)
    arm, reward = rng.integers(2, size=(2, 4000))
    log = log_of(arm, reward, 0.5, context=np.arange(4000)[:, None])
    policy = Trained(policy=Memoriser())
    frozen = policy.prepared(log, 0)
    held_out = frozen.held_out(log.stored).row
    assert sorted([*held_out, *frozen.run.state.paid]) == list(range(4000))
    estimate = score(log, policy)
    assert estimate.value == pytest.approx(0.5, abs=0.05)  # its training rows would score 1
    assert f"the {len(held_out):,} rows that it did not learn from" in estimate.note


def test_training_is_not_misled_by_the_loggers_preferences():
    """Arm 0 is clicked in 46% of its logged rows and arm 1 in 38%, yet arm 1 is the better."""
    estimate = score(SKEWED.log(np.random.default_rng(0), 40_000), GREEDY)
    assert estimate.arm_shares == pytest.approx([0, 1])
    assert estimate.value == pytest.approx(0.38, abs=0.025)


def test_a_learner_that_sees_context_finds_the_best_arm_of_each_segment():
    log = SKEWED.log(np.random.default_rng(0), 40_000)
    estimate = score(log, "trained:policy=linucb:exploration=0,rows=8000")
    assert estimate.value == pytest.approx(0.44, abs=0.01)
    assert estimate.rows_kept == pytest.approx(32_000 * 0.9, rel=0.02)


def test_its_interval_covers_the_policy_that_training_made():
    """An interval that covers 95% falls below 90.5% of 200 logs once in 370 times."""
    environment = Environment(np.linspace(0.15, 0.25, 5)[None], np.full((1, 5), 0.2))
    rng, covered = np.random.default_rng(1), 0
    for seed in range(200):
        estimate = score(environment.log(rng, 1000), GREEDY, seed=seed)
        _, low, high = estimate.interval
        covered += low <= environment.value(estimate.arm_shares) <= high
    assert covered >= 181


def test_asking_teaches_nothing_and_picks_only_eligible_arms():
    candidates = np.tile([[0, 1], [2, 1], [3, -1]], (100, 1))
    log = log_of(candidates[:, 0], 1.0, [0.5, 0.5, 1] * 100, candidates=candidates)
    frozen = as_policy("trained:policy=epsilon-greedy:epsilon=0.5").prepared(log, 0)
    learned = frozen.run.kept
    choices = frozen.choices(log.problem, log.stored)
    assert (candidates == choices[:, None]).any(axis=1).all()
    assert (frozen.choices(log.problem, log.stored) == choices).all()
    assert frozen.run.kept == learned


def test_a_log_of_one_row_gets_no_estimate():
    assert "too few rows" in score(log_of([0], 1.0, 1.0), GREEDY).note


def test_a_frozen_policy_cannot_be_trained():
    with pytest.raises(InputError, match="'uniform' does not learn"):
        as_policy("trained:policy=uniform")
