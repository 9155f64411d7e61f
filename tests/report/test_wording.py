import numpy as np
import polars as pl
import pytest

import replay
from replay.errors import InputError
from replay.report.page import report_page
from replay.report.wording import Wording
from replay.results.record import Nouns
from tests.report.reading import Page

NOUNS = {"row": "person", "rows": "people", "arm": "offer", "verb": "send"}


def page_of(revenue, **settings):
    random = np.random.default_rng(0)
    offer = random.choice(["a", "arm"], 4000)
    visit = random.random(4000) < np.where(offer == "arm", 0.3, 0.1)
    table = pl.DataFrame({"offer": offer, "visit": visit.astype(int)})
    log = replay.read_log(
        table, action="offer", outcome="visit", propensity="uniform", revenue={"1": revenue}
    )
    result = replay.evaluate(log, ["fixed:arm=a", "fixed:arm=arm"], ["snips"], **settings)
    return Page(report_page(result)), visit[offer == "arm"].mean()


def test_an_outcome_worth_one_is_a_rate_in_the_studys_words():
    page, rate = page_of(1, nouns=NOUNS)
    assert page.headings[0] == "Always send arm" and "4,000 people and 2 offers" in page.text
    assert "visit rate against the logging policy" in page.text
    assert f"always arm recommended {rate:.1%}" in page.text


def test_an_outcome_worth_money_is_revenue():
    page, rate = page_of(2)
    assert page.headings[0] == "Always show arm" and "visit rate" not in page.text
    assert f"always arm recommended {2 * rate:.3f}" in page.text


@pytest.mark.parametrize(
    ("nouns", "words"), [({"rwo": "visit"}, "Did you mean 'row'"), ({"arm": " "}, "is empty")]
)
def test_a_bad_noun_is_refused(nouns, words):
    with pytest.raises(InputError, match=words):
        page_of(1, nouns=nouns)


def test_our_nouns_are_replaced_and_the_users_names_are_not():
    say = Wording(Nouns(**NOUNS), names={"fixed:arm=row": "always row"}).say
    assert say("An arm's rows, in a row.") == "An offer's people, in a person."
    assert say("'fixed:arm=row' beats 'the arm' and best-arm in row 7, arm_id.") == (
        "'always row' beats 'the arm' and best-arm in row 7, arm_id."
    )
    rules = ["If row is 2, show arm 54.", "In 5% of rows, show any arm."]
    assert Wording(Nouns(**NOUNS)).describe(rules).splitlines() == [
        "If row is 2, send arm 54.",
        "In 5% of people, send any offer.",
    ]
    assert Wording(rate_of="click").say("It earns 0.0250 per row (95% interval 0.02 to 0.03).") == (
        "It earns a click rate of 2.50% (95% interval 2.00% to 3.00%)."
    )
