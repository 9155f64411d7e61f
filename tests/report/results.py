"""Results built by hand from generated numbers, with every table filled."""

from itertools import combinations

import numpy as np
import polars as pl

from replay.checks import Check
from replay.results.record import (
    SCORES,
    Bounded,
    LogFacts,
    OutcomeFacts,
    PolicyFacts,
    Record,
    Verdict,
)
from replay.results.result import Result

AWKWARD = ["<script>alert(1)</script>", "$x_1$", "_hidden", "a\"b'c", "=1+1", "[bold]x[/bold]"]
FOREIGN = ["春のセール", "تخفيضات الربيع", "Распродажа :smile:"]
LONG = ["column:probability=" + "score_of_the_ranking_model_" * 4, "a very long name " * 6 + "end"]
POLICIES = ["mnl-bayes", "mnl-ucb", "linucb", "thompson", "uniform"]
OUTCOMES = ["none", "click", "later", "hide"]


def bounded(value, half):
    return {"value": value, "low": value - half, "high": value + half}


def prefixed(prefix, value, half, first):
    return {first: value, f"{prefix}_low": value - half, f"{prefix}_high": value + half}


def ordinary(policies=POLICIES, arms=None, outcomes=OUTCOMES, scale=0.1, **changes):
    """The policies are given best first; the last does not learn."""
    arms = arms or [f"ad {number}" for number in range(6)]
    values = dict(zip(policies, scale * np.linspace(1.5, 0.9, len(policies)), strict=True))
    half, logged, revenues = scale / 12, scale * 1.02, [0.0, 1.0, 0.3, -2.0]
    record = Record(
        title="Generated ads",
        winner=policies[0],
        verdict=Verdict(
            kind="winner",
            text=f"Ship {policies[0]}. It earns more than every other policy tried.",
            leaders=policies[:1],
            lift=Bounded(**bounded(scale * 0.48, half)),
            relative_lift=Bounded(**bounded(0.471, 0.09)),
            findings=["Context is worth having."],
        ),
        policies=[
            PolicyFacts(
                name=name,
                family="multinomial",
                learns=name != policies[-1],
                sees_context=True,
                settings={"constants": "practical", "delta": 0.05} if place == 1 else {},
            )
            for place, name in enumerate(policies)
        ],
        checks=[
            Check("overlap", "pass", "Every arm was logged."),
            Check("drift", "warn", "Revenue drifts over the log."),
            Check("calibration", "pass", "The model is calibrated.", "model"),
        ],
        log=LogFacts(
            source="ads.parquet",
            fingerprint="0123456789abcdef",
            rows=200_000,
            arms=len(arms),
            outcomes=[
                OutcomeFacts(label=label, revenue=revenue, rows=50_000)
                for label, revenue in zip(outcomes, revenues, strict=False)
            ],
            context=["device", "age"],
            propensity="column",
            revenue=Bounded(**bounded(logged, half / 4)),
        ),
        model={"held-out log loss": 0.61234, "parameters": 54},
        study={"seed": 0, "log": {"path": "ads.parquet", "context": ["device", "age"]}},
        command="replay run study.toml",
        versions={"mnl-replay": "0.1.0"},
    ).model_copy(update=changes)
    scores = [
        {"policy": name, "method": method, "headline": method == "replay", "basis": basis}
        | {"horizon": 2000, "runs": 48, "truth": value * 1.02, "note": ""}
        | bounded(value * bias, half)
        | prefixed("last", value * 1.1, 2 * half, "last_value")
        | (prefixed("regret", 40 / value, 9.0, "regret") if basis == "model" else {})
        | ({"rows_kept": 41234.0, "positives_kept": 5120.0} if basis == "log" else {})
        for name, value in reversed(values.items())
        for method, basis, bias in (("replay", "log", 1), ("simulation", "model", 1.03))
    ]
    tables = _tables(values, arms, dict(zip(outcomes, revenues, strict=False)), half)
    return Result(record, pl.DataFrame(scores, schema=SCORES), tables)


def _lift(value, half):
    return {
        "lift": Bounded(**bounded(value / 10, half / 10)),
        "relative_lift": Bounded(**bounded(value, half)),
    }


_TIED = {"kind": "tie", "leaders": ["mnl-bayes", "linucb", "thompson"]}
_UNSURE = {"kind": "cannot-tell", "leaders": ["mnl-bayes"]}
# The heading, some words that go under it, and the verdict's fields.
VERDICTS = {
    "winner": (
        "Ship mnl-bayes",
        "+20.0% to +40.0%, so this is a clear gain",
        {"kind": "winner", "leaders": ["mnl-bayes"], "recommended": "mnl-bayes"} | _lift(0.3, 0.1),
    ),
    "tie": (
        "Ship mnl-bayes (linucb and thompson are as good)",
        "As good: safe too",
        _TIED | {"recommended": "mnl-bayes", "as_good": ["linucb", "thompson"]} | _lift(0.3, 0.1),
    ),
    "tie, won by another than the top scorer": (
        "Ship linucb (mnl-bayes is as good)",
        "'mnl-bayes' has the top score, but its lead may be luck",
        {"kind": "tie", "leaders": ["linucb", "mnl-bayes"], "as_good": ["mnl-bayes"]}
        | {"recommended": "linucb"}
        | _lift(0.3, 0.1),
    ),
    "loss": (
        "Keep the logging policy: it earns most, when learners start from nothing",
        "is a clear loss",
        _TIED | _lift(-0.3, 0.1),
    ),
    "unclear": (
        "Keep the logging policy for now: this log cannot tell",
        "No clear gain in revenue per row",
        _UNSURE | _lift(0.1, 0.2),
    ),
    "stopped": (
        "Keep the logging policy for now: no gain is shown to be safe",
        "Guardrail: a limit",
        _UNSURE | {"text": "It breaks the guardrail hide +5%."} | _lift(0.3, 0.1),
    ),
    "no score": (
        "Change nothing: this log cannot make the comparison",
        "Propensity: the chance",
        {"kind": "cannot-tell", "text": "The propensities are too small."},
    ),
    "model only": (
        "Test before you ship: only a model backs these scores",
        "Simulator: a model",
        {"kind": "model-only", "text": "In simulation, mnl-bayes leads."},
    ),
}


def with_verdict(kind):
    return ordinary(winner=None, verdict=Verdict(**{"text": ""} | VERDICTS[kind][2]))


def crowded():
    """25 policies, 1,000 arms, and names that are long, foreign or look like markup."""
    names = AWKWARD + FOREIGN + LONG
    policies = names + [f"epsilon-greedy:epsilon=0.{n:02}" for n in range(25 - len(names))]
    arms = [f"arm {name}" for name in names] + [str(n) for n in range(1000 - len(names))]
    result = ordinary(policies, arms, [f"did {name}" for name in AWKWARD[:4]], scale=0.0004)
    result.record.title = " ".join(AWKWARD)
    result.record.log.context = [f"column {name}" for name in names]
    return result


def simulated():
    whole = ordinary()
    verdict = Verdict(kind="model-only", text="mnl-bayes has the least regret.")
    record = whole.record.model_copy(
        update={"log": None, "winner": None, "verdict": verdict, "checks": [], "model": {}}
    )
    in_simulation = pl.col("method") == "simulation"
    scores = whole.scores.filter(in_simulation).with_columns(headline=True, truth=None)
    return Result(record, scores, {"curves": whole.tables["curves"].filter(in_simulation)})


def unanswered():
    """No policy has a score."""
    verdict = Verdict(kind="cannot-tell", text="The log cannot score these policies.")
    checks = [Check("overlap", "fail", "The log never shows 'B'.", "estimate", "fixed:arm=B")]
    record = ordinary(["fixed:arm=B"], winner=None, verdict=verdict, checks=checks, model={}).record
    score = {"policy": "fixed:arm=B", "method": "ips", "headline": True, "basis": "log"}
    return Result(record, pl.DataFrame([score | {"note": "No row has arm B."}], schema=SCORES), {})


def _tables(values, arms, revenues, half):
    random = np.random.default_rng(0)
    rounds = np.linspace(40, 2000, 50).astype(int).tolist()
    owners = [(name, "replay") for name in values] + [("logging policy", "log")]
    tables = {
        "curves": [
            {"policy": name, "method": method, "round": at}
            | bounded(value * (1 - 0.4 / (1 + at / 100)), half * (2000 / at) ** 0.5)
            | (prefixed("regret", at**0.5 / value, 9, "regret") if method == "simulation" else {})
            for method in ("simulation", "replay")
            for name, value in values.items()
            for at in rounds
        ],
        "differences": [
            {"policy": one, "other": other} | bounded(values[one] - values[other], 1.5 * half)
            for one, other in combinations(values, 2)
        ],
        "sensitivity": [
            {"outcome": outcome, "revenue": revenue + step, "policy": name}
            | {"value": value + step * half * (1 + place % 3)}
            for outcome, revenue in list(revenues.items())[1:]
            for place, (name, value) in enumerate(values.items())
            for step in (-1.0, 0.0, 1.0)
        ],
        "costs": [
            {"policy": name, "microseconds_per_round": 0.05 * 1.5**place}
            for place, name in enumerate(values)
        ],
        "coefficients": [
            {"arm": arm, "outcome": outcome, "feature": feature}
            | {"coefficient": random.normal(), "stderr": 0.1}
            for arm in arms
            for outcome in list(revenues)[1:]
            for feature in ("intercept", "age")
        ],
        "calibration": [
            {"by": by, "outcome": outcome, "group": str(group), "rows": 2000}
            | {"predicted": rate, "observed": rate * 1.03, "low": rate * 0.9, "high": rate * 1.2}
            for by, groups in (("outcome", range(10)), ("arm", arms))
            for outcome in list(revenues)[1:]
            for group, rate in zip(groups, np.linspace(0.01, 0.2, len(groups)), strict=True)
        ],
        "fidelity": [
            {"policy": name, "horizon": 2000, "simulated": value * 1.03, "replayed": value}
            | {"difference": value * 0.03, "low": -half, "high": 2 * half, "agrees": True}
            for name, value in values.items()
        ],
    }
    for kind, labels in (("outcome", list(revenues)), ("arm", arms)):
        favour = 1 / np.arange(1, len(labels) + 1) ** 2
        tables[kind + "s"] = [
            {"policy": name, "method": method, kind: label, "share": share}
            for name, method in owners
            for label, share in zip(labels, random.dirichlet(100 * favour), strict=True)
        ]
    return {name: pl.DataFrame(rows, infer_schema_length=None) for name, rows in tables.items()}
