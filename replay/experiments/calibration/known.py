"""Generated logs for which every arm's chances in every row are known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from replay.arrays import Floats, Integers
from replay.categorical import draw
from replay.log.batch import Batch
from replay.log.log import Log
from replay.log.reading import read_log
from replay.policies.trained.policy import TrainedPolicy
from replay.results.result import Result
from replay.runtime.tasks import Runner
from replay.study.evaluation import run
from replay.study.settings import Settings


@dataclass(frozen=True, eq=False)
class Known:
    """Arms are named by their numbers. A click earns 1."""

    table: pl.DataFrame
    log: Log
    clicks: Floats  # rows by arms
    logger: Floats

    @staticmethod
    def drawn(
        rng: np.random.Generator,
        rows: int,
        clicks: Any,
        logger: Any = None,
        columns: dict[str, Any] | None = None,
        hides: Any = None,
        **roles: Any,
    ) -> "Known":
        """Chances are by arm, or by row and arm. The logger is uniform unless given."""
        shape = rows, np.shape(clicks)[-1]
        clicks = np.broadcast_to(clicks, shape)
        logger = np.broadcast_to(1 / shape[1] if logger is None else logger, shape)
        shown, luck = (np.arange(rows), draw(logger, rng)), rng.random(rows)
        hidden = 1 - luck < np.broadcast_to(0 if hides is None else hides, shape)[shown]
        outcome = pl.Series(["none", "click", "hide"]).gather((luck < clicks[shown]) + 2 * hidden)
        table = pl.DataFrame(
            {"arm": shown[1], "outcome": outcome, "p": logger[shown]} | (columns or {})
        )
        revenue = {"click": 1} | ({} if hides is None else {"hide": 0})
        log = read_log(
            table, action="arm", outcome="outcome", propensity="p", revenue=revenue, **roles
        )
        return Known(table, log, clicks, logger)

    def expected_revenue(self, batch: Batch) -> Floats:
        return self.clicks[batch.row[:, None], batch.offered(self.clicks.shape[1])]

    def evaluated(self, policies: Any, methods: Any = None, **settings: Any) -> Result:
        """As `evaluate` does it, with the truth beside each progressive score."""
        given = Settings.among(settings | {"methods": methods})
        return run(self.log, policies, given, Runner(1), truth=self)

    @property
    def logged_value(self) -> float:
        return float(np.mean(np.sum(self.clicks * self.logger, axis=1)))

    def value(self, policy: TrainedPolicy, rows: slice = slice(20_000)) -> float:
        chances = policy.probabilities(self.table[rows]).to_numpy()
        return float(np.mean(np.sum(self.clicks[rows] * chances, axis=1)))


def greedy(best: Integers, arms: int, explore: float = 0.1) -> Floats:
    return explore / arms + (1 - explore) * (best[:, None] == np.arange(arms))


def each_arm(arms: int) -> list[str]:
    return [f"fixed:arm={arm}" for arm in range(arms)]
