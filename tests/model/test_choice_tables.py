import re

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

LONG = "--case", "case", "--outcome", "chosen", "--candidate-features"


def choices():
    """200 cases of two to four alternatives, with their rows scattered."""
    rng = np.random.default_rng(0)
    alt = np.concatenate([np.arange(size) for size in rng.integers(2, 5, 200)])
    price = rng.exponential(300, len(alt))
    table = pl.DataFrame({"case": (alt == 0).cumsum(), "alt": np.array(list("abcd"))[alt]})
    table = table.with_columns(price=price, liking=rng.gumbel(size=len(alt)) - price / 300)
    chosen = pl.col("liking") == pl.max("liking").over("case")
    return table.with_columns(chosen=chosen).sample(len(alt), shuffle=True, seed=0)


@pytest.fixture
def fit(command, tmp_path):
    def run(table, *flags):
        table.write_parquet(tmp_path / "table.parquet")
        return command("fit", tmp_path / "table.parquet", *flags, "--out", tmp_path / "model.npz")

    return run


def printed(label, out):
    return [float(each) for each in re.search(rf"{label}:? +(.*)", out)[1].split()]


@pytest.mark.parametrize("form", ["long", "lists"])
def test_the_conditional_logit_matches_a_plain_search(fit, form):
    table = choices()
    cases = table.group_by("case", maintain_order=True).agg(
        "alt", "price", "chosen", pick=pl.col("alt").filter("chosen").first()
    )

    def loss(slope):
        utilities = ((slope * np.array(p) / 300, c) for p, c in cases["price", "chosen"].rows())
        return sum(logsumexp(utility) - utility[chosen][0] for utility, chosen in utilities)

    best = minimize(lambda each: loss(each[0]), [-1.0]).x[0]
    bend = (loss(best + 0.01) - 2 * loss(best) + loss(best - 0.01)) / 0.01**2
    listed = "--action", "pick", "--candidates", "alt", "--candidate-features"
    _, out, _ = fit(table, *LONG, "price") if form == "long" else fit(cases, *listed, "price")
    assert printed("price", out) == pytest.approx([best / 300, bend**-0.5 / 300], rel=1e-4)
    assert printed("Log-likelihood", out) == pytest.approx([-loss(best)], abs=1e-5)


def test_a_table_with_no_action_gets_its_saturated_likelihood(fit):
    counts = np.array([[30, 20, 10], [20, 20, 20]])
    group, plan = np.indices(counts.shape).reshape(2, -1)
    table = pl.DataFrame({"group": group, "plan": np.array(list("abc"))[plan], "n": counts.ravel()})
    flags = "--outcome", "plan", "--context", "group", "--count", "n"
    expected = pytest.approx([np.sum(counts * np.log(counts / 60))], abs=1e-6)
    assert printed("Log-likelihood", fit(table, *flags)[1]) == expected
    as_arms = "--action", "group", "--outcome", "plan", "--count", "n", "--revenue", "b=1,c=2"
    assert printed("Log-likelihood", fit(table, *as_arms, "--no-shrink")[1]) == expected


@pytest.mark.parametrize(
    ("change", "features", "message"),
    [
        ({"chosen": pl.col("chosen") | (pl.col("case") == 7)}, "price", "has '7'"),
        ({"price": pl.when(pl.int_range(pl.len()) != 4).then("price")}, "price", "row 5 is empty"),
        ({}, "price,case", "the same for all"),
        ({}, "liking", "perfectly"),
        ({"hint": pl.col("chosen") & (pl.col("case") < 9)}, "price,hint", "perfectly"),
    ],
)
def test_bad_choices_are_refused(fit, change, features, message):
    status, _, error = fit(choices().with_columns(**change), *LONG, features)
    assert status == 2
    assert re.search(message, " ".join(error.split()))
