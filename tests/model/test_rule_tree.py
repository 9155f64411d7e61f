"""Rule trees against brute force, and on generated logs whose truth is known."""

import re
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import product

import numpy as np
import polars as pl
import pytest

import replay
from replay.log.batch import Batch
from replay.model.boosting import fit_boosted
from replay.model.rule_scores import arm_scores
from replay.model.rule_search import arms_of, best_trees
from replay.model.rule_tree import RULES, fit_rules
from replay.runtime.archive import Archive


def fitted(table, context, propensity="uniform", **roles):
    roles |= {"action": "arm", "outcome": "click", "propensity": propensity, "context": context}
    log = replay.read_log(table, **roles)
    rows = Batch.concatenate(list(log.batches()))
    model = fit_boosted(log.problem, log.encoding, rows, 0)
    return log, rows, model, fit_rules(log.problem, log.encoding, rows, model, 0)


def with_clicks(table, best, rng):
    arm = rng.choice(["a", "b", "c"], len(table))
    return table.with_columns(arm=arm, click=rng.random(len(arm)) < np.where(arm == best, 0.9, 0.1))


def played(log, rules, table):
    return [log.problem.arms[i] for i in rules.scores(log.encoding.encode(table)).argmax(axis=1)]


@pytest.mark.parametrize("seed", range(3))
def test_the_search_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    sides = [rng.random((cuts, count)) < 0.5 for cuts, count in ((3, 4), (1, 2), (4, 5))]
    bins = np.array([rng.integers(side.shape[1], size=90) for side in sides], np.uint8)
    scores, fold = rng.normal(size=(90, 3)).astype("f4"), rng.integers(2, size=90)
    conditions = [cut[column] for side, column in zip(sides, bins, strict=True) for cut in side]
    for search, trees in enumerate(best_trees(bins, sides, scores, fold, 2)):
        used = scores * (fold != search)[:, None]

        def best(*leaves, used=used):
            return sum(used[leaf].sum(axis=0).max() for leaf in leaves)

        expected = [
            best(fold >= 0),
            max(best(a, ~a) for a in conditions),
            max(best(a & b, a & ~b, ~a & c, ~a & ~c) for a, b, c in product(conditions, repeat=3)),
        ]
        found = [used[np.arange(90), arms_of(tree, bins, sides)].sum() for tree in trees]
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_rules_are_in_the_users_words_and_cut_where_they_say(tmp_path):
    rng, size = np.random.default_rng(0), 6_000
    age, device = rng.uniform(18, 70, size), rng.choice(["phone", "tablet", "desktop"], size)
    best = np.where(age < 40, "a", np.where(device == "tablet", "b", "c"))
    table = pl.DataFrame({"age": age, "device": device})
    table = table.with_columns(table["age"].scatter(range(50), None))
    log, _, _, rules = fitted(with_clicks(table, best, rng), ["age", "device"])
    lines = rules.describe()
    assert "If age is at least 40 (or missing) and device is tablet, show b." in lines
    assert "If age is under 40, show a." in lines
    fresh = pl.DataFrame(
        {"age": [39.999, 40, None, 500, 50], "device": ["tablet"] * 4 + ["watch"]}, strict=False
    )
    archive = Archive("test", 1, "test")
    archive.write(tmp_path / "rules", archive.packed(rules, RULES, {}))
    for each in (rules, archive.read(tmp_path / "rules", RULES)):
        assert played(log, each, fresh) == ["a", "b", "b", "b", "c"]
        assert each.describe() == lines


def test_a_time_is_cut_at_the_date_that_is_printed():
    rng = np.random.default_rng(0)
    days = rng.uniform(0, 64, 3_000)
    table = pl.DataFrame({"joined": [datetime(2024, 1, 1) + timedelta(day) for day in days]})
    log, _, _, rules = fitted(with_clicks(table, np.where(days < 32, "a", "b"), rng), ["joined"])
    cut = datetime.fromisoformat(re.search(r"before ([\d-]+),", " ".join(rules.describe()))[1])
    assert abs(cut - datetime(2024, 2, 2)) <= timedelta(2)
    assert played(log, rules, pl.DataFrame({"joined": [cut - timedelta(0, 1), cut]})) == ["a", "b"]


def test_segments_are_served_from_a_greedy_log():
    """Four leaves cannot serve five segments: the best tree earns 0.086, the logger 0.058."""
    rng, size = np.random.default_rng(0), 100_000
    segment = rng.integers(5, size=size)
    arm = np.where(rng.random(size) < 0.1, rng.integers(10, size=size), 0)
    rates = np.where(np.arange(10) == np.arange(5)[:, None] + 1, 0.1, [0.06] + [0.03] * 9)
    click, p = rng.random(size) < rates[segment, arm], np.where(arm, 0.01, 0.91)
    table = pl.DataFrame({"segment": np.array(list("vwxyz"))[segment], "arm": arm, "click": click})
    _, rows, _, rules = fitted(table.with_columns(p=p), ["segment"], "p")
    assert rates[segment, rules.scores(rows).argmax(axis=1)].mean() > 0.075


def test_noise_gives_one_arm():
    """About 1 log in 20 gets a rule from noise, so more than 5 in 30 has a chance under 0.5%."""
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(1_500, 2)), ["u", "v"])
    log, rows, _, rules = fitted(with_clicks(table, "b", rng), ["u", "v"])
    assert rules.describe() == ["Show b to everyone."]
    split = 0
    for seed in range(30):
        click = rng.random(len(rows)) < 0.05
        noise = replace(rows, outcome=click.astype("i2"), reward=click * 1.0)
        model = fit_boosted(log.problem, log.encoding, noise, seed)
        split += fit_rules(log.problem, log.encoding, noise, model, seed).sees_context
    assert split <= 5


def test_scores_and_choices_allow_for_what_is_on_offer():
    rng, size = np.random.default_rng(0), 3_000
    x = rng.normal(size=size)
    offers = [rng.permutation(list("abcd"))[: rng.integers(1, 4)].tolist() for _ in x]
    arm = np.array([offer[0] for offer in offers])
    rate = np.select([arm == "a", arm == "b", arm == "c"], [0.9 * (x > 0), 0.6, 0.2], 0.05)
    table = pl.DataFrame({"x": x, "offers": offers, "arm": arm, "click": rng.random(size) < rate})
    log, rows, model, rules = fitted(table, ["x"], candidates="offers")

    found, expected = arm_scores(log.problem, rows, model, rng), model.expected_revenue(rows)
    for i in range(200):
        robust = {a: q for a, q in zip(rows.candidates[i], expected[i], strict=True) if a >= 0}
        robust[rows.arm[i]] += (rows.reward[i] - robust[rows.arm[i]]) / rows.propensity[i]
        usual = robust[min(robust, key=found.rank.__getitem__)]
        gains = [robust.get(a, usual) - usual for a in found.arms]
        np.testing.assert_allclose(found.scores[i], gains, atol=1e-5)

    chosen = rows.candidates[np.arange(size), rules.scores(rows).argmax(axis=1)]
    assert (chosen >= 0).all()
    has_a, has_b = ((rows.candidates == a).any(axis=1) for a in (0, 1))
    assert (chosen[has_a & (x > 0.3)] == 0).all() and (
        chosen[has_b & ~has_a & (x > 0.3)] == 1
    ).all()
    assert rules.describe()[-1] == "If that is not on offer, show the first that is: b, a, c, d."
