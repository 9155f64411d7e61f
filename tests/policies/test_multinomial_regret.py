"""Small seeded versions of benchmarks/regret.py, and the logs that mnl-bayes is built for.

Each margin is several standard errors wide, so other seeds would fail well under 1% of the time.
"""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.regret import YARDSTICK, regret, uniform_regret
from benchmarks.regret_environments import ad_environment
from replay.policies.learner import AT_ONCE, Run, Schedule
from replay.policies.specs import as_policies, as_policy
from replay.simulation.rollouts import simulate_policies
from replay.simulation.rounds import draw_chunks


def regrets(environments, specs, horizon, schedule=AT_ONCE):
    """Each policy's total over the environments."""
    totals = np.zeros(len(specs))
    for seed, environment in enumerate(environments):
        estimates = simulate_policies(
            environment, as_policies(specs), horizon=horizon, runs=2, seed=seed, schedule=schedule
        )
        totals += [each.regret.value for each in estimates]
    return totals


def played(environment, horizon, spec="mnl-bayes"):
    run = Run(as_policy(spec), environment.problem, horizon, np.random.default_rng(0))
    parts = draw_chunks(environment, horizon, np.random.default_rng(1))
    slots = np.concatenate([run.play(part.rounds).slot for part in parts])
    return slots, run.state.state


def test_bayes_has_less_regret_than_plain_thompson_sampling():
    logs = np.log(
        [[regret(spec, seed, 1) for seed in range(36)] for spec in ("mnl-bayes", YARDSTICK)]
    )
    assert np.exp((logs[0] - logs[1]).mean()) < 0.8


def test_play_that_is_cut_short_reports_more_than_enough():
    whole = regret("mnl-thompson", 1, 1)
    assert whole / 2 < regret("mnl-thompson", 1, 1, enough=whole / 2) < whole < uniform_regret(1)


def test_defaults_learn_at_half_a_percent_of_clicks():
    shape = {"arms": 8, "width": 2, "useful": 1, "outcomes": 3, "click_odds": 0.004}
    environments = [ad_environment(seed, **shape, arm_sd=0.6) for seed in range(4)]
    uniform, *others = regrets(
        environments, ["uniform", "mnl-bayes", "mnl-thompson", "oful-mlogb"], 30_000
    )
    assert max(others) < 0.6 * uniform


@pytest.mark.parametrize("schedule", [AT_ONCE, Schedule(batch_size=20, delay=50)])
def test_sharing_a_prior_pays_when_most_columns_are_useless(schedule):
    shape = {"arms": 12, "width": 20, "useful": 1, "outcomes": 2, "click_odds": 0.15}
    environments = [ad_environment(seed, **shape, eligible=6) for seed in range(4)]
    pooled, apart = regrets(environments, ["mnl-bayes", "mnl-thompson"], 8000, schedule)
    assert pooled < 0.8 * apart


def test_the_learned_prior_finds_the_base_rate_and_the_column_that_matters():
    environment = ad_environment(
        0, arms=40, width=6, useful=1, outcomes=2, click_odds=0.1, eligible=1
    )
    prior = played(environment, 40_000)[1].model.prior
    assert prior.common == pytest.approx(environment.theta.mean(axis=0)[0], abs=0.3)
    assert prior.variance[1] == pytest.approx(environment.theta[:, 0, 1].var(), rel=0.6)
    assert prior.variance[2:].max() < prior.variance[1] / 5


@pytest.mark.parametrize("seed", range(6))
def test_the_learned_prior_stays_sound_while_most_arms_have_no_event(seed):
    environment = ad_environment(
        seed, arms=200, width=10, useful=2, outcomes=4, click_odds=0.02, eligible=1
    )
    model = played(environment, 20_000)[1].model
    assert abs(model.belief.mean).max() < 10 and model.prior.variance.max() < 10


def test_choices_do_not_depend_on_the_level_or_unit_of_revenue():
    environment = ad_environment(0, arms=5, width=2, useful=2, outcomes=4, click_odds=0.2)
    moved = replace(
        environment,
        problem=replace(environment.problem, revenue=environment.problem.revenue * 64 + 3),
    )
    assert (played(environment, 500)[0] == played(moved, 500)[0]).all()


@pytest.mark.parametrize("spec", ["mnl-bayes", "mnl-thompson", "oful-mlogb"])
@pytest.mark.parametrize("odds", [1e-12, 1e12])
def test_an_outcome_that_always_or_never_occurs_leaves_beliefs_sound(spec, odds):
    environment = ad_environment(0, arms=3, width=2, useful=0, outcomes=4, click_odds=odds)
    state = played(environment, 12_000, spec)[1]
    belief = getattr(state, "model", getattr(state, "sets", state)).belief
    assert np.isfinite(belief.mean).all()
    assert np.linalg.eigvalsh(belief.covariance).min() > 0
