from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_1samp

from replay.experiments import reproduce
from replay.experiments.reproduce import ecolog, mnl_ucb
from replay.experiments.reproduce.findings import (
    FAILS,
    HOLDS,
    UNSETTLED,
    all_positive,
    mean_and_bounds,
)
from replay.experiments.reproduce.trials import finals
from replay.model.constants import paper_curvature

UP, NOISE = np.array([1.0, 1.2, 0.9]), np.array([1.0, -1.2, 0.9])


@pytest.fixture
def small(monkeypatch):
    for name, run in reproduce.EXPERIMENTS.items():
        monkeypatch.setitem(reproduce.EXPERIMENTS, name, partial(run, runs=2, horizon=32))


@pytest.mark.parametrize(
    ("differences", "verdict"), [((UP, UP), HOLDS), ((UP, NOISE), UNSETTLED), ((UP, -UP), FAILS)]
)
def test_verdicts_follow_the_intervals(differences, verdict):
    assert all_positive("claim", dict(zip("ab", differences, strict=True))).verdict == verdict


def test_the_interval_is_students():
    assert mean_and_bounds(UP)[1:] == pytest.approx(ttest_1samp(UP, 0).confidence_interval())


def test_instances_are_scaled_to_the_papers_kappa():
    instance = mnl_ucb._drawn(0, 2, kappa=60)
    reach = np.linalg.norm(instance.theta) * instance.environment.problem.feature_norm
    assert paper_curvature(2, reach).kappa == pytest.approx(60)


def test_cost_findings_follow_the_timings():
    rows = [
        ("changing", name, horizon, horizon if name in ("gloc", "ofulog-r") else 1)
        for name in ecolog.POLICIES
        for horizon in (10, 160)
    ]
    costs = pl.DataFrame(rows, ["arms", "policy", "horizon", "microseconds"], orient="row")
    verdicts = [finding.verdict for finding in ecolog._cost_findings(costs)]
    assert verdicts == [FAILS, FAILS, HOLDS, HOLDS, HOLDS, HOLDS]


def test_the_command_writes_each_report_beside_its_numbers(small, command, tmp_path):
    status, output, _ = command("reproduce", "--out", tmp_path)
    assert status == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "ecolog-costs.parquet",
        "ecolog-regret.parquet",
        "ecolog.html",
        "mnl-ucb-regret.parquet",
        "mnl-ucb.html",
    ]
    table = pl.read_parquet(tmp_path / "mnl-ucb-regret.parquet")
    page = (tmp_path / "mnl-ucb.html").read_text()
    for finding in mnl_ucb._findings(table):
        assert f"{finding.claim}: {finding.verdict}" in output
        assert finding.evidence in page
    poster = finals(pl.read_parquet(tmp_path / "ecolog-regret.parquet"), "d = 10, paper")
    assert list(poster) == [*ecolog.POLICIES, "uniform"]

    assert command("reproduce", "mnl-ucb", "--out", tmp_path)[0] == 0
    assert pl.read_parquet(tmp_path / "mnl-ucb-regret.parquet").equals(table)


@pytest.mark.parametrize("name", ["mnl-ucb.html", "mnl-ucb-regret.parquet"])
def test_a_users_file_is_never_replaced(small, command, tmp_path, name):
    (tmp_path / name).write_text("mine")
    status, _, error = command("reproduce", "mnl-ucb", "--out", tmp_path)
    assert status == 2 and name in error
    assert (tmp_path / name).read_text() == "mine"


def test_an_unknown_name_is_refused(command, tmp_path):
    status, _, error = command("reproduce", "mnl_ucb", "--out", tmp_path / "new")
    assert status == 2 and "Did you mean 'mnl-ucb'" in error
    assert not (tmp_path / "new").exists()
