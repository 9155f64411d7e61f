import datetime as dt
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import replay
from replay.estimators.replay.forecast import forecast
from replay.log import limits
from replay.log.encoding import Encoding
from replay.log.values import arm_ids
from tests.log.logs import ads, assert_same_log, read, refusal, statuses, whole


def test_a_hand_made_log():
    frame = pl.DataFrame(
        {
            "ad": ["ad10", "ad2", "ad2", "ad10"],
            "reaction": ["hide", "none", "Click ", "none"],
            "p": [0.5, 0.25, 0.25, 1.0],
            "device": ["tv", "phone", "phone", "phone"],
            "age": [10, 30, 10, 30],
        }
    )
    log = read(frame)
    rows = whole(log)
    assert log.problem.arms == ("ad2", "ad10")
    assert log.problem.outcomes == ("none", "click", "hide")
    assert log.problem.context_names == ("device=tv", "age")
    assert log.problem.reward_range == (-2, 1)
    assert rows.arm.tolist() == [1, 0, 0, 1]
    assert rows.reward.tolist() == [-2, 0, 1, 0]
    assert rows.propensity.tolist() == [0.5, 0.25, 0.25, 1]
    assert rows.context.tolist() == [[0.75, -1], [-0.25, 1], [-0.25, -1], [-0.25, 1]]
    assert log.problem.features.context_scale == pytest.approx(1.1875**-0.5)
    assert log.problem.feature_norm == pytest.approx((1 + 1.5625 / 1.1875) ** 0.5)


def test_the_encoding_does_not_depend_on_the_order_of_rows():
    forward, backward = read(ads()), read(ads().reverse())
    assert forward.problem.arms == backward.problem.arms
    np.testing.assert_array_equal(whole(forward).context, whole(backward).context[::-1])


def test_no_propensity_is_an_error_that_names_the_choices():
    for missing in (None, "", "score"):
        message = refusal(ads(), propensity=missing)
        assert all(word in message for word in ("'uniform'", "'by-arm'", "'estimate'", "'none'"))


def test_propensity_none_is_explicit():
    log = read(ads(), propensity="none")
    assert log.propensity_kind == "none" and np.isnan(whole(log).propensity).all()


@pytest.mark.parametrize("bad", [0.0, 25.0, 4.0, -0.1, None, float("nan")])
def test_bad_propensities_are_counted_across_batches(bad, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 64)
    frame = ads()
    message = refusal(frame.with_columns(frame["p"].scatter([99, 200, 399], bad)))
    assert "'p'" in message and "3 of 400 rows" in message and "row 100," in message


def test_the_limiting_row_is_known_before_a_run():
    frame = ads(10_001).with_columns(p=0.5)
    described = forecast(read(frame.with_columns(frame["p"].scatter(4321, 0.0007)))).describe()
    assert "about 7 of 10,001" in described and "row 4,322" in described


@pytest.mark.parametrize("revenue", [{"clik": 1, "hide": -2}, {"click": 1}, None])
def test_revenue_that_does_not_fit_lists_the_labels(revenue):
    message = refusal(ads(), revenue=revenue)
    assert all(f"'{label}'" in message for label in ("none", "click", "hide"))


def test_with_every_revenue_given_the_commonest_outcome_is_the_reference():
    problem = read(ads(), revenue={"hide": -2, "Click": 1, "none": -0.1}).problem
    assert problem.outcomes == ("none", "Click", "hide")
    assert problem.revenue.tolist() == [-0.1, 1, -2]


def test_the_first_flag_set_wins_and_an_unseen_one_keeps_its_revenue():
    frame = pl.DataFrame({"ad": [1, 2, 1], "buy": [1, 0, 0], "visit": [1, 1, 0], "hate": False})
    revenue = {"buy": 5, "visit": 1, "hate": -3}
    log = read(frame, outcome=list(revenue), revenue=revenue, context=[], propensity="uniform")
    assert whole(log).reward.tolist() == [5, 1, 0]
    assert log.problem.reward_range == (-3, 5)


@pytest.mark.parametrize("revenue", [{"clicked": 3}, {1: 3}, {True: 3}, {"1": 3, "0": 0}])
def test_a_flag_can_be_priced_by_its_name_or_its_value(revenue):
    frame = ads().with_columns(clicked=pl.col("reaction") == "click")
    log = read(frame, outcome="clicked", revenue=revenue)
    assert log.problem.outcomes == ("none", "clicked")
    np.testing.assert_array_equal(whole(log).reward, frame["clicked"].to_numpy() * 3)


def test_a_log_without_clicks_still_allows_for_them():
    frame = ads().with_columns(y=0)
    assert read(frame, outcome="y", revenue=None).problem.reward_range == (0, 1)
    assert read(frame, outcome=None, reward="y", revenue=None).problem.reward_range == (0, 1)


def test_rewards_alone_and_beside_outcomes():
    frame = ads(5).with_columns(
        earned=pl.Series([0.0, 0.3, 12.5, -1, 0]),
        reaction=pl.Series(["none", "buy", "buy", "hide", "none"]),
        kept=pl.Series([1, 3, 1, 1, 1]),
    )
    alone = read(frame, outcome=None, reward="earned", revenue=None)
    assert not alone.problem.has_outcomes and alone.problem.reward_range == (-1, 12.5)
    assert alone.problem.revenue.tolist() == [0, 6.4, -1]
    both = read(frame, reward="earned", weight="kept", revenue=None)
    assert both.problem.has_outcomes and both.problem.outcomes == ("none", "buy", "hide")
    assert both.problem.revenue == pytest.approx([0, 3.35, -1])
    assert whole(both).reward.tolist() == [0, 0.3, 12.5, -1, 0]
    assert "Leave out either" in refusal(frame, reward="earned")


@pytest.mark.parametrize("offers", [[[1, 2], [3, 2], [4]], ["[1, 2]", "3|2", "4"]])
def test_candidates_keep_their_order_and_add_arms_never_shown(offers):
    frame = ads(3).with_columns(ad=pl.Series([2, 3, 4]), offers=pl.Series(offers), y=1)
    log = read(frame, candidates="offers", propensity="uniform", outcome="y", revenue=None)
    assert log.problem.arms == ("1", "2", "3", "4")
    assert whole(log).candidates.tolist() == [[0, 1], [2, 1], [3, -1]]
    assert whole(log).propensity.tolist() == [0.5, 0.5, 1]


@pytest.mark.parametrize("offer", [["z"], [], None, ["a", "a"], ["a", None]])
def test_bad_candidates_name_the_row(offer):
    offers = pl.Series([["a"]] * 6 + [offer] + [["a", "b"]] * 93)
    assert "row 7" in refusal(ads(100).with_columns(ad=pl.lit("a"), o=offers), candidates="o")


def test_positions_are_context_and_their_assumption_is_stated():
    frame = ads().with_columns(slot=pl.int_range(400) % 3 + 1)
    log = read(frame, position="slot")
    assert log.positions == ("1", "2", "3") and log.context_columns == ("device", "age")
    assert log.problem.context_names[-2:] == ("slot=2", "slot=3")
    np.testing.assert_array_equal(whole(log).position, frame["slot"] - 1)
    assert statuses(log, "position") == ["warn"]


def test_batches_follow_time_and_ties_keep_their_order():
    frame = ads().with_columns(day=pl.date(2024, 1, 1 + pl.col("age") % 9))
    rows = whole(read(frame, time="day"), ["age"])
    np.testing.assert_array_equal(rows.row, np.argsort(frame["age"] % 9, kind="stable"))
    np.testing.assert_array_equal(rows.table["age"], frame["age"].gather(rows.row))


def test_context_of_every_kind():
    rng, rows = np.random.default_rng(1), 4000
    frame = ads(rows).with_columns(
        gaps=pl.when(pl.col("age") > 30).then("age"),
        member=pl.col("age") > 50,
        price=pl.Series([Decimal(int(n)) / 100 for n in rng.integers(1, 999, rows)]),
        joined=pl.lit(dt.date(2020, 1, 1)) + pl.duration(days="age"),
        embedding=pl.Series(rng.normal(size=(rows, 2)).tolist()),
        wild=pl.Series(rng.standard_cauchy(rows)),
        town=pl.Series(rng.zipf(1.5, rows)).cast(pl.String),
        user=pl.int_range(rows).cast(pl.String),
    )
    log = read(frame, context=frame.columns[5:])
    names, context = log.problem.context_names, whole(log).context
    assert names[:4] == ("gaps", "gaps is missing", "member", "price")
    assert names[4:8] == ("joined", "embedding[0]", "embedding[1]", "wild")
    assert len(names) == 8 + 15 and names[-1] == "town=(other)"
    assert np.abs(context.mean(axis=0)).max() < 1e-4
    assert context[:, 2:8].std(axis=0) == pytest.approx(1, abs=0.2)
    assert np.abs(context).max() <= 9.001
    assert statuses(log, "unused context") == ["warn"]


def test_a_saved_encoding_encodes_new_rows_and_explains_its_features():
    frame = ads().with_columns(slot=pl.int_range(400) % 2)
    log = read(frame, position="slot")
    encoding = Encoding.model_validate_json(log.encoding.model_dump_json())
    again = encoding.encode(frame.to_pandas())
    np.testing.assert_array_equal(again.context, whole(log).context)
    np.testing.assert_array_equal(again.arm, whole(log).arm)
    age = encoding.features[2]
    assert again.context[:, 2] * age.scale + age.centre == pytest.approx(frame["age"], abs=1e-4)
    new = encoding.encode(pl.DataFrame({"device": ["watch"], "age": [None]}))
    assert new.arm.tolist() == [-1] and new.context[0, 2:].tolist() == [0, 0]
    with pytest.raises(replay.InputError, match="no arm 'z'"):
        encoding.encode(frame.with_columns(ad=pl.lit("z")))


def test_arm_features_follow_the_arms_and_bound_the_norm():
    table = pl.DataFrame({"ad": list("zdcba"), "size": [99, 4, 3, 2, 1], "kind": list("qxxxy")})
    log = read(ads(), arm_features=table)
    features = log.problem.features
    assert [each.name for each in log.encoding.arm_feature_columns] == ["size", "kind=y"]
    size = log.encoding.arm_feature_columns[0]
    assert features.arm_features[:, 1] * size.scale + size.centre == pytest.approx([1, 2, 3, 4])
    z = np.column_stack([np.ones(400), whole(log).context * features.context_scale])
    x = features.arm_features[:, None, features.arm_column] * z[:, features.z_column]
    assert log.problem.feature_norm == pytest.approx(np.linalg.norm(x, axis=2).max(), rel=1e-5)
    assert "no row for 'a'" in refusal(ads(), arm_features=table.head(4))
    assert "several rows for 'a'" in refusal(ads(), arm_features=pl.concat([table, table.tail(1)]))


def test_ids_agree_across_types():
    for column in (
        [7, None],
        [7.0, float("nan")],
        [" 7 ", ""],
        [b"7", None],
        [Decimal("7.00"), None],
    ):
        assert arm_ids(pl.Series(column)).to_list() == ["7", None]
    assert arm_ids(pl.Series([b"\xff\x00"])).to_list() == ["ff00"]


def test_an_obp_dictionary():
    rng = np.random.default_rng(0)
    arrays = {
        "action": rng.integers(3, size=200),
        "reward": rng.integers(2, size=200),
        "pscore": np.full(200, 1 / 3),
        "context": rng.normal(size=(200, 2)),
    }
    feedback = arrays | {"n_rounds": 200, "n_actions": 3, "position": None}
    roles = {"action": "action", "outcome": "reward", "propensity": "pscore", "context": "context"}
    assert_same_log(replay.read_log(feedback), replay.read_log(pl.DataFrame(arrays), **roles))
    assert replay.read_log(feedback, arm_features=np.eye(3)).problem.features.shared
    with pytest.raises(replay.InputError, match="never assumed"):
        replay.read_log(feedback | {"pscore": None})
    with pytest.raises(replay.InputError, match="a row per round"):
        replay.read_log(feedback | {"reward": np.zeros(3)})


def test_a_wrong_role_is_refused_in_the_first_batches(monkeypatch):
    frame = ads(300_000).with_columns(id=pl.int_range(300_000), spend=pl.int_range(300_000) / 7)
    batches = []
    monkeypatch.setattr("replay.log.survey.RowSampler.add", lambda _, batch: batches.append(batch))
    assert "name it as the reward" in refusal(frame, outcome="spend")
    assert "row id" in refusal(frame, action="id")
    assert len(batches) == 1
    assert "row id" in refusal(frame.head(500), action="id")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"contxt": ["age"]}, "Did you mean 'context'"),
        ({"context": ["agee"]}, "Did you mean 'age'"),
        ({"context": ["ad"]}, "is the action"),
        ({"outcome": None}, "Name the outcome"),
        ({"outcome": ["age"], "revenue": None}, "0 or 1"),
        ({"weight": "device"}, "positive weight"),
        ({"time": "device"}, "a date, time or number"),
        ({"revenue": {"click": "much"}}, "finite number"),
    ],
)
def test_bad_settings(changes, expected):
    assert expected in refusal(ads(), **changes)


def test_a_no_break_space_in_an_id_is_a_space():
    frame = ads().with_columns(ad="spring " + pl.col("ad"))
    pasted = frame.with_columns(frame["ad"].scatter(3, frame["ad"][3].replace(" ", "\u00a0")))
    assert read(pasted).problem.arms == ("spring a", "spring b", "spring c", "spring d")
