"""The default score of a ranking, however people read a display."""

from functools import partial
from typing import Any, get_args

import numpy as np
import polars as pl
from scipy.special import expit, logit

from replay.experiments.calibration.case import Case
from replay.experiments.calibration.known_displays import KnownDisplays, spec_of
from replay.policies.ranking.laws import Certain, by_score, exploring
from replay.runtime.tasks import generator
from replay.simulation.displays import Behaviour, Readers

SHAPES = ((2, 6), (3, 8), (4, 20), (6, 6), (6, 50))  # positions and arms


def plain(
    behaviour: Behaviour, positions: int, arms: int, seed: int, displays: int = 5000
) -> tuple[KnownDisplays, dict[str, Any]]:
    """A uniform log, with the best ranking and a random one."""
    rng = generator(seed, "displays")
    clicks = 0.02 + 0.38 * rng.random(arms) ** 3
    readers = Readers.of(behaviour, positions, arms, rng)
    rankings = {"best": np.argsort(-clicks)[:positions], "any": rng.permutation(arms)[:positions]}
    return KnownDisplays.drawn(rng, displays, clicks, readers), rankings


def headlines(known: KnownDisplays, rankings: dict[str, Any], seed: int) -> pl.DataFrame:
    return known.evaluated(list({spec_of(each): 0 for each in rankings.values()}), seed=seed).scores


def covering(behaviour: Behaviour, seed: int) -> dict[str, Any]:
    positions, arms = SHAPES[seed % len(SHAPES)]
    known, rankings = plain(behaviour, positions, arms, seed)
    scores = headlines(known, rankings, seed).filter("headline")
    return {
        f"covers the {name} ranking": row["low"] <= row["truth"] <= row["high"]
        for name, ranking in zip(("best", "random"), rankings.values(), strict=True)
        for row in [scores.row(by_predicate=pl.col("policy") == spec_of(ranking), named=True)]
    }


def no_better(behaviour: Behaviour, seed: int) -> dict[str, Any]:
    """The logger shows the best ranking, or a random one. No policy here earns more."""
    positions, arms = SHAPES[seed % len(SHAPES)]
    rng, displays = generator(seed, "displays"), 5000
    clicks = 0.02 + 0.38 * rng.random(arms) ** 3
    readers = Readers.of(behaviour, positions, arms, rng)
    best = Certain(np.tile(np.argsort(-clicks)[:positions], (displays, 1)), arms)
    logger = exploring(best, np.ones((displays, arms), bool), positions, 0.3)
    known = KnownDisplays.drawn(rng, displays, clicks, readers, logger)
    blurred = clicks + rng.uniform(0, 0.3, (300, 1)) * rng.normal(size=(300, arms))
    tried = {spec_of(each): each for each in by_score(blurred, positions)}
    lift = {
        name: known.value(each, [0]).mean() - known.logged_value for name, each in tried.items()
    }
    nearest = sorted((name for name in lift if lift[name] <= 0), key=lambda name: -lift[name])[:3]
    return {
        "recommends": known.evaluated(nearest, seed=seed).recommended is not None
        if nearest
        else None
    }


def production(behaviour: Behaviour, seed: int, displays: int = 8000) -> KnownDisplays:
    """People differ in taste, and unseen in how keen they are. A stale model ranks."""
    rng, positions, arms = generator(seed, "production displays"), 3, 8
    x = rng.normal(size=(displays, 2))
    liking = rng.normal(0, 0.4, arms) + x @ rng.normal(0, 0.4, (2, arms))
    clicks = expit(logit(0.1) + liking + rng.normal(0, 0.5, (displays, 1)))
    stale = Certain(by_score(liking + x @ rng.normal(0, 0.6, (2, arms)), positions), arms)
    logger = exploring(stale, np.ones((displays, arms), bool), positions, 0.3)
    readers, columns = Readers.of(behaviour, positions, arms, rng), {"x": x[:, 0], "y": x[:, 1]}
    return KnownDisplays.drawn(rng, displays, clicks, readers, logger, columns, context=["x", "y"])


def training(seed: int) -> dict[str, Any]:
    known = production(get_args(Behaviour)[seed % 3], seed)
    result = known.evaluated(["boosted", "best-arm"], seed=seed)
    found: dict[str, Any] = {
        f"covers {policy}": low <= truth <= high
        for policy, low, high, truth in result.scores["policy", "low", "high", "truth"].rows()
    }
    better = result.policy and known.served(result.policy) > known.logged_value
    return found | {"recommends": result.policy is not None, "which beats the logger": better}


_COVERS = {f"covers the {name} ranking": (0.93, 1.0) for name in ("best", "random")}
_TRAINED = {"covers boosted": (0.93, 1.0), "covers best-arm": (0.93, 1.0)}
CASES = (
    *(Case(f"displays, {each}", partial(covering, each), _COVERS) for each in get_args(Behaviour)),
    *(
        Case(
            f"displays, {each}, none better",
            partial(no_better, each),
            {"recommends": (0, 0.05)},
            0.5,
        )
        for each in get_args(Behaviour)
    ),
    Case("displays, trained", training, _TRAINED | {"which beats the logger": (0.95, 1.0)}, 0.5),
)
