"""The loop's promises, for Python and compiled learners alike."""

import threading
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

from replay.compiled import inline_kernel
from replay.errors import InputError
from replay.policies.contract import NO_SLOT, Algorithm
from replay.policies.learner import AT_ONCE, Run, Schedule
from replay.policies.specs import as_policy
from replay.simulation.conformance.trial import snapshot, some
from tests.policies.harness import make_environment

WORLD = make_environment(shared=False, arms=3, rounds=600)


class Diary:
    """Always takes the first arm, and notes how much it had been told at each choice."""

    def __init__(self):
        self.told, self.scratch_knew = [], []

    def choose(self, context, arms, rng):
        self.scratch_knew.append(len(self.told))
        return arms[0]

    def update(self, context, arm, outcome, reward):
        self.told.append((*context, arm, outcome, reward))


def start(policy, horizon=600, schedule=AT_ONCE, problem=WORLD.problem, number=1):
    return Run(as_policy(policy), problem, horizon, np.random.default_rng(0), schedule, number)


def logged(slots, environment=WORLD):
    rounds, rows = some(environment.rounds, slice(len(slots))), np.arange(len(slots))
    outcome, reward = rounds.outcome[rows, slots, None], rounds.reward[rows, slots, None]
    return rounds._replace(known=np.array(slots, np.int32), outcome=outcome, reward=reward)


def test_rejected_rows_leave_no_trace_and_kept_rows_one_update_each():
    run, rounds = start(Diary()), logged([1] * 100 + [0, 2, 0])
    before = snapshot(run)
    assert len(run.play(some(rounds, slice(100))).kept) == 0
    assert snapshot(run) == before
    assert list(run.play(some(rounds, slice(100, None))).kept) == [0, 2]
    assert run.state.told == [
        (*rounds.context[i], "arm 0", f"outcome {rounds.outcome[i, 0]}", rounds.reward[i, 0])
        for i in (100, 102)
    ]


@pytest.mark.parametrize("batch_size", [1, 3, 10, 11])
@pytest.mark.parametrize("delay", [0, 2, 10])
@pytest.mark.parametrize("rows", [10, 37])
def test_batches_and_delays_match_a_naive_loop(batch_size, delay, rows):
    knew, arrived, told = [], [], []
    for row in range(rows):
        knew.append(len(told))
        arrived += [row - delay] if row >= delay else []
        if len(arrived) == batch_size:
            told, arrived = told + arrived, []

    rounds, schedule = logged([0] * rows), Schedule(batch_size, delay)
    run = start(Diary(), rows, schedule)
    for part in (slice(4), slice(4, None)):
        run.play(some(rounds, part))
    assert run.state.scratch_knew == knew
    assert [entry[0] for entry in run.state.told] == list(rounds.context[told, 0])

    scheduled, direct = start("linucb", rows, schedule), start("linucb", rows)
    forced = rounds._replace(candidates=np.zeros((rows, 1), np.int32))
    scheduled.play(forced)
    direct.play(some(forced, np.array(told, int)))
    assert snapshot(scheduled) == snapshot(direct)


def test_a_delay_counts_kept_rounds_only():
    run = start(Diary(), schedule=Schedule(delay=10))
    run.play(logged([0, 1, 2] * 12))
    assert run.state.scratch_knew[::3] == [0] * 11 + [1]


@pytest.mark.parametrize("policy", [Diary(), "linucb", "thompson"])
def test_a_run_stops_at_its_horizon(policy):
    run, rounds = start(policy, 50), logged(np.random.default_rng(0).integers(3, size=600))
    played = run.play(rounds)
    assert run.kept == len(played.kept) == 50
    assert len(played.slot) == played.kept[-1] + 1
    assert len(run.play(rounds).slot) == 0


def test_a_python_policy_sees_only_eligible_arms_and_is_left_as_it_was():
    policy, offered = Diary(), np.array([[0, 1], [1, 2], [2, -1]], np.int32)
    run = start(policy)
    run.play(logged([0, 0, 0])._replace(candidates=offered))
    assert [entry[2] for entry in run.state.told] == ["arm 0", "arm 1", "arm 2"]
    assert policy.told == []


def test_the_early_answer_keeps_the_rows_that_the_full_choice_keeps():
    for shared in (False, True):
        environment = make_environment(shared=shared, arms=8, rounds=600, eligible=6)
        rounds = logged(np.random.default_rng(0).integers(6, size=600), environment)
        for spec in ("linucb", "ada-ofu-ecolog"):
            kept = []
            for complete in (False, True):
                run = start(spec, problem=environment.problem)
                run.play(
                    some(environment.rounds, slice(40))
                )  # past the ties, which draw differently
                kept.append(list(run.play(rounds, complete).kept))
            assert kept[0] == kept[1] != []


class Faulty(Diary):
    name = "mine"

    def __init__(self, answer, chance=1.0):
        super().__init__()
        self.answer, self.chance = answer, chance

    def choose(self, context, arms, rng):
        return arms[0] if len(self.told) < 4 else self.answer(arms)

    def probability(self, context, arms, arm):
        return 1.0 if len(self.told) < 4 else self.chance


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (Faulty(lambda arms: np.nan), "choose returned nan"),
        (Faulty(lambda arms: "arm 2"), "choose returned 'arm 2', not one of its `arms`"),
        (Faulty(lambda arms: 0), "choose returned 0"),
        (Faulty(list), r"choose returned \["),
        (Faulty(min, np.nan), "probability returned nan"),
        (Faulty(min, 0), "probability returned 0"),
        (Faulty(min, None), "probability returned None"),
    ],
)
def test_a_bad_answer_names_policy_run_and_row(policy, message):
    offered = np.tile(np.array([0, 1], np.int32), (9, 1))
    rounds = logged([0] * 9)._replace(candidates=offered, row=np.arange(100, 109))
    with pytest.raises(InputError, match=f"Policy 'mine', seed 0, run 3, row 105: {message}"):
        start(policy, number=3).play(rounds)


def test_a_users_own_exception_keeps_its_type_and_gains_the_place():
    with pytest.raises(IndexError) as caught:
        start(Faulty(lambda arms: arms[9]), number=3).play(logged([0] * 9))
    assert caught.value.__notes__ == ["Policy 'mine', seed 0, run 3, row 5."]


def test_a_policy_that_cannot_be_copied_is_told_the_way_out():
    policy = Diary()
    policy.lock = threading.Lock()
    with pytest.raises(InputError, match=r"'Diary' cannot be copied.*start"):
        start(policy)


def test_a_compiled_score_of_nan_names_policy_run_and_row():
    rounds = some(WORLD.rounds, np.arange(9))
    rounds.context[6] = np.nan
    with pytest.raises(InputError, match="'linucb', seed 0, run 2, row 7: it scored an arm as NaN"):
        start("linucb", number=2).play(rounds)


class Fixed(NamedTuple):
    slot: int


def test_a_users_compiled_policy_runs_and_cannot_leave_the_offer():
    choose = inline_kernel(lambda state, offer, rng: (state.slot, 1.0))
    update = inline_kernel(lambda state, feedback: None)
    sound = Algorithm(lambda problem, horizon: Fixed(2), choose, update)
    assert set(start(sound).play(WORLD.rounds).slot) == {2}
    for slot in (3, NO_SLOT):
        with pytest.raises(InputError, match="run 1, row 1: choose returned a slot that was not"):
            start(replace(sound, start=lambda *_, s=slot: Fixed(s))).play(WORLD.rounds)
    with pytest.raises(InputError, match="learns from outcomes"):
        problem = replace(WORLD.problem, has_outcomes=False)
        start(replace(sound, needs_outcomes=True), problem=problem)
