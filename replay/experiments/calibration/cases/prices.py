"""Bids and costs."""

import tomllib
from typing import Any

import numpy as np
import polars as pl

from replay.arrays import Floats
from replay.experiments.calibration.case import Case
from replay.experiments.marketplace import ROWS, STUDY, Marketplace
from replay.log.log import Log
from replay.log.reading import read_log
from replay.policies.learner import Run, logged_rounds
from replay.policies.loop import EVERY_SLOT
from replay.policies.specs import as_policy
from replay.runtime.tasks import generator
from replay.study.evaluation import evaluate
from replay.study.training import train

RATES = np.linspace(0.02, 0.1, 5)
_HORIZON, _ONLINE_RUNS = 4000, 20


def auction(seed: int, rows: int = 60_000) -> tuple[pl.DataFrame, Log, Floats]:
    """Five ads whose lognormal bids make them equal on average, and their worth in each row."""
    rng = generator(seed, "auction log")
    bids = rng.lognormal(-0.125, 0.5, (rows, len(RATES))) * RATES.mean() / RATES
    arm = rng.integers(len(RATES), size=rows)
    table = pl.DataFrame({"ad": arm, "click": rng.random(rows) < RATES[arm], "bid": bids})
    roles: dict[str, Any] = {"action": "ad", "outcome": "click", "propensity": "uniform"}
    return table, read_log(table, revenue={"click": "bid"}, **roles), bids * RATES


def online(spec: str, log: Log, worth: Floats, rounds: int, rng: np.random.Generator) -> float:
    """The share of the best possible that a learner earns from nothing, on fresh clicks."""
    rows, learner = log.sample(rounds, rng), as_policy(spec)
    clicked, worth = rng.random((len(rows), 1)) < RATES, worth[rows.row]
    played = logged_rounds(rows)._replace(
        known=np.full(len(rows), EVERY_SLOT, np.int32),
        outcome=clicked.astype(np.int16),
        reward=clicked * worth / RATES,
    )
    slot = Run(learner, log.problem, len(rows), rng).play(played).slot  # type: ignore[arg-type]
    return float(worth[np.arange(len(rows)), slot].mean() / worth.max(axis=1).mean())


def bidding(seed: int) -> dict[str, Any]:
    table, log, worth = auction(seed)
    rng, best = generator(seed, "online runs"), worth.max(axis=1).mean()

    def share(spec: str, **settings: Any) -> float:
        chances = train(log, spec, seed=seed, **settings).probabilities(table[:10_000]).to_numpy()
        return float(np.sum(chances * worth[:10_000]) / worth[:10_000].max(axis=1).sum())

    runs = [online("mnl-ucb", log, worth, _HORIZON, rng) for _ in range(_ONLINE_RUNS)]
    result = evaluate(
        log, "mnl-ucb", ["replay"], horizon=_HORIZON, shuffles=4, seed=seed, workers=1
    )
    value, low, high = (each / best for each in result.scores["value", "low", "high"].row(0))
    return {
        "trained, of the best": share("boosted"),
        "trained without exploring, of the best": share("boosted", explore=0),
        "mnl-ucb from nothing, of the best": online("mnl-ucb", log, worth, len(log), rng),
        "replay less online, of the best": value - np.mean(runs),
        "replay covers online": low <= np.mean(runs) <= high,
    }


def postage(seed: int, rows: int = 64_000) -> tuple[pl.DataFrame, Log, Floats]:
    """Mail doubles purchases, and costs more than they bring. Only the reward column says so."""
    rng = generator(seed, "postage log")
    arm, luck = rng.integers(3, size=rows), rng.random(rows)
    buys, visits, cost = np.array([[0.006, 0.012, 0.009], [0.1, 0.18, 0.15], [0, 0.5, 0.5]])
    bought = luck < buys[arm]
    table = pl.DataFrame(
        {
            "arm": arm,
            "outcome": np.where(bought, "buy", np.where(luck < visits[arm], "visit", "none")),
            "reward": bought * rng.exponential(35, rows) - cost[arm],
            "age": rng.normal(size=rows),
        }
    )
    roles: dict[str, Any] = {"action": "arm", "outcome": "outcome", "reward": "reward"}
    return table, read_log(table, propensity="uniform", context="age", **roles), 35 * buys - cost


def mailing(seed: int) -> dict[str, Any]:
    table, log, worth = postage(seed)
    chances = train(log, "mnl-bayes", explore=0, seed=seed).probabilities(table[:5000]).to_numpy()
    return {"trained mnl-bayes, of not mailing": np.mean(chances @ worth) / worth[0]}


def marketplace(seed: int) -> dict[str, Any]:
    """The study of `replay generate --marketplace`, with `boosted` alone."""
    market, study = Marketplace(ROWS, seed), tomllib.loads(STUDY)
    truth, roles = market.requests(0, ROWS), study["log"] | {"path": None}
    log = read_log(truth.table, revenue=study["revenue"], **roles)
    guarded: dict[str, Any] = {"guardrails": study["guardrails"], "seed": seed, "workers": 1}
    if not (policy := evaluate(log, "boosted", ["progressive"], **guarded).policy):
        return {"recommends": False}
    rows = slice(None, None, 10)
    offered = np.array(truth.table["ads"][rows].to_list())
    chosen = np.take_along_axis(policy.probabilities(truth.table[rows]).to_numpy(), offered, axis=1)
    revenue, hides = (
        np.sum(chosen * each[rows]) / np.sum((truth.logger * each)[rows]) - 1
        for each in (truth.chances[..., 1] * truth.bids, truth.chances[..., 2])
    )
    return {
        "recommends": True,
        "which is sound": revenue > 0 and hides <= 0.05,
        "true lift": revenue,
        "true change in hides": hides,
    }


CASES = (
    Case(
        "prices, bids",
        bidding,
        {
            "trained, of the best": (0.97, 1.0),
            "mnl-ucb from nothing, of the best": (0.85, 1.0),
            "replay covers online": (0.93, 1.0),
        },
        share=0.5,
    ),
    Case("prices, postage", mailing, {"trained mnl-bayes, of not mailing": (0.9, 1.0)}, share=0.5),
    Case(
        "prices, marketplace",
        marketplace,
        {"recommends": (0.8, 1.0), "which is sound": (0.95, 1.0)},
        share=0.05,
    ),
)
