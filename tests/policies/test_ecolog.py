import json

import numpy as np
import pytest
from scipy.special import expit

import replay
from benchmarks import ecolog as study
from replay.log.features import shared_features
from replay.policies.parts.admissible import project_on_set
from replay.policies.parts.assumptions import UNUSED
from replay.policies.parts.ecolog import implicit_logit, learn, paper_ecolog, step
from replay.policies.specs import as_policy
from tests.policies import twins
from tests.policies.test_parts import positive_definite


def ecolog_on_ball(d, norm_bound):
    given = UNUSED._replace(norm_bound=float(norm_bound), feature_norm=1.0, logit_bound=0.0)
    return paper_ecolog(shared_features(np.eye(d)), given, 1.0, 1.0)  # W = I and a weight of 2


@pytest.fixture(params=["d2", "d10"])
def reference(data, request):
    return json.loads((data / "logistic_bandits" / "reference.json").read_text())[request.param]


def test_steps_match_the_reference_values(reference):
    instance, steps = reference["instance"], reference["ecolog_steps"]
    arms, state = np.array(instance["arms"]), ecolog_on_ball(instance["d"], instance["S"])
    path = []
    for arm, reward in zip(steps["arm_index"], steps["reward"], strict=True):
        learn(state, 0, arms[arm], float(reward))
        path.append(state.sets.centre[0].copy())
    assert len(steps["theta_after"]) == 4
    for count, theta in steps["theta_after"].items():
        assert path[int(count) - 1] == pytest.approx(theta, abs=1e-6)


def test_default_regret_is_under_half_of_the_authors(reference):
    instance, theirs = reference["instance"], reference["regret"]["ada-OFU-ECOLog"]["mean"]
    arms, theta = np.array(instance["arms"]), np.array(instance["theta_star"])
    assert study.mean_regret("ada-ofu-ecolog", arms, theta) < theirs / 2


@pytest.mark.parametrize("norm_bound", [0.5, 4, 8, 15])
def test_a_step_matches_a_general_solver(norm_bound):
    rng, on_the_sphere = np.random.default_rng(0), 0
    for trial in range(24):
        d, label = rng.integers(1, 7), float(trial % 2)
        state, matrix = ecolog_on_ball(d, norm_bound), positive_definite(d, rng, 1)
        state.sets.inverse[0] = np.linalg.inv(matrix)
        theta, x = (v / np.linalg.norm(v) for v in rng.normal(size=(2, d)))
        if trial % 3 == 0 and d > 1:  # at a logit of 0 on the sphere, any step would leave the ball
            x -= (x @ theta) * theta
        theta *= norm_bound * (rng.random() if trial % 3 else 1)
        weight, sets = (2.0, 2.0 + 2 * norm_bound)[trial % 4 // 2], [twins.ball(norm_bound, d)]
        expected = twins.solved_step(theta, matrix, x, [label], weight, sets)
        step(state, state.region, 0, x, label, weight, theta)
        assert theta == pytest.approx(expected, abs=1e-6)
        on_the_sphere += np.isclose(np.linalg.norm(theta), norm_bound)
    assert on_the_sphere >= 3


def test_steps_and_projections_respect_an_ellipsoid_that_cuts_the_ball():
    rng, on_both = np.random.default_rng(1), 0
    for _ in range(12):
        state, (matrix, shape) = ecolog_on_ball(3, 1), (positive_definite(3, rng, 1) for _ in "ab")
        centre, point, x = np.array([0.8, 0, 0]), rng.normal([1.5, 0, 0]), np.ones(3) / 2
        region, sets = state.region, [twins.ball(1, 3), (centre, shape, 1.0)]
        region.centre[0], region.factor[0], region.radius[0] = centre, np.linalg.cholesky(shape), 1
        state.sets.inverse[0] = np.linalg.inv(matrix)

        expected = twins.projection(point.copy(), matrix, sets)
        project_on_set(region, 0, point, state.sets.inverse[0])
        assert point == pytest.approx(expected, abs=1e-6)
        on_both += np.allclose([point @ point, (point - centre) @ shape @ (point - centre)], 1)

        expected = twins.solved_step(point, matrix, x, [1.0], 4.0, sets)
        step(state, region, 0, x, 1.0, 4.0, point)
        assert point == pytest.approx(expected, abs=1e-6)
    assert on_both >= 2


@pytest.mark.parametrize("before", [-1000.0, -8.0, 0.0, 0.3, 1000.0])
@pytest.mark.parametrize("reach", [0.0, 1e-9, 1.0, 50.0, 1e7])
@pytest.mark.parametrize("label", [0.0, 0.5, 1.0])
def test_the_implicit_logit_is_a_root(before, reach, label):
    logit = implicit_logit(before, reach, label)
    assert logit + reach * (expit(logit) - label) == pytest.approx(before, abs=1e-7)


@pytest.mark.parametrize("name", ["ada-ofu-ecolog", "ts-ecolog", "gloc", "ol2m"])
def test_paper_sets_hold_theta_throughout(name):
    """A set that fails at exactly delta = 0.05 would fail this 1.6% of the time."""
    assert study.covering_runs(study.PAPER_SPECS[name], runs=20, horizon=120) >= 17


def test_the_coverage_study_catches_a_set_that_is_too_small():
    spec = study.PAPER_SPECS["ada-ofu-ecolog"] + ",exploration=0.03"
    assert study.covering_runs(spec, runs=10, horizon=20) < 5


def test_the_numpy_version_that_is_timed_makes_the_same_choices():
    arms, theta = study.instance(3, 10, np.random.default_rng(0))
    problem, rounds = study.online(arms, theta, 300, np.random.default_rng(1))
    assert (study.numpy_choices(arms, rounds) == study.compiled_choices(problem, rounds)).all()


def test_the_published_warm_up_outlasts_the_horizon():
    problem = replay.Instance(np.eye(2), [1, 0], [1]).environment.problem
    assert as_policy("ofu-ecolog:constants=paper").start(problem, 10**9).state.warming == [10**9]


@pytest.mark.parametrize("name", ["ada-ofu-ecolog", "ofu-ecolog", "ts-ecolog", "gloc", "ol2m"])
def test_paper_constants_refuse_a_bound_that_overflows_them(name):
    problem = replay.Instance(50 * np.eye(2), [1, 0], [1]).environment.problem
    with pytest.raises(replay.InputError, match=f"{name}.*Set norm_bound below 2, or"):
        as_policy(f"{name}:constants=paper").start(problem, 100)
