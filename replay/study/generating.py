"""`replay.generate`: a Parquet log from a model or an instance, and a study file that reads it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import starmap
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np
import polars as pl

from replay.arrays import Floats
from replay.errors import InputError, Unanswerable, unknown
from replay.log.batch import Batch
from replay.log.encoding import Encoding
from replay.log.limits import BATCH_ROWS, MOST_DISPLAY_LENGTH
from replay.log.prices import departures
from replay.log.problem import Pricing, Problem
from replay.log.sources.table import plain_name
from replay.log.study_folder import (
    ARMS_FILE,
    LOG_FILE,
    STUDY_FILE,
    drafts_for,
    refuse_existing,
    write_log,
    write_study,
)
from replay.log.study_text import comment, setting
from replay.log.values import lists_of
from replay.model.design import plain_encoding
from replay.policies.contract import Frozen
from replay.policies.specs import Policy, as_policy
from replay.runtime.tasks import generator
from replay.simulation.displays import Behaviour, Readers, logged_displays
from replay.simulation.environment import Environment
from replay.simulation.instance import Instance
from replay.simulation.logs import logged_batches, prepared_in
from replay.simulation.truth import GroundTruth
from replay.study.settings import Settings


def generate(
    source: GroundTruth | Instance | Environment,
    out: str | PathLike[str],
    *,
    rows: int = 100_000,
    policy: Any = "uniform",
    positions: int = 1,
    behaviour: Behaviour | None = None,
    seed: int = 0,
) -> Path:
    """Write `rows` rows logged by `policy` into the folder `out`. Returns the study file's path.

    A model's best guess is taken as the truth, and its contexts are generated too.

    Args:
        source: A model from `fit`, or an `Instance`.
        policy: The logging policy. A learner learns as it logs.
        positions: With more than one, the rows make displays of that many distinct arms.
        behaviour: How those are read: "independent", "position-based" (the default) or "cascade".
    """
    if not isinstance(source, GroundTruth | Instance | Environment):
        raise InputError(
            "The first argument must be a model from replay.fit, or a replay.Instance, not a "
            f"{type(source).__name__}."
        )
    if not isinstance(rows, int | np.integer) or rows < 1:
        raise InputError(f"rows must be a whole number of at least 1, not {rows!r}.")
    seed, logger = Settings.checked({"seed": seed}).seed, as_policy(policy)
    folder = Path(out).expanduser()
    refuse_existing(folder)
    environment = source if isinstance(source, Environment) else source.environment
    encoding = (
        source.encoding if isinstance(source, GroundTruth) else plain_encoding(environment.problem)
    )
    writer = _Writer(environment.problem, encoding)
    readers = _readers(environment, encoding, logger, positions, behaviour, seed)

    with drafts_for(folder) as drafts:
        try:
            ready = prepared_in(environment, logger, seed)
            if readers and isinstance(ready, Frozen):
                parts = logged_displays(environment, ready, readers, -(-rows // positions), seed)
                write_log(drafts, starmap(writer.display_frame, parts))
            else:
                batches = logged_batches(environment, ready, rows, seed)
                write_log(drafts, map(writer.frame, _regrouped(batches)))
        except Unanswerable as reason:
            raise InputError(f"Policy '{logger.name}' cannot log here. {reason}") from None
        size = f"{-(-rows // positions):,} displays" if readers else f"{rows:,} rows"
        heading = f"A generated log: {size}, logged by {logger.name} with seed {seed}."
        writer.write_arms_and_study(heading, drafts)
    return folder / STUDY_FILE


def _readers(
    environment: Environment,
    encoding: Encoding,
    logger: Policy,
    positions: int,
    behaviour: Behaviour | None,
    seed: int,
) -> Readers | None:
    arms = len(environment.problem.arms)
    if positions not in range(1, (most := min(arms, MOST_DISPLAY_LENGTH)) + 1):
        raise InputError(f"positions must be a whole number from 1 to {most}, not {positions!r}.")
    if behaviour not in (None, *get_args(Behaviour)):
        raise InputError(unknown("behaviour", str(behaviour), get_args(Behaviour)))
    if positions == 1:
        if behaviour:
            raise InputError("A behaviour is how displays are read. Give their `positions` too.")
        return None
    if encoding.position:
        raise InputError("This model has positions of its own. Fit one without, to make displays.")
    if not isinstance(logger, Frozen):
        raise InputError(
            f"Policy '{logger.name}' learns, so it cannot log displays. Train it first."
        )
    return Readers.of(behaviour or "position-based", positions, arms, generator(seed, "readers"))


class _Writer:
    def __init__(self, problem: Problem, encoding: Encoding) -> None:
        self.problem, self.encoding = problem, encoding
        self.seen = np.zeros(len(problem.outcomes), bool)
        columns = [code.column for code in encoding.context if code.features]
        self.keys: dict[str, Any] = {"path": LOG_FILE}
        self.revenue: dict[int, float | str] = dict(enumerate(problem.revenue.tolist()))
        self.taken = set(map(plain_name, [*columns, *encoding.slot_columns]))
        self._name("action", encoding.action)
        self._name("outcome", "outcome")
        self._name("propensity", "propensity")
        self.keys["context"] = [name for name in columns if name != encoding.position]
        if encoding.position in columns:
            self.keys["position"] = encoding.position
        if problem.candidate_names:
            self.keys["candidate_features"] = list(problem.candidate_names)
        self.derived: dict[int, str] = {}  # outcomes whose revenue no drawn column holds
        if problem.pricing and len(problem.pricing.loading):
            self._name_prices(problem.pricing)
        elif problem.pricing:
            self._name("reward", "reward")

    def _name_prices(self, pricing: Pricing) -> None:
        prices = self.encoding.prices
        fixed = self.problem.revenue - [each.centre for each in prices] @ pricing.loading
        costs = (pricing.loading == -1).all(axis=1)
        if costs.any():
            self.keys["cost"] = prices[costs.argmax()].column
        self.besides_cost = replace(pricing, loading=pricing.loading * ~costs[:, None])
        self.mean_cost = float(costs @ [each.centre for each in prices])
        for k, amount in enumerate(fixed.tolist()):
            paid = np.flatnonzero(self.besides_cost.loading[:, k])
            by_arm = (pricing.by_arm + pricing.learned)[:, k].any()
            if not (by_arm or len(paid)):
                self.revenue[k] = round(amount, 12)
            elif not by_arm and pricing.settled and (pricing.loading[paid, k] == 1).all():
                self.revenue[k] = prices[paid[0]].column
            else:
                self.revenue[k] = self.derived[k] = self._new(f"{self.problem.outcomes[k]}_revenue")

    def _name(self, role: str, wanted: str) -> str:
        """The role's column."""
        if role not in self.keys:
            self.keys[role] = self._new(wanted)
        return self.keys[role]

    def _new(self, wanted: str) -> str:
        """A name that no other column has."""
        while plain_name(wanted) in self.taken:
            wanted += "_"
        self.taken.add(plain_name(wanted))
        return wanted

    def frame(self, batch: Batch) -> pl.DataFrame:
        problem, arms = self.problem, pl.Series(self.problem.arms)
        self.seen[batch.outcome] = True
        columns = {
            self.keys["action"]: arms.gather(batch.arm),
            self.keys["outcome"]: pl.Series(problem.outcomes).gather(batch.outcome),
            self.keys["propensity"]: pl.Series(batch.propensity),
        }
        if batch.candidates.shape[1]:
            name = self._name("candidates", self.encoding.candidates or "candidates")
            columns[name] = lists_of(arms, batch.candidates)
        if "reward" in self.keys:
            columns[self.keys["reward"]] = pl.Series(batch.reward)
        for k, name in self.derived.items():
            pays = (
                departures(self.besides_cost, batch)[:, :, k] + problem.revenue[k] + self.mean_cost
            )
            cells = np.arange(pays.size).reshape(pays.shape)
            places = np.where(batch.offered(len(arms)) >= 0, cells, -1)
            columns[name] = lists_of(pl.Series(pays.ravel()), places)
        if batch.table is not None:
            return pl.DataFrame(columns).hstack(batch.table)
        return pl.DataFrame(
            columns | dict(zip(problem.context_names, batch.context.T, strict=True))
        )

    def display_frame(self, rows: Batch, marginals: Floats) -> pl.DataFrame:
        self.keys["slot_propensity"] = "conditional"
        columns = {"display": rows.row, "position": rows.position + 1}
        named = (columns | {"marginal_propensity": marginals}).items()
        return self.frame(rows).hstack([pl.Series(self._name(k, k), v) for k, v in named])

    def write_arms_and_study(self, heading: str, folder: Path) -> None:
        problem, table = self.problem, self.problem.features.arm_features
        names = [feature.name for feature in self.encoding.arm_feature_columns]
        if names:
            columns = dict(zip(names, table[:, -len(names) :].T, strict=True))
            pl.DataFrame({self.keys["action"]: problem.arms} | columns).write_parquet(
                folder / ARMS_FILE
            )
            self.keys["arm_features"] = ARMS_FILE
        # The reference outcome is the one left out, and a label that the log lacks is refused.
        priced = [k for k, amount in self.revenue.items() if self.seen[k] and (k or amount)]
        revenue = [
            "",
            "[revenue]",
            *(setting(problem.outcomes[k], self.revenue[k]) for k in priced),
        ]
        roles = [setting(key, value) for key, value in self.keys.items()]
        write_study(
            folder, [comment(heading), "", "[log]", *roles, *revenue * ("reward" not in self.keys)]
        )


def _regrouped(batches: Iterable[Batch]) -> Iterator[Batch]:
    """With many arms a batch is a few rows, and a row group each would bloat the file."""
    waiting, rows = [], 0
    for batch in batches:
        waiting.append(batch)
        rows += len(batch)
        if rows >= BATCH_ROWS:
            yield Batch.concatenate(waiting)
            waiting, rows = [], 0
    if waiting:
        yield Batch.concatenate(waiting)
