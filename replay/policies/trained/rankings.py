"""What a trained policy serves when it fills whole displays."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from replay.arrays import Floats, Integers
from replay.log.values import lists_of
from replay.policies.ranking.laws import Law
from replay.policies.trained.best_arm import ArmRanking
from replay.policies.trained.requests import Requests
from replay.policies.trainer import Chooser


def drawn_rankings(law: Law, requests: Requests, rng: np.random.Generator) -> pl.DataFrame:
    ranking = law.drawn(rng)
    arms = np.where(ranking >= 0, np.take_along_axis(requests.offered, ranking, axis=1), -1)
    return pl.DataFrame(
        {
            "arm": lists_of(pl.Series(requests.arms), arms),
            "propensity": _lists(law.conditional(ranking), ranking),
            "marginal_propensity": _lists(law.marginal(ranking), ranking),
        }
    )


def _lists(chances: Floats, ranking: Integers) -> pl.Series:
    places = np.arange(chances.size).reshape(chances.shape)
    return lists_of(pl.Series(chances.ravel()), np.where(ranking >= 0, places, -1))


def chances_by_position(law: Law, requests: Requests) -> pl.DataFrame:
    marginals = law.marginals
    by_arm = np.zeros((*marginals.shape[:2], len(requests.arms) + 1))  # padding goes last
    np.put_along_axis(by_arm, requests.offered[:, None], marginals, axis=2)
    columns = (pl.Series(arm, by_arm[:, :, k]).arr.to_list() for k, arm in enumerate(requests.arms))
    return pl.DataFrame(list(columns))


def in_words(chooser: Chooser, positions: Sequence[str], explore: float) -> str:
    lines = ["Fill the positions from the top, each from the arms left:", *chooser.describe()]
    if ranking := chooser if isinstance(chooser, ArmRanking) else getattr(chooser, "ranking", None):
        best = np.argsort(-ranking.scores, kind="stable")[: len(positions)]
        order = ", ".join(f"'{ranking.arms[arm]}'" for arm in best)
        lines = [f"From the top, show {order}, passing over any that is not eligible."]
    at_random = f"In {explore * 100:g}% of displays, show a random ranking instead."
    return "\n".join(lines + [at_random] * bool(explore))
