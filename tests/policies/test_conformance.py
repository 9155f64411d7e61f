"""Every registered learner keeps the contract, and each check catches the fault it is for."""

import threading
from dataclasses import replace

import numpy as np
import pytest

import replay
from replay.policies.contract import NO_SLOT
from replay.policies.python_learner import PythonLearner
from replay.policies.registry import FAMILIES
from replay.simulation.conformance import ConformanceError
from replay.simulation.conformance.checks import CHECKS
from replay.simulation.conformance.trial import generated_problem

LEARNERS = [name for name, family in FAMILIES.items() if family not in ("frozen", "trained")]
PAPER = ["ada-ofu-ecolog", "gloc", "oful-mlogb", "ol2m", "ucb1"]


@pytest.mark.parametrize("spec", LEARNERS + [f"{name}:constants=paper" for name in PAPER])
def test_registered_learners_conform(spec):
    assert replay.check_policy(spec) == list(CHECKS)


class Sound:
    def start(self, problem):
        self.totals = dict.fromkeys(problem.arms, 0.0)
        self.lock = threading.Lock()

    def best(self, arms):
        top = max(self.totals[arm] for arm in arms)
        return [arm for arm in arms if self.totals[arm] == top]

    def choose(self, context, arms, rng):
        best = self.best(arms)
        return best[int(rng.random() * len(best))]

    def probability(self, context, arms, arm):
        return 1 / len(self.best(arms))

    def update(self, context, arm, outcome, reward):
        self.totals[arm] += reward


class CountsAsks(Sound):
    asks = 0

    def choose(self, context, arms, rng):
        self.asks += 1
        return super().choose(context, arms, rng)


class OwnRandomness(Sound):
    def choose(self, context, arms, rng, own=np.random.default_rng(0)):  # noqa: B008
        return arms[own.integers(len(arms))]


class IgnoresOffer(Sound):
    def choose(self, context, arms, rng):
        return super().choose(context, list(self.totals), rng)


class ForgetsAbsentArms(Sound):
    def update(self, context, arm, outcome, reward):
        self.totals = {key: total * 0.9 for key, total in self.totals.items()}
        self.totals[arm] += reward + 0.05


class FirstOfTies(Sound):
    def choose(self, context, arms, rng):
        return self.best(arms)[0]


class Overflows(Sound):
    def probability(self, context, arms, arm):
        with np.errstate(all="ignore"):
            return np.exp(context[0]) / np.exp(context[0])


class FavoursLast(Sound):
    def choose(self, context, arms, rng):
        return arms[-1] if rng.random() < 0.3 else super().choose(context, arms, rng)


class FixedRule(Sound):
    def choose(self, context, arms, rng):
        return arms[2 * (context[0] > 0) + (context[1] > 0)]


class Overconfident(Sound):
    def probability(self, context, arms, arm):
        return 1.0


class SlackWhenAsked(PythonLearner):
    """Stands in for a compiled policy whose early answer is wrong."""

    def play(self, run, rounds, played, complete, same_offer):
        known = np.where(complete | (rounds.row % 2 == 0), rounds.known, NO_SLOT)
        return super().play(run, rounds._replace(known=known), played, complete, same_offer)


def test_a_sound_python_policy_passes():
    assert replay.check_policy(Sound()) == list(CHECKS)


@pytest.mark.parametrize(
    ("policy", "check"),
    [
        (CountsAsks(), "state_unchanged_by_choosing"),
        (CountsAsks(), "one_update_per_kept_row"),
        (OwnRandomness(), "seeding"),
        (IgnoresOffer(), "eligibility"),
        (ForgetsAbsentArms(), "absent_arms"),
        (FirstOfTies(), "ties"),
        (Overflows(), "extreme_logits"),
        (FavoursLast(), "arm_order"),
        (FixedRule(), "rotation"),
        (Overconfident(), "probabilities"),
        (SlackWhenAsked("slack", Sound()), "early_answers"),
    ],
)
def test_each_check_catches_its_fault(policy, check):
    with pytest.raises(ConformanceError, match=f"- {check}: ") as caught:
        replay.check_policy(policy, skip=set(CHECKS) - {check})
    assert list(caught.value.failures) == [check]


def test_a_policy_written_for_one_log_is_checked_on_its_problem():
    class Prefers(Sound):
        def start(self, problem):
            self.totals = {"spring": 1.0, "autumn": 0.0}

    problem = generated_problem(shared=False)
    features = problem.features._replace(arm_features=np.zeros((2, 0)))
    problem = replace(problem, arms=("spring", "autumn"), features=features)
    passed = replay.check_policy(Prefers(), problem)
    assert "seeding" in passed and "ties" not in passed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"policy": "uniform"}, "does not learn"),
        ({"policy": Sound(), "skip": "tie"}, "Did you mean 'ties'"),
        ({"policy": Sound(), "problem": "ads.parquet"}, "Pass `log.problem`"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(replay.InputError, match=message):
        replay.check_policy(**arguments)
