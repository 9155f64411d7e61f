import pytest
from hypothesis import given
from hypothesis import strategies as st

from replay.formatting import estimate, number, percent
from replay.report.axis import covering

VALUES = st.floats(1e-12, 1e12) | st.floats(-1e12, -1e-12) | st.just(0.0)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.0004, "0.000400"),
        (0.18276, "0.183"),
        (0.09996, "0.100"),
        (-12.345, "-12.3"),
        (1234567.8, "1,234,568"),
        (-0.0, "0"),
        (48, "48"),
        (3e-17, "3.00e-17"),
    ],
)
def test_numbers_read_as_a_person_would_write_them(value, text):
    assert number(value) == text


@given(VALUES)
def test_three_significant_digits_are_kept(value):
    assert float(number(value).replace(",", "")) == pytest.approx(value, rel=0.00501, abs=0)


def test_a_narrow_interval_gets_the_digits_that_it_needs():
    assert estimate(5.00012, 4.99992, 5.00032) == ("5.0001", "4.9999 to 5.0003")


def test_a_share_that_is_nearly_whole_is_not_called_whole():
    assert [percent(share) for share in (0.000004, 0.9996, 1)] == ["0.000400%", "99.96%", "100%"]


@given(st.lists(VALUES, max_size=5), st.booleans())
def test_an_axis_holds_its_values_under_a_few_distinct_ticks(values, log):
    axis = covering("", values, log=log)
    assert all(0 < axis.at(value) < 100 for value in values if value > 0 or not log)
    texts = [text for _, text in axis.ticks]
    assert 2 <= len(set(texts)) == len(texts) <= 7
    assert all(0 <= axis.at(value) <= 100 for value, _ in axis.ticks)


def test_one_very_wide_interval_does_not_flatten_the_others():
    axis = covering("", [0.004, 0.005, 0.006], [(0.003, 0.005), (0.004, 0.006), (0, 1)])
    assert axis.low < 0.003 and 0.006 < axis.high < 0.02
