"""The policies that refit: their choices, their confidence sets, their memory and their limits."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.refit_coverage import POLICIES, strain
from replay.errors import InputError
from replay.log.features import per_arm_features
from replay.policies.learner import Run
from replay.policies.logistic import loss_sets
from replay.policies.loop import Rounds
from replay.policies.multinomial import mnl_ucb, mnl_ucb_improved
from replay.policies.parts import history
from replay.policies.specs import as_policy
from tests.policies.harness import assert_same_choices, make_environment, offered
from tests.policies.refit_twins import TWINS, Data
from tests.policies.test_defaults import rare_clicks, slots

REVENUE = (0.2, 1.0, -2.0)
SLOW = ("ofulog-r", "ofuglb")
QUICK = [name for name in TWINS if name not in SLOW]


def played(spec, environment):
    run = Run(
        as_policy(spec), environment.problem, len(environment.rounds.row), np.random.default_rng(0)
    )
    return run.play(environment.rounds).slot, run.state.state


def compare_with_twin(name, environment, **settings):
    """Choice for choice, and then score for score, which large bonuses cannot hide errors from."""
    spec = f"{name}:" + ",".join(f"{key}={value}" for key, value in settings.items())
    twin = TWINS[name](environment, **settings)
    run = assert_same_choices(spec, twin, environment, tolerance=2e-5)
    assert_same_scores(name, run.state.state, twin, environment)
    return twin


def assert_same_scores(name, state, twin, environment):
    blocks, xs = offered(
        environment.problem, environment.rounds.context[0], np.arange(len(environment.problem.arms))
    )
    scores = []
    for block, x in zip(blocks, xs, strict=True):
        if name in SLOW:
            state.scratch_best[0] = -np.inf
            scores.append(loss_sets.highest_logit(state, block, x, None))
        elif name == "mnl-ucb-improved":
            parts = state.base.bounds, state.slopes
            scores.append(mnl_ucb_improved.upper_bound(parts, block, x, None))
        else:
            scores.append(mnl_ucb.upper_bound(state.bounds, block, x, None))
    outside = 0 if twin.binary else environment.problem.revenue[0]
    assert np.array(scores) - outside == pytest.approx(twin.scores(blocks, xs, None), 2e-5, 2e-5)
    if name not in SLOW:
        theta = getattr(state, "base", state).bounds.theta
        for block, data in twin.data.items():
            assert theta[block] == pytest.approx(data.theta / twin.X, abs=1e-4)


@pytest.mark.parametrize(("shared", "width"), [(True, 0), (True, 1), (False, 2)])
@pytest.mark.parametrize(
    ("name", "constants"), [(name, "practical") for name in TWINS] + [(n, "paper") for n in QUICK]
)
def test_choices_match_the_formulas(name, constants, shared, width):
    rounds = 20 if name in SLOW else 60
    environment = make_environment(
        shared=shared, width=width, revenue=REVENUE, rounds=rounds, eligible=3
    )
    environment = environment._replace(
        rounds=environment.rounds._replace(reward=environment.rounds.reward - REVENUE[0])
    )
    bound = {"norm_bound": 2.5} if constants == "paper" else {}
    compare_with_twin(name, environment, constants=constants, **bound)


@pytest.mark.parametrize("name", SLOW)
def test_the_published_loss_sets_match_the_formulas(name):
    """They hold the whole ball for hundreds of rounds, so the twin also joins a long run late."""
    settings = {"constants": "paper", "norm_bound": 2}
    compare_with_twin(name, make_environment(shared=True, width=0, rounds=15), **settings)

    environment = make_environment(shared=False, width=0, arms=2, rounds=30_000, seed=4)
    chosen, state = played(f"{name}:constants=paper,norm_bound=2", environment)
    twin = TWINS[name](environment, **settings)
    for arm in range(2):
        twin.data[arm].m = environment.rounds.outcome[chosen == arm, arm][:, None]
        twin.data[arm].x = np.ones((np.sum(chosen == arm), 1))
        twin.refit(twin.data[arm])
    assert min(twin.scores(np.arange(2), np.ones((2, 1)), None)) < 1.999
    assert_same_scores(name, state, twin, environment)


@pytest.mark.parametrize("name", ["mnl-ucb", "mnl-ucb-loose", "mnl-ucb-improved"])
@pytest.mark.parametrize(
    "settings",
    [{"constants": "paper", "curvature": "tight", "norm_bound": 0.05}, {"norm_bound": 1.0}],
)
def test_projections_match_a_general_solver(name, settings):
    environment = make_environment(shared=True, width=0, revenue=REVENUE, rounds=30, norm=4)
    assert compare_with_twin(name, environment, **settings).projections > 10


@pytest.mark.parametrize("name", SLOW)
def test_optimism_is_exact_where_the_ball_and_the_loss_both_bind(name):
    environment = make_environment(shared=True, width=0, arms=4, rounds=40, seed=1)
    compare_with_twin(name, environment, norm_bound=2.0)


@pytest.mark.parametrize("policy", POLICIES)
def test_confidence_sets_hold_the_truth(policy):
    """At the promised 5% of failures, more than 4 in 20 runs has a chance of 0.3%."""
    assert sum(strain(policy, seed, 100) > 1 for seed in range(20)) <= 4


@pytest.mark.parametrize("policy", ["mnl-ucb", "mnl-ucb-loose", "ofuglb"])
def test_the_coverage_study_notices_a_wrong_theta(policy):
    assert strain(policy, 0, 5000, data_shift=4) > 1


@pytest.mark.parametrize("name", QUICK)
def test_rare_clicks_cost_well_under_the_regret_of_uniform_choice(name):
    regret = uniform = 0
    for seed in range(100, 106):
        problem, rounds, chances = rare_clicks(seed, width=3)
        best = chances.max(axis=1).sum()
        regret += best - chances[rounds.row, slots(name, problem, rounds, seed)].sum()
        uniform += best - chances.mean(axis=1).sum()
    assert regret < uniform / 2


@pytest.mark.parametrize("name", ["mnl-ucb", "mnl-ucb-loose", "mnl-ucb-improved"])
def test_choices_do_not_depend_on_the_level_or_unit_of_revenue(name):
    plain = make_environment(shared=False, revenue=(0, 1, -2))
    moved = make_environment(shared=False, revenue=(-64, 960, -2112))
    assert (played(name, plain)[0] == played(name, moved)[0]).all()


@pytest.mark.parametrize("name", TWINS)
def test_a_log_that_never_pays_is_played_through(name):
    environment = make_environment(shared=False, revenue=(0, 0), rounds=60)
    assert len(set(played(name, environment)[0])) > 1


def test_repeated_feature_vectors_share_a_row():
    environment = make_environment(shared=False, width=1, arms=2, revenue=REVENUE, rounds=500)
    environment.rounds.context[:] = np.round(environment.rounds.context * 2)
    chosen, state = played("mnl-ucb", environment)
    stored = state.fit.history
    for arm in range(2):
        mine = np.flatnonzero(chosen == arm)
        seen = list(
            zip(
                environment.rounds.context[mine, 0],
                environment.rounds.outcome[mine, arm],
                strict=True,
            )
        )
        assert stored.size[arm] == len({value for value, _ in seen})
        for row in range(stored.size[arm]):
            expected = [seen.count((stored.x[arm, 1, row], outcome)) for outcome in range(3)]
            assert list(stored.counts[arm, :, row]) == expected


def test_a_summarised_history_stays_close_to_the_exact_fit(monkeypatch):
    monkeypatch.setattr(history, "MOST_ROWS", 500)
    environment = make_environment(shared=True, width=1, revenue=REVENUE, rounds=4000)
    chosen, state = played("mnl-ucb", environment)
    assert state.fit.history.x.shape[2] == 500

    data, pairs = Data(2, 6), zip(environment.rounds.context, chosen[:, None], strict=True)
    data.x = np.vstack([offered(environment.problem, context, arm)[1] for context, arm in pairs])
    data.m = np.eye(3)[environment.rounds.outcome[environment.rounds.row, chosen], 1:]
    exact = data.estimate(state.fit.ridge)
    error = state.fit.estimate[0] - exact
    # The estimate's own sampling error has a mean of 12 in this measure.
    assert error @ data.hessian(exact, state.fit.ridge) @ error < 0.25


def state_bytes(state):
    if isinstance(state, tuple):
        return sum(map(state_bytes, state))
    return getattr(state, "nbytes", 0)


@pytest.mark.parametrize(("arms", "most"), [(2, 10e6), (20, 100e6), (10_000, 210e6)])
def test_memory_is_bounded_whatever_the_horizon(arms, most):
    problem = make_environment(shared=False, width=10, revenue=(0, 1, 2, 3), rounds=1).problem
    problem = replace(problem, features=per_arm_features(arms, 10))
    assert state_bytes(as_policy("mnl-ucb").start(problem, 10**9)) < most


@pytest.mark.parametrize("name", TWINS)
def test_a_horizon_of_one_round_works(name):
    environment = make_environment(shared=True, rounds=1)
    assert len(played(f"{name}:constants=paper", environment)[0]) == 1


def test_the_projection_survives_wild_contexts():
    environment = make_environment(shared=False, width=3, revenue=REVENUE, rounds=200)
    environment.rounds.context[::17] *= 1e4
    theta = played("mnl-ucb-loose:norm_bound=0.5", environment)[1].bounds.theta
    assert np.linalg.norm(theta, axis=1).max() == pytest.approx(0.5)


def test_a_run_may_be_fed_in_pieces():
    environment = make_environment(shared=False, revenue=REVENUE)
    run = Run(as_policy("mnl-ucb"), environment.problem, 300, np.random.default_rng(0))
    pieces = [
        Rounds._make(column[i : i + 7] for column in environment.rounds) for i in range(0, 300, 7)
    ]
    chosen = np.concatenate([run.play(piece).slot for piece in pieces])
    assert (chosen == played("mnl-ucb", environment)[0]).all()


@pytest.mark.parametrize(
    ("spec", "change", "horizon", "message"),
    [
        ("ofuglb", {}, 100_000, "Shorten the horizon"),
        ("ofulog-r", {}, 10**12, "Shorten the horizon"),
        ("mnl-ucb", {"features": per_arm_features(2, 600)}, 10, "1,202 weights"),
        ("glm-ucb", {"features": per_arm_features(10_000, 300)}, 10, "arm_features"),
        ("mnl-ucb:constants=paper,norm_bound=500", {}, 10, "Set norm_bound below"),
        ("mnl-ucb:curvature=tight", {}, 10, "constants=paper"),
        ("mnl-ucb-loose", {"has_outcomes": False}, 10, "only a reward"),
        ("mnl-ucb-improved", {"has_outcomes": False}, 10, "only a reward"),
    ],
)
def test_what_is_past_a_limit_is_refused_at_the_start(spec, change, horizon, message):
    problem = replace(make_environment(shared=False, revenue=REVENUE, rounds=1).problem, **change)
    with pytest.raises(InputError, match=message):
        as_policy(spec).start(problem, horizon)
