"""Policies that are stored in a column of the log, or in a table."""

import numpy as np
import polars as pl
import pytest

from replay import InputError, read_log
from tests.frozen.logs import score, scores

ROLES = {"action": "ad", "outcome": "click", "propensity": "p"}


def small_log(**columns):
    plain = {"ad": ["a", "b", "a", "b"], "click": [1, 0, 0, 1], "p": [0.5] * 4}
    roles = {role: name for role in ("position", "candidates") if (name := role[:4]) in columns}
    return read_log(pl.DataFrame(plain | columns), **ROLES, **roles)


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "policy.csv").write_text(text, encoding="utf-8")
        return f"table:path={tmp_path / 'policy.csv'}"

    return write


@pytest.mark.parametrize("ids", [(0, 1), (1, 2), ("b", "a")])
def test_one_click_has_an_ips_term_of_1_95_whatever_the_ids(ids, table):
    frame = pl.DataFrame({"ad": ids, "click": [1, 0], "p": [0.5, 0.5], "new": [0.975, 0.025]})
    in_a_table = table(f"arm,probability\n{ids[1]},0.025\n{ids[0]},0.975\n")
    for policy in ("column:probability=new", in_a_table):
        assert 2 * score(read_log(frame, **ROLES), policy, "ips").value == pytest.approx(1.95)


def test_a_column_of_choices_scores_the_rows_that_it_matches():
    estimate = score(small_log(pick=["a", "a", "a", " b"]), "column:arm=pick")
    assert (estimate.value, estimate.rows_kept) == (pytest.approx(2 / 3), 3)


def test_ids_that_look_like_numbers_stay_ids_in_a_csv(tmp_path, table):
    (tmp_path / "log.csv").write_text("ad,click,p,pick\n007,1,0.5,007\n7,0,0.5,007\n")
    log = read_log(tmp_path / "log.csv", **ROLES)
    for policy in ("fixed:arm=007", "column:arm=pick", table("ad,probability\n007,1\n")):
        assert score(log, policy).value == 1


def test_a_column_of_probabilities_cannot_serve_the_methods_that_need_every_arm():
    snips, dr = scores(small_log(new=[0.9, 0.1, 0.9, 0.1]), "column:probability=new", "snips", "dr")
    assert snips.value == pytest.approx(0.5)
    assert dr.value is None
    assert "probability of every arm" in dr.note


def test_a_column_that_copies_the_logged_arm_gets_no_estimate():
    frame = pl.DataFrame({"ad": np.arange(400) % 4, "click": np.arange(400) % 2, "p": 0.25})
    assert "gives the logged arm away" in score(read_log(frame, **ROLES), "column:arm=ad").note


def test_choices_that_the_log_cannot_score_get_no_estimate():
    log = small_log(typo=["a", "bb", "a", "a"], pick=["a"] * 4, cand=[["a", "b"]] * 3 + [["b"]])
    assert "arm 'bb', which the log never shows" in score(log, "column:arm=typo").note
    assert "arm 'a' in row 4, where it is not eligible" in score(log, "column:arm=pick").note


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("column", "either arm=COLUMN"),
        ("column:arm=pick,probability=new", "either arm=COLUMN"),
        ("column:arm=pik", "no column 'pik'. Did you mean 'pick'"),
        ("column:arm=pick", "row 3: its choice is empty"),
        ("column:probability=new", "row 2: column 'new' holds 40.0"),
        ("column:probability=pick", "row 1: column 'pick' holds a"),
    ],
)
def test_bad_columns_are_refused(spec, message):
    with pytest.raises(InputError, match=message):
        score(small_log(pick=["a", "b", None, "a"], new=[0.5, 40, 0.5, 0.5]), spec)


def test_a_table_may_differ_by_position(table):
    policy = table("Ad,Position,Probability\na,1,0.8\nb,1,0.2\nb,2,1\n")
    assert score(small_log(posi=[1, 1, 2, 2]), policy, "ips").value == pytest.approx(3.6 / 4)


def test_a_table_saved_by_a_spreadsheet_gives_the_same_score(table):
    policy = table("\ufeffarm;probability\r\na;0,75\r\nb;0,25\r\nretired;0\r\n")
    assert score(small_log(click=[1, 0, 0, 0]), policy, "ips").value == pytest.approx(1.5 / 4)


def test_a_table_is_rescaled_over_each_rows_candidates(table):
    log = small_log(cand=[["c", "a"], ["b", "a"], ["a", "b"], ["b"]], p=[0.5, 0.5, 0.5, 1.0])
    policy = table("arm,probability\na,0.1\nb,0.6\nc,0.3\n")
    assert score(log, policy, "ips").value == pytest.approx((0.25 / 0.5 + 1) / 4)
    assert "any arm that row 4 offers" in score(log, table("arm,probability\na,1\n")).note


def test_a_table_with_an_arm_that_the_log_lacks_gets_no_estimate(table):
    assert "arm 'z'" in score(small_log(), table("arm,probability\na,0.5\nz,0.5\n")).note


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("arm,share\na,1\n", "needs the columns 'arm' and 'probability'"),
        ("arm,probability\n", "no rows"),
        ("arm,probability\na,60\nb,40\n", "sum to 100"),
        ("arm,probability\na,1\nb,\n", "row 2 needs a probability"),
        ("arm,probability\na,1.5\nb,-0.5\n", "row 2 needs a probability"),
        ("arm,probability\na,0.5\n,0.5\n", "row 2 needs an arm"),
        ("arm,probability\na,0.5\na,0.5\n", "row 2 is a repeat"),
        ("arm,position,probability\na,0,1\na,1,1\n", "row 1 needs one of the log's positions"),
        ("arm,position,probability\na,1,1\n", "at position '2' sum to 0"),
    ],
)
def test_bad_tables_are_refused(text, message, table):
    with pytest.raises(InputError, match=f"(?=.*policy.csv).*{message}"):
        score(small_log(posi=[1, 1, 2, 2]), table(text))


def test_a_table_by_position_needs_a_log_with_positions(table):
    with pytest.raises(InputError, match="Name the log's position column"):
        score(small_log(), table("arm,position,probability\na,1,1\n"))
