import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import replay
from replay import InputError, TrainedPolicy, read_log
from replay.experiments.calibration.cases.prices import auction, online, postage
from replay.log import limits
from replay.log.prices import slot_revenue
from replay.policies.contract import NO_SLOT, Algorithm, Feedback, Offer
from replay.policies.registry import FAMILIES, module_of
from replay.policies.specs import as_policy
from replay.policies.trainer import Aims, TrainingSet
from replay.study.file import read_study_file

ROLES = {"action": "ad", "outcome": "reaction", "propensity": "uniform", "candidates": "ads"}
PRICES = {"revenue": {"click": "bid", "hide": -2}, "cost": "fee"}
LEARNERS = [name for name in FAMILIES if isinstance(module_of(name).POLICY, Algorithm)]


def market(rows=6000, seed=0):
    """Two or three of four ads are on offer, in any order. Clicks rise with quality."""
    rng = np.random.default_rng(seed)
    sizes, ads = rng.integers(2, 4, rows), rng.random((rows, 4)).argsort(axis=1)
    bid, quality = rng.lognormal(1, 0.5, (rows, 4)), rng.normal(3, 2, (rows, 4))
    shown, luck = (np.arange(rows), rng.integers(sizes)), rng.random(rows)
    click = 0.95 / (1 + np.exp(3 - 0.5 * quality))
    listed = {"ads": ads, "bid": bid, "fee": rng.random((rows, 4)) / 5, "quality": quality}
    listed["worth"] = click * bid - 0.1 - listed["fee"]
    reaction = np.where(luck < click[shown], "click", np.where(luck > 0.95, "hide", "none"))
    table = pl.DataFrame({"ad": ads[shown], "reaction": reaction, "size": sizes} | listed)
    return table.with_columns(pl.col(*listed).arr.to_list().list.head("size"))


def rows_of(log):
    return next(log.batches())


def share_of_best(policy, table):
    chosen = policy.choose(table)["arm"].cast(int)
    earned = [w[a.index(c)] for (a, w), c in zip(table["ads", "worth"].rows(), chosen, strict=True)]
    return np.mean(earned) / table["worth"].list.max().mean()


@pytest.mark.parametrize("form", ["parquet", "csv", "spilled"])
def test_each_slot_pays_its_own_prices(form, tmp_path, monkeypatch):
    table, path = market(300), tmp_path / ("log.csv" if form == "csv" else "log.parquet")
    monkeypatch.setattr(limits, "HELD_BYTES", 1000 if form == "spilled" else limits.HELD_BYTES)
    text = pl.col("ads", "bid", "fee").cast(pl.List(pl.String)).list.join("|")
    if form == "csv":
        table.select("ad", "reaction", text).write_csv(path)
    else:
        table.write_parquet(path)
    log = read_log(path, **ROLES, **PRICES)
    batch, (low, high) = next(log.shuffled(np.random.default_rng(0))), log.problem.reward_range
    for i, pays in enumerate(slot_revenue(log.problem, batch)):
        row = table.row(int(batch.row[i]), named=True)
        for slot, (bid, fee) in enumerate(zip(row["bid"], row["fee"], strict=True)):
            truth = {"none": -fee, "click": bid - fee, "hide": -2 - fee}
            assert list(pays[slot]) == pytest.approx([*truth.values()], abs=1e-5)
            assert low - 1e-5 <= truth["hide"] < truth["click"] <= high + 1e-5
            if row["ads"][slot] == row["ad"]:
                assert batch.reward[i] == pytest.approx(truth[row["reaction"]], abs=1e-12)


def test_a_cost_may_be_a_column_of_the_arm_features():
    table, arms = market(500), pl.DataFrame({"ad": [3, 2, 1, 0], "postage": [0.3, 0.2, 0.1, 0]})
    log = read_log(
        table, **ROLES, revenue={"click": 1, "hide": 0}, arm_features=arms, cost="postage"
    )
    np.testing.assert_allclose(
        rows_of(log).reward, (table["reaction"] == "click") - table["ad"] / 10
    )
    np.testing.assert_allclose(
        slot_revenue(log.problem, rows_of(log))[:, 0, 0],
        -rows_of(log).candidates[:, 0] / 10,
        atol=1e-12,
    )
    assert not log.problem.features.shared


@pytest.mark.parametrize(
    ("value", "why"),
    [
        (pl.col("x"), None),
        (pl.col("x") + pl.col("ad") / 5, "depends on the arm shown"),
        (pl.when(pl.col("reaction") == "click").then("x"), "once the outcome is known"),
        ((pl.col("reaction") == "click") * pl.col("x"), "once the outcome is known"),
    ],
)
def test_a_policy_sees_a_rows_price_only_if_it_precedes_the_choice(value, why):
    table = market().with_columns(x=pl.col("bid").list.first().log()).with_columns(value=value)
    log = read_log(table, **ROLES, revenue={"click": "value", "hide": 0})
    paid = np.where(table["reaction"] == "click", table["value"], 0)
    np.testing.assert_allclose(rows_of(log).reward, paid)
    assert rows_of(log).prices.shape[2] == (why is None)
    assert [why in each.message for each in log.checks if each.name == "prices"] == [True] * bool(
        why
    )


def spoiled(name, value):
    rows = market(50).to_dicts()
    rows[6][name] = value(rows[6][name])
    return pl.DataFrame(rows)


@pytest.mark.parametrize(
    ("table", "flags", "message"),
    [
        (
            spoiled("bid", lambda each: each[1:]),
            "",
            "'bid' must list a number for each candidate, but row 7",
        ),
        (spoiled("bid", lambda each: None), "", "row 7 lists 0"),
        (spoiled("bid", lambda each: [None, *each[1:]]), "", "none missing, but row 7"),
        (spoiled("fee", lambda each: [np.inf, *each[1:]]), "--cost fee", "'fee' must hold finite"),
        (spoiled("quality", lambda each: [*each, 1.0]), "--candidate-features quality", "row 7"),
        (spoiled("size", lambda each: None), "--revenue none=size", "row 7 is empty"),
        (market(50), "--candidate-features size", "Column 'size'"),
        (market(50), "--cost fees", "'fees'"),
        (market(50).drop("bid"), "", "The revenue of 'click'"),
    ],
)
def test_bad_input_names_the_row_or_key(table, flags, message, command, tmp_path):
    table.write_parquet(path := tmp_path / "log.parquet")
    roles = [each for key, value in ROLES.items() for each in (f"--{key}", value)]
    flags = "--revenue", "click=bid,hide=-2", *flags.split(), "--out", tmp_path / "out"
    status, _, error = command("run", path, *roles, *flags)
    assert status == 2
    assert message in " ".join(error.split())


@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_ranks_by_chance_times_price(name):
    """Uncompiled. Arm 0 clicks three times as often, so arm 1 needs about three times its bid."""
    _, log, _ = auction(0, 500)
    learner, rng = as_policy(name), np.random.default_rng(0)
    seat, algorithm = learner.start(log.problem, 200), learner.algorithm
    for i in range(200):
        click = int(i // 2 % 4 < (1 if i % 2 else 3))
        algorithm.update(seat.state, Feedback(i % 2, i % 2, seat.z, click, 1.0 * click))

    def seconds(bid):
        revenue, arms = np.array([[0, 1.0], [0, bid]]), seat.every_arm[:2]
        offer = Offer(seat.features, seat.z, arms, NO_SLOT, seat.scratch, seat.rival, revenue)
        return np.mean([algorithm.priced.choose(seat.state, offer, rng)[0] for _ in range(20)])

    assert seconds(1.2) < 0.3 < 0.7 < seconds(7)


def test_a_learner_from_nothing_uses_the_bids():
    _, log, worth = auction(1, 20_000)
    assert online("mnl-bayes", log, worth, 20_000, np.random.default_rng(0)) > 0.9


def test_arms_that_pay_differently_are_not_pooled(tmp_path):
    table, log, worth = postage(0, 30_000)
    replay.train(log, "mnl-bayes", explore=0).save(tmp_path / "policy.npz")
    assert TrainedPolicy.load(tmp_path / "policy.npz").probabilities(table[:500])["0"].mean() > 0.9
    model = replay.fit(log)
    np.testing.assert_allclose(model.expected_revenue(rows_of(log)).mean(axis=0), worth, atol=0.1)
    again = read_log(
        **read_study_file(replay.generate(model, tmp_path / "g", rows=2000))["log"]
        | {"path": tmp_path / "g" / "log.parquet"}
    )
    rows = rows_of(again)
    np.testing.assert_allclose(
        rows.reward[rows.outcome == 0], -0.5 * (rows.arm > 0)[rows.outcome == 0], atol=1e-6
    )
    alike = table.with_columns(pl.col("reward") + 0.5 * (pl.col("arm") > 0))
    assert read_log(alike, **log.settings).problem.pricing is None


@pytest.fixture(scope="module")
def described():
    return read_log(market(), **ROLES, **PRICES, candidate_features="quality")


@pytest.mark.parametrize("name", ["boosted", "mnl-bayes"])
def test_a_saved_policy_serves_by_price_and_quality(described, name, tmp_path):
    replay.train(described, name, explore=0).save(tmp_path / "policy.npz")
    policy, later = TrainedPolicy.load(tmp_path / "policy.npz"), market(1000, 1)
    assert share_of_best(policy, later) > 0.97
    lists = "bid", "fee", "quality"
    with_new_arm = later.with_columns(
        pl.concat_list(9, "ads").alias("ads"), *(pl.concat_list(50.0, n).alias(n) for n in lists)
    )
    assert policy.choose(with_new_arm).equals(policy.choose(later))
    with pytest.raises(InputError, match="bid"):
        policy.choose(later.drop("bid"))
    scores = replay.evaluate(read_log(later, **ROLES, **PRICES), policy, ["dr"]).scores
    assert scores["low"][0] < later["worth"].list.max().mean() < scores["high"][0]


def test_the_fit_finds_a_candidate_features_weight_and_generates_it(described, tmp_path):
    replay.fit(described).save(tmp_path / "model.npz")
    model = replay.GroundTruth.load(tmp_path / "model.npz")
    found = model.coefficients.filter(feature="quality", outcome="click").row(0, named=True)
    assert abs(found["coefficient"] - 0.5) < 3 * found["stderr"] < 0.1
    predicted = model.predict(market(200).drop("ad"))["revenue"]
    assert np.corrcoef(predicted, market(200)["worth"].explode())[0, 1] > 0.99
    study = read_study_file(replay.generate(model, tmp_path / "g", rows=6000))
    assert (study["revenue"], study["log"]["cost"]) == (PRICES["revenue"], "fee")
    again = read_log(
        revenue=study["revenue"], **study["log"] | {"path": tmp_path / "g/log.parquet"}
    )
    assert rows_of(again).reward.mean() == pytest.approx(rows_of(described).reward.mean(), abs=0.1)


def test_the_simulator_and_every_reward_model_pay_the_prices(described):
    from sklearn.linear_model import LinearRegression, LogisticRegression

    best, spec = market()["worth"].list.max().mean(), "column:scores=worth"
    for model in ("mnl", "boosted", LogisticRegression(), LinearRegression()):
        scores = replay.evaluate(described, spec, ["dm"], reward_model=model).scores
        assert scores["value"][0] == pytest.approx(best, rel=0.12)
    scores = replay.evaluate(described, spec, ["simulation"], horizon=500).scores
    assert scores["value"][0] == pytest.approx(best, rel=0.1)


def test_boosted_judges_a_new_arm_by_its_price(described):
    policy, later = replay.train(described, explore=0), market(300, 1)
    for bid, share in ((500.0, 1), (0.0, 0)):
        new = {"ads": 9, "bid": bid, "fee": 0.2, "quality": 3.0}
        rows = later.with_columns(pl.concat_list(x, name).alias(name) for name, x in new.items())
        assert policy.probabilities(rows)["9"].mean() == pytest.approx(share, abs=0.02)


def test_a_score_passes_over_new_arms_as_the_served_policy_would():
    """Left to itself, UCB1 would always try the arm that it has not met."""
    late = np.arange(4000) >= 2000
    arm = np.where(late, 1 + np.arange(4000) % 2, np.arange(4000) % 2)
    table = pl.DataFrame(
        {"ad": arm, "click": arm == 0, "ads": np.where(late[:, None], [1, 2], [0, 1])}
    )
    log = read_log(table, **ROLES | {"outcome": "click"})
    early = TrainingSet.of(log.where(lambda rows: rows.row < 2000), 0, Aims(explore=0))
    policy = as_policy("trained:policy=ucb1").trained(early)
    assert policy.distribution(log.problem, rows_of(log).take(late))[:, 0].all()


def test_your_own_learner_may_ask_for_prices(described):
    class Bidder:
        def choose(self, context, arms, rng, revenue):
            return arms[(revenue[:, 1] - revenue[:, 0]).argmax()]

        def update(self, context, arm, outcome, reward):
            pass

    later = market(200, 1)
    highest = later["ads"].list.get(later["bid"].list.arg_max()).cast(str)
    assert replay.train(described, Bidder(), explore=0).choose(later)["arm"].equals(highest)


def test_propensities_that_overlook_the_bids_fail():
    def failed(table):
        log = read_log(table, **ROLES | {"propensity": "estimate"}, **PRICES)
        return ["'bid'" in check.message for check in log.checks if check.status == "fail"]

    highest = pl.col("ads").list.get(pl.col("bid").list.arg_max())
    greedy = pl.when(pl.int_range(pl.len()) % 3 == 0).then(highest).otherwise("ad")
    assert (failed(market(3000)), failed(market(3000).with_columns(ad=greedy))) == ([], [True])


def test_the_manuals_example_ends_in_a_served_policy(command, tmp_path, monkeypatch):
    """On fewer rows, and with one policy."""
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs" / "prices.md").read_text("utf-8")
    steps, study = re.findall(r"^```\w+\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    less = ["--rows", 100_000], ["--policy", "boosted", "--method", "progressive"], []
    for step, flags in zip(steps.splitlines(), less, strict=True):
        assert command(*step.split()[1:], *flags)[0] == 0
    assert Path("market/study.toml").read_text("utf-8").endswith(study)
    log, chosen = pl.read_parquet("market/log.parquet"), pl.read_parquet("choices.parquet")
    assert log.select(pl.col("ads").list.contains(chosen["arm"].cast(int)).all()).item()


def test_inspect_tells_lists_by_candidate_from_context(command, tmp_path):
    market(500).drop("worth", "size").write_parquet(tmp_path / "log.parquet")
    assert command("inspect", tmp_path / "log.parquet", "--out", tmp_path / "study.toml")[0] == 0
    keys = read_study_file(tmp_path / "study.toml")["log"]
    roles = [keys.get(key) for key in ("candidates", "candidate_features", "cost", "context")]
    assert roles == ["ads", ["quality"], "fee", []]
    assert "name the column 'bid'" in (tmp_path / "study.toml").read_text("utf-8")
