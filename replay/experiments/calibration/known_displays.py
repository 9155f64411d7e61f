"""Generated logs of displays for which every ranking's value is known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from replay.arrays import Floats, Integers
from replay.log.displays.whole import Displays
from replay.log.log import Log
from replay.log.reading import read_log
from replay.policies.ranking.laws import Law, Shuffled
from replay.policies.trained.policy import TrainedPolicy
from replay.results.result import Result
from replay.runtime.tasks import Runner
from replay.simulation.displays import Readers
from replay.study.evaluation import run
from replay.study.settings import Settings


@dataclass(frozen=True, eq=False)
class KnownDisplays:
    """Arms are named by their numbers, and all displays are full. A click earns 1."""

    table: pl.DataFrame
    log: Log
    readers: Readers
    clicks: Floats  # displays by arms, for an arm that is seen
    shown: Integers

    @staticmethod
    def drawn(
        rng: np.random.Generator,
        displays: int,
        clicks: Any,
        readers: Readers,
        logger: Law | None = None,
        columns: dict[str, Any] | None = None,
        **roles: Any,
    ) -> "KnownDisplays":
        """Chances are by arm, or by display and arm. The logger is uniform unless given."""
        length, arms = readers.notice.shape
        clicks = np.broadcast_to(clicks, (displays, arms))
        law = logger or Shuffled(np.ones((displays, arms), bool), length)
        shown = law.drawn(rng)
        if_seen = rng.random(shown.shape) < np.take_along_axis(clicks, shown, axis=1)
        by_row = {
            "page": np.arange(displays).repeat(length),
            "position": np.tile(np.arange(1, length + 1), displays),
            "arm": shown.ravel(),
            "click": readers.outcomes(shown, if_seen.astype(np.int8), rng).ravel(),
            "p": law.conditional(shown).ravel(),
            "marginal": law.marginal(shown).ravel(),
        }
        table = pl.DataFrame(by_row | {k: v.repeat(length, 0) for k, v in (columns or {}).items()})
        both = {"slot_propensity": "conditional", "marginal_propensity": "marginal"}
        usual: dict[str, Any] = {"action": "arm", "outcome": "click"}
        usual |= {"display": "page", "position": "position"}
        usual |= both | {"propensity": "p"} if logger else {"propensity": "uniform"}
        return KnownDisplays(table, read_log(table, **(usual | roles)), readers, clicks, shown)

    def value(self, rankings: Any, displays: Any = slice(None)) -> Floats:
        """Displays by positions. One ranking stands for all."""
        clicks = self.clicks[displays]
        arms = np.broadcast_to(rankings, (len(clicks), self.shown.shape[1]))
        return self.readers.reactions(arms, np.take_along_axis(clicks, arms, axis=1))

    def earned(self, law: Law, displays: Displays) -> Floats:
        own = displays.tops.row // displays.length
        return self.value(law.drawn(np.random.default_rng(own[0])), own).ravel()

    def served(self, policy: TrainedPolicy) -> float:
        chosen = policy.choose(self.table.filter(position=1), seed=0)["arm"]
        return float(self.value(chosen.cast(pl.Array(pl.Int64, self.shown.shape[1]))).mean())

    @property
    def logged_value(self) -> float:
        return float(self.value(self.shown).mean())

    def evaluated(self, policies: Any, methods: Any = None, **settings: Any) -> Result:
        """As `evaluate` does it, with the truth beside each score."""
        given = Settings.among(settings | {"methods": methods})
        truth: Any = self
        return run(self.log, policies, given, Runner(1), truth=truth)


def spec_of(ranking: Any) -> str:
    return "ranking:arms=" + "|".join(map(str, ranking))
