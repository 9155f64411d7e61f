"""mnl-thompson, oful-mlogb and mnl-bayes against their twins, and the parts that they share."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_softmax
from scipy.stats import norm

from replay.errors import InputError
from replay.log.features import per_arm_features
from replay.policies.learner import Run
from replay.policies.loop import Rounds
from replay.policies.multinomial import hierarchy
from replay.policies.multinomial.eigenvalue import largest_eigenvalue
from replay.policies.multinomial.mnl_bayes import moderated
from replay.policies.parts.laplace import LOGITS, observe, prior_belief
from replay.policies.specs import as_policy
from tests.policies.harness import assert_same_choices, make_environment
from tests.policies.multinomial_twins import Bayes, Mlogb, Thompson, chances, curvature

POLICIES = ["mnl-thompson", "oful-mlogb", "mnl-bayes"]
REVENUES = [(0, 1), (0.5, 1, -2, 0.3)]
each_layout = pytest.mark.parametrize("shared", [False, True])
each_revenue = pytest.mark.parametrize("revenue", REVENUES)


@each_layout
@each_revenue
@pytest.mark.parametrize("base_rate", [False, True])
def test_thompson_matches_its_twin(shared, revenue, base_rate):
    environment = make_environment(shared=shared, revenue=revenue, eligible=3, rounds=150)
    sd = 0.7 if base_rate else 1
    twin = Thompson(environment.problem, sd**2, base_rate and not shared)
    assert_same_choices(f"mnl-thompson:base_rate={base_rate},prior_sd={sd}", twin, environment)


@each_layout
@each_revenue
@pytest.mark.parametrize("constants", ["paper", "practical"])
def test_mlogb_matches_its_twin(shared, revenue, constants):
    environment = make_environment(shared=shared, revenue=revenue, eligible=3, rounds=150)
    problem, bound, outcomes = environment.problem, 0.3, len(revenue) - 1
    if constants == "paper":
        reach = bound * problem.feature_norm
        eta = 1 + reach + np.log(outcomes + 1) / 2
        ridge = eta * max(outcomes * problem.features.dimension, reach) * problem.feature_norm**2
        square = ridge * bound**2 + 2 * eta * np.log(problem.features.blocks / 0.05)
    else:
        ridge = (problem.features.arm_features**2).sum(axis=1).mean() if shared else 1
        eta, square = 1, 0.16 * np.log(150 / 0.05)
    paper = constants == "paper"
    twin = Mlogb(problem, ridge=ridge, eta=eta, bound=bound, beta_squared=square, paper=paper)
    run = assert_same_choices(
        f"oful-mlogb:constants={constants},norm_bound={bound}", twin, environment
    )
    sets = run.state.state.sets
    assert twin.projections
    assert sets.belief.mean == pytest.approx(twin.mean, abs=1e-8)
    assert sets.beta_squared == pytest.approx(twin.beta_squared)


@each_layout
@each_revenue
def test_bayes_matches_its_twin_while_it_stores_rounds_and_after(shared, revenue, monkeypatch):
    monkeypatch.setattr(hierarchy, "STORED_ROUNDS", 60)
    environment = make_environment(
        shared=shared, revenue=revenue, width=1, eligible=3, rounds=150, norm=4
    )
    if len(revenue) > 2:  # outcome 0 becomes common, so both forms of the bonus are reached
        outcome = environment.rounds.outcome * (environment.rounds.row % 2)[:, None].astype(
            np.int16
        )
        environment = environment._replace(rounds=environment.rounds._replace(outcome=outcome))
    twin = Bayes(environment.problem, 150, stored=60)
    model = assert_same_choices("mnl-bayes", twin, environment).state.state.model
    assert model.belief.mean == pytest.approx(twin.mean, abs=1e-6)
    assert model.prior.variance == pytest.approx(twin.variance, rel=1e-5)


@pytest.mark.parametrize("logit", [-7, -4, -2.5, -1, 0, 0.5, 3])
@pytest.mark.parametrize("variance", [0.05, 0.5, 1.5])
def test_a_moderated_logit_gives_the_mean_probability_that_integration_finds(logit, variance):
    mean = norm(logit, variance**0.5).expect(expit)
    assert expit(moderated(logit, variance)) == pytest.approx(mean, rel=0.08)


@pytest.mark.parametrize("variance", [0.01, 1, 400])
def test_an_update_reaches_the_mode_that_a_general_solver_finds(variance):
    problem = make_environment(shared=True, revenue=(0, 1, 2, 3), width=0, rounds=1).problem
    rng = np.random.default_rng(0)
    for outcome in [0, 1, 2, 3] * 5:
        belief, start, x = prior_belief(problem, variance), rng.normal(0, 4, 9), rng.normal(size=3)

        def loss(weights, start=start, x=x, outcome=outcome):
            likelihood = log_softmax([0, *weights.reshape(3, 3) @ x])[outcome]
            return ((weights - start) ** 2).sum() / (2 * variance) - likelihood

        belief.mean[0], belief.scratch_vectors[LOGITS] = start, start.reshape(3, 3) @ x
        observe(belief, 0, x, outcome)
        assert belief.mean[0] == pytest.approx(minimize(loss, start, tol=1e-10).x, abs=1e-3)


def test_largest_eigenvalue_matches_numpy():
    rng = np.random.default_rng(0)
    for size in range(1, 8):
        root = rng.normal(size=(size, size))
        for matrix in (root @ root.T, np.eye(size), np.ones((size, size)), 0 * root):
            assert largest_eigenvalue(matrix.copy()) == pytest.approx(np.linalg.norm(matrix, 2))


@pytest.mark.parametrize(("outcomes", "reach"), [(1, 0.5), (1, 10), (3, 2), (6, 10)])
def test_the_loss_exceeds_the_quadratic_on_which_the_radius_rests(outcomes, reach):
    rng, eta = np.random.default_rng(0), 1 + reach + np.log(outcomes + 1) / 2
    for _ in range(300):
        ends = rng.normal(size=(2, outcomes))
        here, there = (
            reach * rng.random((2, 1)) ** 0.2 * ends / np.linalg.norm(ends, axis=1)[:, None]
        )
        above_tangent = chances(here) @ np.log(chances(here) / chances(there))
        assert above_tangent >= (there - here) @ curvature(here) @ (there - here) / (2 * eta)


@each_layout
def test_mlogb_sets_hold_the_truth_throughout(shared):
    """The radius is conservative, so a sound one all but never misses in 10 of 200 runs."""
    learner, held = as_policy("oful-mlogb:constants=paper,norm_bound=2"), 0
    for seed in range(200):
        revenue = (0, 1, -2, 0.3)[: 2 + seed % 3]
        problem, rounds, theta = make_environment(
            shared=shared, arms=3, width=1, revenue=revenue, rounds=60, seed=seed
        )
        run, inside = Run(learner, problem, 60, np.random.default_rng(seed)), True
        sets = run.state.state.sets
        for i in range(60):
            run.play(Rounds._make(column[i : i + 1] for column in rounds))
            error = theta.reshape(len(theta), -1, 1) - sets.belief.mean[:, :, None]
            distance = (error * np.linalg.solve(sets.belief.covariance, error)).sum(axis=(1, 2))
            inside &= (distance <= sets.beta_squared).all()
        held += inside
    assert held >= 190


@pytest.mark.parametrize("spec", POLICIES)
def test_a_state_that_would_be_too_large_is_refused(spec):
    problem = make_environment(shared=False, revenue=(0, 1, 2, 3), rounds=1).problem
    with pytest.raises(InputError, match=f"'{spec}'.*5,000 x 183 x 183.*arm_features"):
        as_policy(spec).start(replace(problem, features=per_arm_features(5000, 60)), 10)


@pytest.mark.parametrize("spec", POLICIES)
def test_a_single_outcome_is_refused(spec):
    problem = replace(
        make_environment(shared=False, rounds=1).problem, outcomes=("0",), revenue=np.ones(1)
    )
    with pytest.raises(InputError, match="single outcome"):
        as_policy(spec).start(problem, 10)
