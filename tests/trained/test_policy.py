import io
import json
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest

import replay
from replay import InputError, TrainedPolicy
from replay.experiments.calibration.cases.training import production
from replay.policies.registry import FAMILIES
from replay.policies.trained.stored import without_rows
from tests.evaluation.logs import ExploreThenCommit, even_table, read

KEEP_ROWS = ("ofulog-r", "ofuglb")
TRAINABLE = [
    name for name, family in FAMILIES.items() if family != "frozen" and name not in KEEP_ROWS
]
ROLES = {"action": "arm", "outcome": "outcome", "propensity": "p", "revenue": {"click": 1}}
CONTEXT = ["x0", "x1", "x2", "x3", "device"]


@pytest.fixture(scope="module")
def known():
    return production(0, 4000, 4, 0.2, 0.5, effect=2)


@pytest.fixture(scope="module")
def boosted(known):
    return replay.train(known.log)


@pytest.mark.parametrize("name", TRAINABLE)
def test_a_saved_policy_chooses_as_it_did_and_holds_no_row(known, name, tmp_path):
    policy, rows = replay.train(known.log, name), known.table.head(200).select(CONTEXT)
    policy.save(tmp_path / "policy.npz")
    loaded = TrainedPolicy.load(tmp_path / "policy.npz")
    chances = policy.probabilities(rows)
    assert loaded.probabilities(rows).equals(chances)
    assert loaded.probabilities(rows[150:153]).equals(chances[150:153])

    chosen = loaded.choose(rows, seed=1)
    assert chosen["propensity"].to_list() == [
        chances[arm][i] for i, arm in enumerate(chosen["arm"])
    ]
    seen = (
        next(known.log.batches()).context[:, 0].astype(float)
        * known.log.problem.features.context_scale
    )
    with ZipFile(tmp_path / "policy.npz") as archive:
        for member in (each for each in archive.namelist() if each.endswith(".npy")):
            assert not np.isin(seen, np.load(io.BytesIO(archive.read(member)))).any(), member


def test_a_new_process_gives_the_same_probabilities(known, boosted, tmp_path):
    boosted.save(tmp_path / "policy.npz")
    known.table.select(CONTEXT).write_csv(tmp_path / "rows.csv")
    code = (
        "import replay, sys; _, policy, rows, out = sys.argv; "
        "replay.TrainedPolicy.load(policy).probabilities(rows).write_parquet(out)"
    )
    files = [tmp_path / name for name in ("policy.npz", "rows.csv", "chances.parquet")]
    subprocess.run([sys.executable, "-c", code, *files], check=True)
    assert pl.read_parquet(files[2]).equals(boosted.probabilities(known.table))


def test_its_own_log_can_be_evaluated_in_turn(known, boosted):
    """The two intervals miss together about 1 time in 10, so this allows one and a half of each."""
    rng, places = np.random.default_rng(0), np.arange(40_000) % 4000
    served = known.table[places].select(CONTEXT)
    served = served.hstack(boosted.choose(served, seed=0).rename({"propensity": "p"}))
    click = rng.random(40_000) < known.clicks[places, served["arm"].cast(int)]
    log = replay.read_log(
        served.with_columns(outcome=click), **ROLES | {"revenue": None}, context="x1"
    )
    scores = replay.evaluate(log, [boosted, "uniform"], ["snips"]).scores
    assert scores["value"][0] == pytest.approx(click.mean())  # its weights are all 1
    truths = np.array([known.value(boosted), known.clicks.mean()])
    assert (abs(scores["value"] - truths) < 0.75 * (scores["high"] - scores["low"])).all()


def test_single_requests_are_explored_at_the_stated_rate():
    policy = replay.train(read(even_table([0.1, 0.9], 500)), "best-arm", explore=0.5)
    arms = [policy.choose({"any": [1]})["arm"].item() for _ in range(100)]
    assert len(set(arms)) == 2  # unseeded, so this fails 3 times in 10^13


def test_it_takes_unseen_levels_missing_values_and_other_spellings(known, boosted):
    rows = pl.DataFrame(
        {"X0": [None, 1.0], "x1": 0.0, "x2": 1e9, "x3": None, "Device": ["new", None]}
    )
    assert boosted.probabilities(rows).sum_horizontal().to_list() == pytest.approx([1, 1])
    shouted = known.table.with_columns(pl.col("device").str.to_uppercase()).to_pandas()
    assert boosted.probabilities(shouted).equals(boosted.probabilities(known.table))
    with pytest.raises(InputError, match="no column 'x2'"):
        boosted.choose(known.table.drop("x2"))


@pytest.mark.parametrize("name", ["boosted", "rules", "best-arm", "thompson", "linucb"])
def test_it_chooses_among_each_rows_candidates_new_ones_too(name):
    table = even_table([0.1, 0.9, 0.5], 3000).with_columns(offered=[0, 1, 2])
    policy = replay.train(read(table, candidates="offered"), name, explore=0.1)
    rows = pl.DataFrame({"offered": [["0", "2"], ["new", "0", "1", "2"], ["new", "newer"], ["0"]]})
    expected = [
        [0.05, 0, 0.95, 0, 0],
        [0.025, 0.925, 0.025, 0.025, 0],
        [0, 0, 0, 0.5, 0.5],
        [1, 0, 0, 0, 0],
    ]
    chances = policy.probabilities(rows)
    assert chances.columns == ["0", "1", "2", "new", "newer"]
    assert chances.to_numpy() == pytest.approx(np.array(expected))


@pytest.mark.parametrize("name", ["thompson", "linucb", "mnl-ucb", "mnl-bayes"])
def test_a_learner_goes_on_from_its_saved_state(name, tmp_path):
    def log(rates, rows, seed):
        x = np.random.default_rng(seed).normal(seed, 1, rows)
        return read(even_table(rates, rows, seed).with_columns(x=x), context="x")

    replay.train(log([0.5, 0.1], 1000, 0), name).save(tmp_path / "policy.npz")
    policy, rows = TrainedPolicy.load(tmp_path / "policy.npz"), {"x": [0.0]}
    policy.update(log([0.1, 0.3], 100, 0))
    assert policy.probabilities(rows)["0"].item() > 0.9  # it remembers
    policy.update(log([0.1, 0.5], 8000, 1))
    assert policy.probabilities(rows)["1"].item() > 0.9 and policy.rows == 9100
    with pytest.raises(InputError, match="does not know the arm '2'"):
        policy.update(log([0.1, 0.1, 0.1], 100, 0))


def test_summing_up_a_history_keeps_what_was_learned(known):
    first, second = (
        read(known.table[part], **ROLES, context=CONTEXT)
        for part in (slice(2000), slice(2000, None))
    )
    whole = replay.train(first, "mnl-ucb")
    assert not without_rows(whole.chooser.run.state).state.fit.history.x.any()
    fit = whole.update(second).chooser.run.state.state.fit
    at_once = replay.train(known.log, "mnl-ucb").chooser.run.state.state.fit
    assert np.corrcoef(fit.estimate.ravel(), at_once.estimate.ravel())[0, 1] > 0.98


def test_a_policy_that_cannot_be_saved_or_updated_says_so(boosted, known, tmp_path):
    log = read(even_table([0.1, 0.9], 300))
    own = replay.train(log, ExploreThenCommit(100))
    assert own.probabilities({"any": [1]})["1"].item() == pytest.approx(0.975)
    with pytest.raises(InputError, match="your own code"):
        own.save(tmp_path / "policy.npz")
    with pytest.raises(InputError, match="the log's own rows"):
        replay.train(log, KEEP_ROWS[0]).save(tmp_path / "policy.npz")
    with pytest.raises(InputError, match="Train it again"):
        boosted.update(known.log)
    result = replay.evaluate(log, [ExploreThenCommit(50)], ["progressive"])
    assert "your own code" in result.save(tmp_path).read_text("utf-8")
    assert result.policy and not (tmp_path / "policy.npz").exists()


def test_a_damaged_file_gets_a_message(boosted, tmp_path):
    content, file = boosted.to_bytes(), tmp_path / "policy.npz"
    for damaged in (b"", content[:-40], content[:90] + b"x" * 20 + content[110:]):
        file.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            TrainedPolicy.load(file)
    with pytest.raises(InputError, match="left as it is"):
        file.write_text("mine")
        boosted.save(file)


def test_a_result_keeps_its_policy_and_no_stale_one(tmp_path):
    def result(rates):
        return replay.evaluate(read(even_table(rates, 2000)), "best-arm", ["progressive"])

    result([0.1, 0.5]).save(tmp_path)
    loaded = replay.Result.load(tmp_path)
    assert loaded.recommended == loaded.policy.name == "best-arm"
    result([0.1, 0.1]).save(tmp_path)
    assert not (tmp_path / "policy.npz").exists()
    loaded.policy.save(tmp_path / "policy.npz")
    result([0.1, 0.1]).save(tmp_path)
    assert (tmp_path / "policy.npz").exists() and replay.Result.load(tmp_path).policy is None


def test_the_command_line_trains_chooses_and_scores_a_saved_policy(
    known, command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    known.table.with_row_index("id").write_parquet("log.parquet")
    roles = "--action", "arm", "--outcome", "outcome", "--propensity", "p", "--revenue", "click=1"
    status, printed, _ = command("train", "log.parquet", *roles, "--context", "x0,device", "--json")
    assert status == 0 and json.loads(printed)["scores"][0]["method"] == "progressive"
    assert command("choose", "replay-policy", "log.parquet", "--keep", "id", "--seed", 1)[0] == 0
    expected = TrainedPolicy.load("replay-policy/policy.npz").choose(known.table, seed=1)
    assert pl.read_parquet("choices.parquet").equals(
        expected.with_row_index("id")[["arm", "propensity", "id"]]
    )
    assert "exists already" in command("choose", "replay-policy", "log.parquet")[2]
    saved = "--policy", "saved:path=replay-policy/policy.npz", "--method", "snips"
    production(1, 4000, 4, 0.2, 0.5).table.write_parquet("later.parquet")
    assert command("run", "later.parquet", *roles, *saved)[0] == 0
    assert replay.Result.load("replay-out").scores["value"].item() > 0
    status, _, error = command("run", "later.parquet", *roles, *saved, "--out", "replay-policy")
    assert status == 2 and "would replace" in error
    assert (tmp_path / "replay-policy/policy.npz").exists()


def test_rules_leave_out_a_bound_that_another_implies():
    age = np.arange(9000) % 60 + 20
    table = even_table(0.1 + 0.8 * np.eye(3)[(age - 20) // 20], 9000).with_columns(age=age)
    lines = str(replay.train(read(table, context="age"), "rules", explore=0)).splitlines()
    assert sorted(line.count("age is") for line in lines) == [1, 1, 2]


def test_it_gets_no_score_on_the_log_that_it_was_trained_on(known, boosted):
    result = replay.evaluate(known.log, boosted, ["snips"])
    assert result.recommended is None and "this very log" in result.scores["note"].item()


@pytest.mark.parametrize(
    "change",
    [
        {"revenue": {"click": -3}},
        {"revenue": {"click": "p"}},
        {"context": CONTEXT[::-1]},
        {"context": None, "user": "device"},
    ],
)
def test_other_roles_or_revenues_do_not_hide_its_training_log(known, boosted, change, tmp_path):
    boosted.save(tmp_path / "policy.npz")
    log = replay.read_log(known.table, **ROLES | {"context": CONTEXT} | change)
    result = replay.evaluate(log, TrainedPolicy.load(tmp_path / "policy.npz"), ["snips"])
    assert result.recommended is None and "this very log" in result.scores["note"].item()


def test_it_gets_a_score_only_on_rows_that_it_has_not_learned_from():
    table = even_table([0.1, 0.3], 30_000)

    def is_scored(start, stop):
        result = replay.evaluate(read(table[start:stop]), policy, ["snips"])
        return result.scores["value"].item() is not None

    policy = replay.train(read(table[:10_000]), "thompson")
    assert not is_scored(0, 20_000) and not is_scored(3000, 6000)
    assert is_scored(10_000, 20_000) and is_scored(9800, 20_000)
    policy.update(read(table[10_000:20_000]))
    assert not is_scored(10_000, 20_000) and is_scored(20_000, 30_000)
    with pytest.raises(InputError, match="later rows alone"):
        policy.update(read(table))


def test_training_leaves_out_rows_that_still_wait_for_their_outcomes():
    rng, rows = np.random.default_rng(0), 60_000
    time, slow = np.sort(rng.random(rows)), rng.random(rows) < 0.5
    arrived = ~slow | (rng.exponential(0.25, rows) < 1 - time)
    bought = arrived & (rng.random(rows) < np.where(slow, 0.125, 0.1))
    table = pl.DataFrame({"t": time, "arm": np.where(slow, "slow", "fast"), "bought": bought})
    roles = {"action": "arm", "outcome": "bought", "propensity": "uniform"}
    assert "'fast'" in str(replay.train(replay.read_log(table, **roles), "best-arm"))
    log = replay.read_log(table, time="t", **roles)
    learner = replay.train(replay.read_log(table[:300], **roles), "epsilon-greedy")
    with pytest.warns(UserWarning, match="look unfinished"):
        assert "'slow'" in str(replay.train(log, "best-arm"))
    with pytest.warns(UserWarning, match="look unfinished"):
        assert "'slow'" in str(learner.update(log))
    truth = replay.fit(log)
    assert truth.problem.arms[truth.weights[:, 0, 0].argmax()] == "slow"
    assert "unfinished outcomes" in [check.name for check in truth.diagnose().checks]
    with pytest.raises(InputError, match="look unfinished"):
        replay.plan(log)


def test_a_horizon_that_no_method_would_use_is_refused(known):
    with pytest.raises(InputError, match="add the method 'replay'"):
        replay.evaluate(known.log, ["thompson"], ["progressive"], horizon=500)


def test_a_baseline_is_not_taken_for_a_challenger_of_the_same_name():
    served = replay.train(read(even_table([0.3, 0.1], 4000)), "best-arm")
    later = read(even_table([0.1, 0.3], 8000))
    result = replay.evaluate(later, ["best-arm"], ["progressive"], baseline=served)
    assert (result.recommended, served.name) == ("best-arm", "best-arm")
    assert result.record.verdict.baseline == "best-arm (baseline)"
    assert result.record.verdict.lift.value == pytest.approx(0.19, abs=0.05)

    old, new = (lambda rows, arm=arm: [arm] * len(rows) for arm in later.problem.arms)
    assert replay.evaluate(later, [new], ["snips"], baseline=old).recommended == "<lambda>"
    assert len(replay.evaluate(later, [old], ["snips"], baseline=old).scores) == 1


def test_a_result_does_not_replace_a_policy_that_it_was_compared_with(known, boosted, tmp_path):
    boosted.save(file := tmp_path / "policy.npz")
    later = production(1, 4000, 4, 0.2, 0.5).log
    for baseline in (f"saved:path={file}", TrainedPolicy.load(file)):
        with pytest.raises(InputError, match="would replace"):
            replay.evaluate(later, ["uniform"], ["snips"], baseline=baseline).save(tmp_path)


def test_tuning_knows_a_policys_rows_and_hands_over_one_trained_on_all():
    log = read(even_table([0.1, 0.4], 8000))
    tuned = replay.tune(log, ["epsilon-greedy"], ["replay"], runs=2, shuffles=4).policy
    assert tuned.rows == len(log)
    with pytest.raises(InputError, match="this very log"):
        replay.tune(log, ["epsilon-greedy"], baseline=tuned)
