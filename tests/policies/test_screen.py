"""The shortcuts that score arms side by side, against scoring them one by one."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency

from replay.compiled import passing_entry
from replay.policies.baselines.beta_race import reshape
from replay.policies.learner import Run
from replay.policies.parts import screen
from replay.policies.specs import as_policy
from replay.runtime import lanes
from replay.runtime.lanes import exp, load, log, store
from replay.simulation.rounds import draw_chunks
from replay.simulation.synthetic import random_environment


def exp_and_log(values, exps, logs):
    for start in range(0, len(values), 8):
        store(exps, start, exp(0.0 - load(values, start)))
        store(logs, start, log(load(values, start)))


@pytest.mark.parametrize(("kind", "error"), [("f4", 1e-6), ("f8", 1e-14)])
@pytest.mark.parametrize("masked", [False, True], ids=["plain stores", "masked stores"])
def test_lanes_agree_with_numpy(kind, error, masked, monkeypatch):
    monkeypatch.setattr(lanes, "_QUICK_MASKS", masked)
    values = np.geomspace(1e-6, 30, 1001, dtype=kind)
    exps, logs = np.full((2, 1002), 7, kind)
    passing_entry(exp_and_log)(values, exps[:-1], logs[:-1])
    np.testing.assert_allclose(exps[:-1], np.exp(-values), error)
    np.testing.assert_allclose(logs[:-1], np.log(values), error, error)
    assert exps[-1] == logs[-1] == 7


@pytest.mark.parametrize("name", ["mnl-bayes", "mnl-ucb", "linucb", "ada-ofu-ecolog"])
@pytest.mark.parametrize("base", [[-2.3, -3, -4], [0.5, -0.5], [-6.0]])
@pytest.mark.parametrize(("arms", "offered"), [(37, 0), (37, 12), (37, 37), (9, 0)])
def test_the_screen_changes_no_choice(name, base, arms, offered, monkeypatch):
    environment, rng = random_environment(arms, 5, base, 0.3, 0.3), np.random.default_rng(0)
    rounds = next(draw_chunks(environment, 1500, rng)).rounds
    offers = rng.permuted(np.tile(np.arange(arms, dtype="i4"), (len(rounds.row), 1)), axis=1)
    rounds = rounds._replace(candidates=offers[:, :offered].copy())
    screened = Run(as_policy(name), environment.problem, 10_000, rng)
    monkeypatch.setattr(screen, "_FEWEST_ARMS", 100)
    plain = Run(as_policy(name), environment.problem, 10_000, rng)
    assert (
        len(screened.state.state.scratch_screen.table)
        > len(plain.state.state.scratch_screen.table)
        == 0
    )

    # Both are taught the same rounds, in which every arm is seen, so that no scores tie.
    arm = np.arange(len(rounds.row), dtype="i4")[:, None] % arms
    questions = rounds._replace(known=np.full(len(arm), -1, "i4"))
    for run in (screened, plain):
        run.play(rounds._replace(candidates=arm))
    chosen = plain.play(questions, complete=True).slot
    assert len(set(chosen)) > 1
    assert (screened.play(questions, complete=True).slot == chosen).all()
    asked = np.where(rng.random(len(arm)) < 0.5, chosen, 3)
    answers = screened.play(questions, complete=True, asked=asked).slot
    assert ((answers == asked) == (chosen == asked)).all()


def test_every_arms_outcome_and_revenue_follow_its_probabilities():
    environment = random_environment(13, 6, [-1.0, 0.5], 2.0, 1.0)
    chunk = next(draw_chunks(environment, 500, np.random.default_rng(0)))
    chances, revenue = environment.probabilities(chunk.batch), environment.problem.revenue
    np.testing.assert_allclose(chunk.revenue, chances @ revenue, 1e-12)
    outcome = (chances.cumsum(axis=2)[..., :-1] <= chunk.luck[:, None, None]).sum(axis=2)
    assert (chunk.rounds.outcome == outcome).all()
    assert (chunk.rounds.reward == revenue[outcome]).all()


@pytest.mark.parametrize("bar", [None, 0.6])
def test_thompson_picks_among_many_arms_as_if_it_drew_them_all(bar):
    """A true match fails one time in a thousand. At the high bar, often no draw passes it."""
    environment, rng = random_environment(120, 0, [-1.5], 0.5, 0), np.random.default_rng(0)
    rounds = next(draw_chunks(environment, 1000, rng)).rounds
    run = Run(as_policy("thompson"), environment.problem, 10**6, rng)
    for _ in range(5):
        run.play(rounds)
    state = run.state.state
    if bar:
        state.scratch_race.bar[0] = bar
        for arm, shapes in enumerate(state.scratch_race.shapes):
            reshape(state.scratch_race, arm, *shapes)
    assert np.isfinite(state.scratch_race.hazard).mean() > 0.8
    questions = rounds._replace(known=np.full(1000, -1, "i4"))
    chosen = np.concatenate([run.play(questions, complete=True).slot for _ in range(30)])
    plain = rng.beta(state.ups, state.downs, (30_000, 120)).argmax(axis=1)
    counts = np.array([np.bincount(each, minlength=120) for each in (chosen, plain)])
    assert chi2_contingency(counts[:, counts.sum(axis=0) >= 20]).pvalue > 0.001
