"""Wide contexts, and long logs."""

import numpy as np
import polars as pl
import pytest

import replay
from replay.estimators.replay import shuffles
from replay.runtime.tasks import Runner
from replay.study import duration
from replay.study.lineup import line_up, scoring_for
from replay.study.settings import Settings

WIDTH = 150
NAMES = [f"x{j}" for j in range(WIDTH)]


@pytest.fixture(scope="module")
def table():
    """A generated embedding of three factors. The first one's sign says which arm is clicked."""
    rng = np.random.default_rng(0)
    factors, arm = rng.normal(size=(4000, 3)), rng.integers(2, size=4000)
    context = factors @ rng.normal(size=(3, WIDTH)) + 0.5 * rng.normal(size=(4000, WIDTH))
    click = rng.random(4000) < 1 / (1 + np.exp(1 - 2 * factors[:, 0] * (2 * arm - 1)))
    kind = np.where(click, 1, 2 * (rng.random(4000) < 0.1) + 3 * (rng.random(4000) < 0.1))
    return pl.DataFrame(context, NAMES).with_columns(arm=arm, kind=kind, best=factors[:, 0] > 0)


def read(table, **more):
    roles = {"action": "arm", "outcome": "kind", "propensity": "uniform", "context": NAMES}
    return replay.read_log(table, revenue={1: 1, 2: 0, 3: 0, 5: 0}, **roles, **more)


def test_a_learner_on_components_is_served_from_the_whole_context(table, tmp_path):
    log = read(table)
    result = replay.evaluate(log, ["linucb"], ["replay"], shuffles=2)
    assert "first 32 principal" in next(
        c.message for c in result.record.checks if c.name == "wide context"
    )
    replay.train(log, "linucb", explore=0).save(tmp_path / "policy.npz")
    chosen = replay.TrainedPolicy.load(tmp_path / "policy.npz").choose(table)["arm"]
    assert ((chosen.cast(str) == "1") == table["best"]).mean() > 0.9


def test_components_can_be_set(table):
    assert len(read(table, components=5).problem.components) == 5
    assert read(table, components=WIDTH).problem.components is None


def test_a_fit_on_components_speaks_in_the_users_columns(table, tmp_path):
    replay.fit(read(table)).save(tmp_path / "model.npz")
    model = replay.GroundTruth.load(tmp_path / "model.npz")
    assert len(model.design.components) < WIDTH
    weights = model.coefficients.filter(arm="1", outcome="1")
    assert weights["feature"].to_list() == ["constant", *NAMES]
    rows = table.head(50).with_columns(arm=1)
    logit = np.insert(rows[NAMES].to_numpy(), 0, 1, axis=1) @ weights["coefficient"].to_numpy()
    predicted = model.predict(rows)
    np.testing.assert_allclose(np.log(predicted["p_1"] / predicted["p_0"]), logit, atol=0.02)
    assert ((logit > -1) == rows["best"].to_numpy()).mean() > 0.85


def test_a_learners_shuffles_depend_on_neither_workers_nor_other_learners(table, monkeypatch):
    monkeypatch.setattr(shuffles, "LONG_LOG", 0)
    log = read(table, components=3)

    def scores(policies, **more):
        found = replay.evaluate(log, policies, ["replay"], **more).scores
        return found.select("value", "low", "high", "runs").rows()

    (alone,), (cheap, beside) = (
        scores(["linucb"], workers=1),
        scores(["thompson", "linucb"], workers=3),
    )
    assert alone == beside
    assert alone[3] < cheap[3]
    (every,) = scores(["linucb"], shuffles=24)
    assert alone[2] - alone[1] < 1.25 * (every[2] - every[1])


def test_only_a_long_study_says_how_long_it_will_take(table, monkeypatch):
    monkeypatch.setattr(duration, "LONG_CELLS", 0)
    monkeypatch.setattr(duration, "_WARMING", 1000)
    log = read(table, components=3)

    def said(**given):
        settings = Settings(methods=["simulation"], **given)
        lineup = line_up(log, ["linucb"], settings)[1]
        return duration.announcement(scoring_for(log, settings, Runner(1), None), lineup)

    assert said(horizon=100, runs=2) is None
    assert said(horizon=100_000_000, runs=1000).endswith(" minutes.")
