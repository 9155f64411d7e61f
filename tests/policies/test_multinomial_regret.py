"""Small seeded versions of benchmarks/regret.py, and the logs that mnl-bayes is built for.

Each margin is several standard errors wide, so other seeds would fail well under 1% of the time.
"""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.regret import YARDSTICK, regret, uniform_regret
from benchmarks.regret_worlds import ad_world
from replay.evaluators.simulation import simulate_policies
from replay.evaluators.stretches import stretches
from replay.policies.learner import AT_ONCE, Run, Schedule
from replay.policies.specs import as_policies, as_policy


def regrets(worlds, specs, horizon, schedule=AT_ONCE):
    """Each policy's total over the worlds."""
    totals = np.zeros(len(specs))
    for seed, world in enumerate(worlds):
        estimates = simulate_policies(
            world, as_policies(specs), horizon=horizon, runs=2, seed=seed, schedule=schedule
        )
        totals += [each.regret.value for each in estimates]
    return totals


def played(world, horizon, spec="mnl-bayes"):
    run = Run(as_policy(spec), world.problem, horizon, np.random.default_rng(0))
    parts = stretches(world, horizon, np.random.default_rng(1))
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
    worlds = [ad_world(seed, **shape, arm_sd=0.6) for seed in range(4)]
    uniform, *others = regrets(
        worlds, ["uniform", "mnl-bayes", "mnl-thompson", "oful-mlogb"], 30_000
    )
    assert max(others) < 0.6 * uniform


@pytest.mark.parametrize("schedule", [AT_ONCE, Schedule(batch_size=20, delay=50)])
def test_sharing_a_prior_pays_when_most_columns_are_useless(schedule):
    shape = {"arms": 12, "width": 20, "useful": 1, "outcomes": 2, "click_odds": 0.15}
    worlds = [ad_world(seed, **shape, eligible=6) for seed in range(4)]
    pooled, apart = regrets(worlds, ["mnl-bayes", "mnl-thompson"], 8000, schedule)
    assert pooled < 0.8 * apart


def test_the_learned_prior_finds_the_base_rate_and_the_column_that_matters():
    world = ad_world(0, arms=40, width=6, useful=1, outcomes=2, click_odds=0.1, eligible=1)
    prior = played(world, 40_000)[1].model.prior
    assert prior.common == pytest.approx(world.theta.mean(axis=0)[0], abs=0.3)
    assert prior.variance[1] == pytest.approx(world.theta[:, 0, 1].var(), rel=0.6)
    assert prior.variance[2:].max() < prior.variance[1] / 5


def test_choices_do_not_depend_on_the_level_or_unit_of_revenue():
    world = ad_world(0, arms=5, width=2, useful=2, outcomes=4, click_odds=0.2)
    moved = replace(world, problem=replace(world.problem, revenue=world.problem.revenue * 64 + 3))
    assert (played(world, 500)[0] == played(moved, 500)[0]).all()


@pytest.mark.parametrize("spec", ["mnl-bayes", "mnl-thompson", "oful-mlogb"])
@pytest.mark.parametrize("odds", [1e-12, 1e12])
def test_an_outcome_that_always_or_never_occurs_leaves_beliefs_sound(spec, odds):
    world = ad_world(0, arms=3, width=2, useful=0, outcomes=4, click_odds=odds)
    state = played(world, 12_000, spec)[1]
    belief = getattr(state, "model", getattr(state, "sets", state)).belief
    assert np.isfinite(belief.mean).all()
    assert np.linalg.eigvalsh(belief.covariance).min() > 0
