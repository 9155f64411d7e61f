"""What a user is told about a log with positions. `replay calibrate` measures the error rates."""

import numpy as np
import polars as pl
import pytest

import replay
from replay.errors import InputError
from replay.experiments.calibration.known_displays import KnownDisplays
from replay.simulation.displays import Readers
from tests.displays.logs import BEST, ROLES, as_lists, by_method, cascade, headline, three_slots

BY_ROW = {"action": "arm", "outcome": "click", "position": "position", "propensity": "marginal"}
UNIFORM = ROLES | {"propensity": "uniform"}


@pytest.fixture(scope="module")
def slots():
    return three_slots()


def said(result):
    verdict = result.record.verdict
    return " ".join([verdict.text, *verdict.findings])


@pytest.mark.parametrize("named", [True, False])
def test_one_arm_in_three_positions_is_never_recommended(slots, named):
    log = slots.log if named else replay.read_log(slots.table, **BY_ROW)
    result = replay.evaluate(log, ["fixed:arm=0", "best-arm"])
    lift = result.record.verdict.relative_lift
    assert result.recommended == "best-arm"
    assert lift.low < slots.served(result.policy) / slots.logged_value - 1 < lift.high < 0.4
    assert "'fixed:arm=0' is ruled out" in said(result)
    warned = {each.name: each.message for each in result.record.checks if each.status == "warn"}
    assert "assumes" in (result.record.verdict.findings[0] if named else warned["position"])
    assert replay.evaluate(log, "fixed:arm=0").recommended is None


def test_without_displays_each_kind_of_policy_is_checked_for_repeats(slots, tmp_path):
    table = slots.table.with_columns(
        top=0, each=pl.col("position") - 1, chance=1.0 * (pl.col("arm") == 0)
    )
    pl.DataFrame({"arm": [0, 1], "probability": [0.5, 0.5]}).write_csv(tmp_path / "two.csv")
    log = replay.read_log(table, **BY_ROW)

    def recommended(policy, **settings):
        return replay.evaluate(log, [policy], ["replay"], **settings).recommended is not None

    assert recommended("column:arm=each")
    assert recommended(lambda rows: rows["position"] - 1)
    assert not recommended("column:arm=top")
    assert not recommended("column:probability=chance")
    assert not recommended(lambda rows: rows["position"] // 3)
    assert not recommended(f"table:path={tmp_path / 'two.csv'}")


@pytest.mark.parametrize("roles", [{}, {"display": "page", "slot_propensity": "marginal"}])
def test_a_log_that_repeats_arms_allows_it(roles):
    rng = np.random.default_rng(0)
    arm = rng.choice(3, 12_000, p=[0.6, 0.2, 0.2])
    page, position = np.divmod(np.arange(len(arm)), 3)
    click, chance = rng.random(len(arm)) < np.where(arm, 0.05, 0.2), np.where(arm, 0.2, 0.6)
    table = pl.DataFrame({"page": page, "position": position, "arm": arm, "click": click})
    log = replay.read_log(table.with_columns(marginal=chance), **BY_ROW, **roles)
    assert replay.evaluate(log, "fixed:arm=0").recommended == "fixed:arm=0"


def test_readers_who_stop_at_a_click_are_not_scored_position_by_position():
    result = cascade().evaluated(BEST)
    score = headline(result, BEST)
    assert score["low"] < 0.219 < score["high"] < 0.235
    assert result.recommended == BEST
    assert "reactions are rarer after a reaction above" in said(result)
    biased = result.scores.filter(basis="approximate")
    assert set(biased["method"]) == {"iips", "pbm", "pseudo-inverse"}
    assert by_method(result)["iips"] > 0.25
    assert cascade().evaluated(BEST, ["iips"]).recommended is None


def test_a_display_that_is_not_named_still_stops_wrong_advice():
    result = replay.evaluate(replay.read_log(cascade(2000).table, **BY_ROW), BEST, ["snips"])
    assert result.recommended is None
    assert "'page' hold 0 pairs of reactions" in said(result)


def clicked(chance, displays=30_000):
    """A uniform log of 3 from 5, whose chances of a click are any function of the ranking."""
    known = KnownDisplays.drawn(
        np.random.default_rng(0), displays, np.zeros(5), Readers(np.ones((3, 5)))
    )
    clicks = np.random.default_rng(1).random(known.shown.shape) < chance(known.shown)
    return known.table.with_columns(click=clicks.ravel()), chance(np.array([[0, 1, 2]])).mean()


APPEAL = np.array([0.3, 0.25, 0.2, 0.1, 0.05])


@pytest.mark.parametrize(
    ("chance", "methods"),
    [
        (lambda a: APPEAL[a] * [1, 0.6, 0.4], {"cascade", "iips", "pbm"}),
        (lambda a: APPEAL[a] * np.where(a == np.arange(3), 1.5, 1), {"cascade", "iips"}),
        (  # a strong arm steals from those below it, clicked or not
            lambda a: APPEAL[a] * (1 - 1.5 * (APPEAL[a].cumsum(axis=1) - APPEAL[a])),
            {"rips", "cascade-dr", "pseudo-inverse"},
        ),
        (  # an arm suffers just below one that is like it
            lambda a: APPEAL[a] * np.where(np.diff(a, prepend=-9) == 1, 0.5, 1),
            {"rips", "cascade-dr"},
        ),
        (
            lambda a: APPEAL[a] ** 2 / APPEAL[a].sum(axis=1, keepdims=True),
            {"slate-ips", "pseudo-inverse"},
        ),
    ],
)
def test_the_headline_assumes_what_the_log_bears_out(chance, methods):
    table, truth = clicked(chance)
    score = headline(replay.evaluate(replay.read_log(table, **UNIFORM), BEST), BEST)
    assert score["method"] in methods
    assert score["low"] < truth < score["high"]


def test_one_reward_for_a_display_is_scored_as_a_whole():
    table, truth = clicked(lambda a: APPEAL[a] * [1, 0.6, 0.4], 5000)
    table = as_lists(table).with_columns(paid=pl.col("click").list.sum())
    log = replay.read_log(table, action="arm", reward="paid", display="page", propensity="uniform")
    result = replay.evaluate(log, BEST)
    score = headline(result, BEST)
    assert set(result.scores["method"]) == {"slate-ips", "pseudo-inverse"}
    assert score["method"] == "pseudo-inverse"
    assert score["low"] < truth < score["high"]


def test_positions_that_the_log_does_not_reach_widen_the_interval():
    rng = np.random.default_rng(0)
    known = KnownDisplays.drawn(rng, 3000, rng.uniform(0.1, 0.3, 30), Readers(np.ones((5, 30)), 1))
    result = known.evaluated("ranking:arms=0|1|2|3|4", ["slate-ips", "rips", "cascade-dr"])
    whole, rips, robust = result.scores.rows(named=True)
    assert whole["value"] is rips["value"] is None
    assert robust["low"] < robust["truth"] < 0.5 < robust["high"]


def test_every_way_to_give_a_ranking_scores_alike(tmp_path):
    known = cascade(2000)
    scores = [8.0 - arm for arm in range(8)]
    table = known.table.with_columns(items=[0, 1, 2, 5], each=pl.col("position") - 1, scores=scores)
    file = tmp_path / "table.csv"
    pl.DataFrame({"arm": [0, 1, 2], "position": [1, 2, 3], "probability": 1}).write_csv(file)

    def lists(rows):
        return [[0, 1, 2]] * len(rows)

    def matrix(rows):
        return np.tile([0, 1, 2], (len(rows), 1))

    def by_position(rows):
        return rows["position"] - 1

    columns = ["column:arm=items", "column:arm=each", "column:scores=scores"]
    policies = [BEST, *columns, f"table:path={file}", lists, matrix, by_position]
    found = replay.evaluate(replay.read_log(table, **UNIFORM), policies, ["rips", "cascade"]).scores
    assert found["value"].null_count() == 0
    assert found["value"].to_list() == pytest.approx(found["value"][:2].to_list() * len(policies))


def test_tied_scores_are_ranked_at_random():
    log = replay.read_log(cascade(500).table.with_columns(scores=[1.0] * 8), **UNIFORM)
    values = replay.evaluate(log, ["column:scores=scores", "uniform"], ["rips", "iips"]).scores
    assert values["value"].to_list() == pytest.approx([values["value"][-1]] * 4)


def test_baseline_guardrails_and_segments_work_on_displays():
    table = cascade().table.with_columns(device=pl.col("page") % 2)
    rng = np.random.default_rng(1)
    hides = (table["arm"] == 0) & (table["click"] == 0) & pl.Series(rng.random(len(table)) < 0.2)
    outcome = pl.when(hides).then(pl.lit("hide")).otherwise(pl.col("click").cast(pl.String))
    log = replay.read_log(table.with_columns(click=outcome), **UNIFORM, revenue={"1": 1, "hide": 0})
    policies, usual = [BEST, "ranking:arms=1|2|3"], "ranking:arms=3|4|5"
    result = replay.evaluate(log, policies, baseline=usual, segments="device")
    assert (result.recommended, result.record.verdict.baseline) == (BEST, usual)
    lift = 0.21908 - (1 - 0.88 * 0.91 * 0.94) / 3
    for low, high in result.tables["segments"].filter(policy=BEST)["low", "high"].rows():
        assert 0 < low < lift < high
    assert replay.evaluate(log, policies, guardrails={"hide": "+5%"}).recommended == policies[1]
    rates = cascade().evaluated(BEST).tables["rates"].filter(policy=BEST)
    assert rates["value"].to_list() == pytest.approx([0.781, 0.219], abs=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"horizon": 100}, "one arm at a time"),
        ({"methods": ["simulation"]}, "one arm at a time"),
        ({"anytime": True}, "not available"),
    ],
)
def test_what_cannot_work_on_displays_is_refused(slots, settings, message):
    with pytest.raises(InputError, match=message):
        replay.evaluate(slots.log, "thompson", **settings)
    with pytest.raises(InputError, match="Name the log's `display`"):
        replay.evaluate(replay.read_log(slots.table, **BY_ROW), BEST, ["rips"])


@pytest.mark.parametrize("spec", ["boosted", "rules", "best-arm", "thompson", "linucb"])
def test_trained_policies_serve_rankings_that_can_be_evaluated(spec, tmp_path):
    rng, displays = np.random.default_rng(0), 4000
    group = rng.integers(2, size=displays)
    clicks = np.array([[0.5, 0.3, 0.02, 0.02, 0.02], [0.02, 0.3, 0.02, 0.02, 0.5]])[group]
    readers = Readers(np.ones((2, 5)) * [[1], [0.6]])
    known = KnownDisplays.drawn(rng, displays, clicks, readers, None, {"g": group}, context="g")
    replay.train(known.log, spec, explore=0.2).save(tmp_path / "policy.npz")
    policy, requests = (
        replay.TrainedPolicy.load(tmp_path / "policy.npz"),
        pl.DataFrame({"g": group}),
    )
    served = policy.choose(requests, seed=0)
    assert (served["arm"].list.n_unique() == 2).all()
    assert known.served(policy) > known.logged_value * (
        1.5 if spec in ("boosted", "linucb") else 1.2
    )
    chances = policy.probabilities(requests[:1]).row(0, named=True)
    top, _ = served["arm"][0]
    assert served["marginal_propensity"][0][0] == served["propensity"][0][0] == chances[top][0]

    # Its own log gives it weights of 1, and passes the checks on both kinds of propensity.
    later = served.with_columns(g=group, click=[1, 0]).with_row_index("page")
    kinds = {"slot_propensity": "conditional", "marginal_propensity": "marginal_propensity"}
    log = replay.read_log(later, **ROLES, propensity="propensity", **kinds)
    scores = replay.evaluate(log, policy, ["slate-ips", "iips"]).scores
    assert scores["value"].to_list() == pytest.approx([0.5, 0.5])
    replay.read_log(later, **ROLES, propensity="marginal_propensity", slot_propensity="marginal")


def test_a_served_ranking_keeps_to_the_candidates():
    table = cascade(3000).table.with_columns(offered=list(range(8)))
    policy = replay.train(replay.read_log(table, **UNIFORM, candidates="offered"), explore=0)
    requests = pl.DataFrame({"offered": [["7", "new", "0"], ["5", "1"], ["7", "2", "1", "0"]]})
    first, second, third = policy.choose(requests)["arm"].to_list()
    assert (first, second, third[0]) == (["0", "7", "new"], ["1", "5"], "0")
    assert set(third) == {"0", "1", "2"}
