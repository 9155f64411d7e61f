"""Each baseline and online logistic policy against its NumPy twin, choice for choice."""

import numpy as np
import pytest

from replay.policies import compiled_learner
from replay.policies.loop import play
from tests.policies import twins
from tests.policies.harness import assert_same_choices, make_environment

REVENUE = (0.0, 1.0, -2.0)
PAPER = {"paper": True, "norm_bound": 2.0}
WITH_PAPER = ":constants=paper,norm_bound=2"
COMPILED = [
    ("epsilon-greedy:epsilon=0", twins.Greedy, {}),
    ("ucb1", twins.Ucb1, {}),
    ("ucb1:constants=paper", twins.Ucb1, PAPER),
    ("thompson", twins.Thompson, {}),
    ("greedy", twins.RidgeGreedy, {}),
    ("linucb", twins.LinUcb, {}),
    ("lints", twins.LinTs, {}),
    ("squarecb", twins.SquareCb, {}),
    ("ada-ofu-ecolog", twins.Ecolog, {}),
    ("ada-ofu-ecolog" + WITH_PAPER, twins.AdaPaper, PAPER),
    ("ofu-ecolog", twins.Ofu, {}),
    ("ts-ecolog", twins.Ts, {"warmup": 0}),
    ("ts-ecolog" + WITH_PAPER + ",warmup=40", twins.Ts, PAPER | {"warmup": 40}),
    ("ol2m", twins.Ol2m, {}),
    ("ol2m:norm_bound=0.5", twins.Ol2m, {"norm_bound": 0.5}),
    ("ol2m" + WITH_PAPER, twins.Ol2m, PAPER),
    ("gloc", twins.GlocPractical, {}),
    ("gloc" + WITH_PAPER, twins.GlocPaper, PAPER),
]
# Other arrangements of the same kernels, each of which would take seconds to compile.
INTERPRETED = [
    ("ada-ofu-ecolog:norm_bound=0.7", twins.Ecolog, {"norm_bound": 0.7}),
    ("ts-ecolog:norm_bound=1.5,warmup=5", twins.Ts, {"norm_bound": 1.5, "warmup": 5}),
    ("ofu-ecolog" + WITH_PAPER + ",warmup=40", twins.Ofu, PAPER | {"warmup": 40}),
    (
        "ofu-ecolog:constants=paper,norm_bound=0.3,warmup=40",
        twins.Ofu,
        {"paper": True, "norm_bound": 0.3, "warmup": 40},
    ),
]


def compare(spec, twin, settings, shared):
    environment = make_environment(
        shared=shared, width=2 - shared, revenue=REVENUE, rounds=150, eligible=4
    )
    twin = twin(environment, **settings)
    return assert_same_choices(spec, twin, environment, tolerance=1e-6).state.state, twin


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(("spec", "twin", "settings"), COMPILED)
def test_compiled_choices_are_the_twins(spec, twin, settings, shared):
    compare(spec, twin, settings, shared)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize(("spec", "twin", "settings"), INTERPRETED)
def test_interpreted_choices_are_the_twins(spec, twin, settings, shared, monkeypatch):
    def loop_for(choose, update):
        ask, teach = compiled_learner._ask.py_func, compiled_learner._teach.py_func
        return lambda seat, rng, rounds, *rest: play.py_func(
            ask, teach, (seat, choose, update), rng, range(len(rounds.known)), rounds, *rest
        )

    monkeypatch.setattr(compiled_learner, "_loop_for", loop_for)
    compare(spec, twin, settings, shared)


@pytest.mark.parametrize(
    ("spec", "twin", "settings"),
    [
        case
        for case in COMPILED
        if case[0] in ("greedy", "linucb", "ada-ofu-ecolog", "gloc", "ol2m")
    ],
)
def test_earlier_widths_of_fixed_arms_change_no_choice(spec, twin, settings):
    environment = make_environment(shared=True, arms=15, width=0, rounds=150, eligible=12)
    run = assert_same_choices(spec, twin(environment, **settings), environment)
    state = getattr(run.state.state, "ecolog", run.state.state)
    assert np.isfinite(state.sets.scratch_widths).all()


def test_thompson_on_clicks_draws_from_the_usual_beta():
    environment = make_environment(shared=False)
    assert_same_choices("thompson", twins.Thompson(environment), environment)


def test_the_fallback_sets_rounds_aside_and_fits_them():
    spec, settings = "ada-ofu-ecolog:constants=paper,norm_bound=6", PAPER | {"norm_bound": 6.0}
    state, twin = compare(spec, twins.AdaPaper, settings, shared=True)
    block, region = twin.of[0], state.ecolog.region
    centre, gram, beta = block.sets[-1]
    assert 0 < state.fallback.failures[0] == len(block.ys) < 150
    assert region.centre[0] == pytest.approx(centre, abs=1e-6)
    assert np.tril(region.factor[0]) == pytest.approx(np.linalg.cholesky(gram))
    assert region.radius[0] ** 2 == pytest.approx(beta)
    assert state.ecolog.sets.centre[0] == pytest.approx(block.theta, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "twin", "estimate"), [("gloc", twins.GlocPaper, "online"), ("ol2m", twins.Ol2m, None)]
)
def test_paper_estimates_match_where_the_bonus_drowns_them(name, twin, estimate):
    state, twin = compare(name + WITH_PAPER, twin, PAPER, shared=True)
    theta = getattr(state, estimate) if estimate else state.sets.centre
    assert theta[0] == pytest.approx(twin.of[0].theta, abs=1e-5)
