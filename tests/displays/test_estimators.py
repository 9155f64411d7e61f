"""The estimators' formulas: against obp, and by exact enumeration."""

from dataclasses import dataclass
from itertools import permutations, product

import numpy as np
import polars as pl
import pytest

import replay
from replay.errors import Unanswerable
from replay.estimators.displays.gathering import Pass
from replay.estimators.displays.terms import Logged, Models, Trial, with_values
from replay.estimators.registry import METHODS
from replay.log.displays.whole import Displays
from replay.model.position_effects import position_effects
from replay.model.reader import Reader
from replay.policies.ranking.plackett_luce import PlackettLuce
from replay.policies.specs import as_policy
from tests.displays import obp_case
from tests.displays.logs import ROLES, by_method, chance_of, enumerated_marginals

# From obp 0.5.7's SlateStandardIPS, SlateIndependentIPS, SlateRewardInteractionIPS and
# SlateCascadeDoublyRobust on `obp_case.inputs`. They are per display, where scores are per row.
OBP = {"slate-ips": 0.9407006477465844, "iips": 0.6855564264940017, "rips": 0.7921065051932783}
OBP_CASCADE_DR = 0.7229210032236618
BOTH = {"propensity": "p", "slot_propensity": "conditional", "marginal_propensity": "marginal"}
SOFT = "column:scores=scores,temperature=1"
NONE = Unanswerable()


def test_scores_equal_obps():
    given = obp_case.inputs()
    names = {"arm": "shown", "click": "reward", "scores": "target"}
    names |= {"p": "logger conditional", "marginal": "logger marginal"}
    table = pl.DataFrame({name: given[key] for name, key in names.items()}).with_row_index("page")
    log = replay.read_log(table, **ROLES, **BOTH)
    found = by_method(replay.evaluate(log, SOFT, list(OBP)))
    assert {name: 3 * value for name, value in found.items()} == pytest.approx(OBP, abs=1e-9)

    displays = Displays(next(log.batches()), 3)
    trial = Trial(Logged(log, displays, Models(NONE, NONE)), PlackettLuce(given["target"], 3))
    w, q, d, *_ = with_values(trial, given["values"])
    value = (d + w * (given["reward"] - q)).sum(axis=1).mean()
    assert value == pytest.approx(OBP_CASCADE_DR, abs=1e-9)


APPEAL = np.array([0.5, 0.3, 0.2, 0.1])
NOISE = np.random.default_rng(0).uniform(0.1, 0.6, (3, 4, 4, 4))
PERSISTENCE = np.array([1, 0.3, 0.5])
# The chance of a click in position k, from the ranking and the clicks above.
READERS = {
    "anything": lambda k, arms, above: NOISE[k][(*arms, 0, 0)[:3]],
    "from the top": lambda k, arms, above: NOISE[k][(*arms[: k + 1], 0, 0)[:3]] / (1 + sum(above)),
    "additive": lambda k, arms, above: sum(NOISE[k, j, a, 0] for j, a in enumerate(arms[:3])) / 3,
    "cascade": lambda k, arms, above: APPEAL[arms[k]] * (PERSISTENCE[k] if any(above) else 1),
    "independent": lambda k, arms, above: NOISE[k, arms[k], 0, 0],
    "position-based": lambda k, arms, above: APPEAL[arms[k]] / (1 + k),
}
TARGET, SKEWED, EVEN = [1.0, -0.5, 0.3, 0.0], [-0.4, 0.5, 0.0, 0.2], [0.0] * 4


def every_display(reader, logits, lengths):
    """Each ranking with each pattern of clicks, weighted by its probability."""
    rows = []
    for length in lengths:
        marginals = enumerated_marginals(logits, length)
        for arms, clicks in product(permutations(range(4), length), product((0, 1), repeat=length)):
            chances = [READERS[reader](k, arms, clicks[:k]) for k in range(length)]
            p = chance_of(arms, logits)
            weight = p.prod() * np.where(clicks, chances, 1 - np.array(chances)).prod()
            marginal = marginals[np.arange(length), arms]
            rows.append((list(arms), list(clicks), list(p), list(marginal), weight, TARGET))
    columns = ["arm", "click", "p", "marginal", "weight", "scores"]
    return pl.DataFrame(rows, columns, orient="row").with_row_index("page")


def clicks_per_row(table):
    clicks, rows = table["click"].list.sum(), table["click"].list.len()
    return (clicks * table["weight"]).sum() / (rows * table["weight"]).sum()


@dataclass
class Guess:
    chances: np.ndarray

    def probabilities(self, batch):
        return np.stack([1 - self.expected_revenue(batch), self.expected_revenue(batch)], axis=2)

    def expected_revenue(self, batch):
        return np.tile(self.chances, (len(batch), 1))


def expectation(method, reader, logger, lengths=(3,), policy=SOFT, guess=APPEAL[::-1]):
    log = replay.read_log(every_display(reader, logger, lengths), **ROLES, **BOTH, weight="weight")
    displays = Displays(next(log.batches(["marginal"])), max(lengths))
    marginals = Logged(log, displays, Models(NONE, NONE)).marginal
    models = Models(
        Reader([Guess(guess)] * 3, 4, PERSISTENCE), position_effects(displays, marginals, 4)
    )
    work = [(as_policy(policy).prepared(log, 0), [METHODS[method]])]
    ((tally,),) = Pass(models, [], 0).gather(log, work)
    return METHODS[method].read(tally.progress.sums).unbiased.value


@pytest.mark.parametrize("lengths", [(3,), (1, 2, 3)])
@pytest.mark.parametrize(
    ("method", "sound", "unsound", "logger"),
    [
        ("slate-ips", "anything", None, SKEWED),
        ("rips", "from the top", "anything", SKEWED),
        ("cascade-dr", "from the top", "anything", SKEWED),
        ("pseudo-inverse", "additive", "anything", EVEN),
        ("iips", "independent", "cascade", SKEWED),
        ("pbm", "position-based", "independent", SKEWED),
    ],
)
def test_each_is_unbiased_under_its_own_assumption_alone(method, sound, unsound, logger, lengths):
    def bias(reader):
        truth = clicks_per_row(every_display(reader, TARGET, lengths))
        return abs(expectation(method, reader, logger, lengths) - truth)

    assert bias(sound) < 1e-8
    assert not unsound or bias(unsound) > 1e-4


def test_the_pseudo_inverse_holds_where_every_arm_is_shown():
    table = every_display("position-based", EVEN, [4])
    log = replay.read_log(table, **ROLES, propensity="uniform", weight="weight")
    (value,) = replay.evaluate(log, SOFT, "pseudo-inverse").scores["value"]
    assert value == pytest.approx(clicks_per_row(every_display("position-based", TARGET, [4])))


def test_the_cascade_estimator_leaves_only_the_square_of_its_models_error():
    table = every_display("cascade", EVEN, [3])
    truth = clicks_per_row(table.filter(pl.col("arm") == [1, 0, 3]))
    exact, near, far = (
        abs(expectation("cascade", "cascade", SKEWED, (3,), "ranking:arms=1|0|3", guess) - truth)
        for guess in (APPEAL, APPEAL * 1.01, APPEAL * 1.1)
    )
    assert exact < 1e-12
    assert near < far / 50 < 1e-4
