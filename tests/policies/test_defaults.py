"""Defaults learn without tuning: at rare clicks, and whatever the rewards' level and unit."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from replay.errors import InputError
from replay.log.features import per_arm_features, shared_features
from replay.log.problem import Problem
from replay.policies.learner import Run
from replay.policies.loop import EVERY_SLOT, Rounds
from replay.policies.parts.pooled import has_constant
from replay.policies.specs import as_policy
from tests.policies.harness import make_environment

LOGISTIC = ["ada-ofu-ecolog", "ofu-ecolog", "ts-ecolog", "gloc", "ol2m"]
LINEAR = ["linucb", "lints", "squarecb"]
CONTEXT_FREE = ["epsilon-greedy", "ucb1", "thompson"]


def slots(spec, problem, rounds, seed=0):
    run = Run(as_policy(spec), problem, len(rounds.row), np.random.default_rng(seed))
    return run.play(rounds).slot


def rare_clicks(seed, width, arms=8, rows=40_000):
    """About 0.5% clicks. Returns the problem, its rounds, and each arm's chance in each."""
    rng = np.random.default_rng(seed)
    context, scale = rng.normal(size=(rows, width)).astype(np.float32), max(width, 1) ** -0.5
    theta = rng.normal(0, 0.5, (width + 1, arms))
    chances = expit(-5.5 + theta[0] + scale * context @ theta[1:])
    clicks = (rng.random((rows, 1)) < chances).astype(np.int16)
    names, features = tuple(map(str, range(arms))), per_arm_features(arms, width, scale)
    longest = np.sqrt(1 + scale**2 * (context**2).sum(axis=1).max())
    problem = Problem(names, ("0", "1"), np.arange(2.0), features, names[:width], longest, (0, 1))
    known, none = np.full(rows, EVERY_SLOT, np.int32), np.zeros((rows, 0), np.int32)
    return problem, Rounds(np.arange(rows), context, none, known, clicks, 1.0 * clicks), chances


@pytest.mark.parametrize("spec", LOGISTIC + LINEAR + CONTEXT_FREE)
def test_rare_clicks_cost_under_half_the_regret_of_uniform_choice(spec):
    regret = uniform = 0
    for seed in range(100, 106):
        problem, rounds, chances = rare_clicks(seed, width=0 if spec in CONTEXT_FREE else 3)
        best = chances.max(axis=1).sum()
        regret += best - chances[rounds.row, slots(spec, problem, rounds, seed)].sum()
        uniform += best - chances.mean(axis=1).sum()
    assert regret < uniform / 2


@pytest.mark.parametrize("spec", LINEAR + CONTEXT_FREE)
@pytest.mark.parametrize(("shift", "unit"), [(0, 1024), (0, 2**-10), (128, 1), (-128, 1)])
def test_choices_do_not_depend_on_the_level_or_unit_of_real_rewards(spec, shift, unit):
    problem, rounds, _ = make_environment(shared=False, revenue=(0, 0.3, 12.5, -1), rounds=200)
    moved = replace(problem, reward_range=(shift - unit, shift + 12.5 * unit))
    noisy = rounds.reward * np.random.default_rng(0).uniform(0.5, 1, rounds.reward.shape) + 0.01
    plain, changed = (
        rounds._replace(reward=r) for r in (noisy * 0.99, shift + unit * noisy * 0.99)
    )
    assert (slots(spec, problem, plain) == slots(spec, moved, changed)).all()


@pytest.mark.parametrize("spec", LOGISTIC + LINEAR + CONTEXT_FREE)
def test_a_log_that_never_pays_is_played_through(spec):
    problem, rounds, _ = make_environment(shared=False, revenue=(0, 0), rounds=100)
    assert len(set(slots(spec, problem, rounds))) > 1


@pytest.mark.parametrize("spec", [*LOGISTIC, *LINEAR, "greedy"])
def test_a_state_that_would_be_too_large_is_refused(spec):
    problem = make_environment(shared=False, rounds=1).problem
    with pytest.raises(InputError, match=f"'{spec}'.*10,000 x 301 x 301.*arm_features"):
        as_policy(spec).start(replace(problem, features=per_arm_features(10_000, 300)), 10)


def test_only_features_that_span_a_constant_get_an_offset():
    assert has_constant(per_arm_features(3, 0))
    assert has_constant(shared_features(np.array([[0.2, 0.5], [0.9, 0.5]])))
    assert has_constant(shared_features(np.eye(3)))
    assert not has_constant(shared_features(np.array([[0.2, 0, 1], [0.9, 0, -1]])))
