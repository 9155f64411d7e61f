"""`replay.TrainedPolicy`: a policy that takes a source's own columns, and has a file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, Self

import numpy as np
import polars as pl

from replay.arrays import Floats, Integers
from replay.categorical import draw
from replay.errors import InputError, Unanswerable, listing
from replay.log import values
from replay.log.batch import BY_SLOT, Batch
from replay.log.encoding import Encoding
from replay.log.log import Log, require_log
from replay.log.passages import share_seen, sketch_of
from replay.log.problem import Problem
from replay.log.usable import usable_part, warn_of_failures
from replay.policies.contract import Frozen
from replay.policies.parts.history import KeepsRows
from replay.policies.ranking.filling import Filling
from replay.policies.ranking.laws import Law
from replay.policies.ranking.ranker import Ranker
from replay.policies.trained.learner import FrozenLearner, favours_contexts, teach
from replay.policies.trained.rankings import chances_by_position, drawn_rankings, in_words
from replay.policies.trained.requests import Requests, requests_in, requests_of
from replay.policies.trained.stored import POLICY_FILE, POLICY_KEYS, StoredLearner, without_rows
from replay.policies.trainer import TrainingSet, explored, penalised, ranks_new_arms, training_rows
from replay.runtime.archive import Schema
from replay.runtime.tasks import generator

_MOST_SEEN = 0.05  # of a log that scores it, so that two exports may share their edges


@dataclass(eq=False, repr=False)
class TrainedPolicy(Frozen):
    """What `replay.train` returns. `rows` may be a file, or a polars, pandas or Arrow table.

    Rows need the log's context columns, and any candidates, prices and candidate features. An
    arm that the log never offered is shown only when exploring, or when no other is eligible,
    unless `boosted` can judge it by its prices or candidate features.
    """

    name: str
    explore: float
    rows: int  # that it was trained on
    problem: Problem
    encoding: Encoding
    chooser: Any
    ranks: bool = False  # whether a row asks for a whole display
    fingerprint: str = ""  # of the log that it was trained on
    sketch: Sequence[int] = ()  # of every log that it has learned from

    def __repr__(self) -> str:
        return f"<TrainedPolicy '{self.name}', trained on {self.rows:,} rows>"

    def __str__(self) -> str:
        if self.ranks:
            return in_words(self.chooser, self.encoding.positions, self.explore)
        exploring = f"In {self.explore * 100:g}% of rows, show any eligible arm at random instead."
        return "\n".join([*self.chooser.describe(), *[exploring] * bool(self.explore)])

    def choose(self, rows: Any, seed: int | None = None) -> pl.DataFrame:
        """For each row, an `arm` and the `propensity` that it was drawn with. Log both.

        One that ranks gives lists, from the top: `arm`, the conditional `propensity`, and the
        `marginal_propensity`. Log all three, as far down as they were shown.

        Args:
            rows: The requests.
            seed: Repeats the draws. When serving, leave it out or give each call its own.
        """
        return pl.concat(frame for _, frame in self.choices(rows, seed))

    def choices(
        self, rows: Any, seed: int | None = None, keep: Sequence[str] = ()
    ) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        """A batch at a time: the rows' columns named in `keep`, and what `choose` gives."""
        rng = np.random.default_rng() if seed is None else generator(seed, "served choices")
        for requests in requests_in(rows, self.asked, keep):
            if self.ranks:
                yield requests.table, drawn_rankings(self.law(requests), requests, rng)
                continue
            chances = self.chances(requests)
            drawn = np.arange(len(chances)), draw(chances, rng)
            arms = [requests.arms[arm] for arm in requests.offered[drawn].tolist()]
            chosen = pl.DataFrame([pl.Series("arm", arms), pl.Series("propensity", chances[drawn])])
            yield requests.table, chosen

    def probabilities(self, rows: Any) -> pl.DataFrame:
        """For each row, a column per arm with the probability that `choose` shows it.

        One that ranks gives a list of them, by position.
        """
        if self.ranks:
            asked = requests_in(rows, self.asked)
            parts = [chances_by_position(self.law(each), each) for each in asked]
            never = [0.0] * len(self.encoding.positions)
            return pl.concat(parts, how="diagonal").select(pl.all().fill_null(never))
        parts = []
        for requests in requests_in(rows, self.encoding):
            by_arm = np.zeros((len(requests.offered), len(requests.arms) + 1))  # padding goes last
            np.put_along_axis(by_arm, requests.offered, self.chances(requests), axis=1)
            parts.append(pl.DataFrame(dict(zip(requests.arms, by_arm.T, strict=False))))
        return pl.concat(parts, how="diagonal").fill_null(0.0)

    @property
    def asked(self) -> Encoding:
        """That of a request, which has no position if it is for a whole display."""
        without = {"context": self.encoding.context[:-1]}
        return self.encoding.model_copy(update=without) if self.ranks else self.encoding

    def law(self, requests: Requests, length: int = 0) -> Law:
        offered, length = requests.offered, length or len(self.encoding.positions)
        filling = Filling(self.name, self.chooser, self.explore, self.encoding, length)
        return filling.among(
            requests.batch, offered, offered >= 0, offered < len(self.problem.arms)
        )

    def chances(self, requests: Requests) -> Floats:
        """Rows by slots."""
        offered, eligible = requests.offered, requests.offered >= 0
        known = eligible & (offered < len(self.problem.arms))
        if (known == eligible).all():
            return explored(self.chooser.best_slots(requests.batch), eligible, self.explore)
        if ranks_new_arms(self.chooser, self.problem):
            pooled = replace(requests.batch, candidates=offered.clip(max=len(self.problem.arms)))
            return explored(self.chooser.with_new_arm.best_slots(pooled), eligible, self.explore)
        asked, order = requests.batch.narrowed(offered, known)
        best = self.chooser.best_slots(asked)
        chances = explored(order[np.arange(len(order)), best], eligible, self.explore)
        alike = eligible / eligible.sum(axis=1, keepdims=True)
        return np.where(known.any(axis=1, keepdims=True), chances, alike)

    def update(self, new_log: Log) -> Self:
        """Go on learning from a later log, in place. Only a learner can."""
        log, chooser = usable_part(require_log(new_log)), self.chooser
        if not isinstance(chooser, FrozenLearner):
            raise InputError(
                f"Policy '{self.name}' is fitted to a whole log at once. Train it again, on the "
                "old rows and the new."
            )
        if old := self._seen_in(log):
            raise InputError(f"'{self.name}' was trained on {old}. Give it the later rows alone.")
        warn_of_failures(log.checks)
        arm = _places("arm", log.problem.arms, self.problem.arms)
        labels = (
            [values.label(name) for name in each.outcomes] for each in (log.problem, self.problem)
        )
        outcome = _places("outcome", *labels).astype(np.int16)
        run, rng, matched = chooser.run, generator(self.rows, "update"), _Matched(self, log)
        confounded = favours_contexts((training := TrainingSet.of(log, 0)).rows) and (
            bool(chooser.ranking) or training.confounded
        )
        rows = log.sample_in_order(training_rows(log), rng, matched.columns)
        seen = matched.requests(log.problem, rows).batch
        rows = replace(rows, **{n: getattr(seen, n) for n in ("context", "candidates", *BY_SLOT)})
        try:
            run.state = without_rows(run.state) if run.learner.built_in else run.state
        except KeepsRows:
            raise InputError(
                f"Policy '{self.name}' is sized for one log. Train it again."
            ) from None
        lessons = replace(rows, arm=arm[rows.arm], outcome=outcome[rows.outcome])
        _, lessons = penalised(self.problem, lessons, self.problem.revenue - run.problem.revenue)
        self.chooser = teach(run, lessons, confounded, rng, chooser.ranking)
        self.rows += len(rows)
        self.sketch = sketch_of(log, self.sketch)
        return self

    def to_bytes(self) -> bytes:
        learns = isinstance(self.chooser, FrozenLearner)
        stored = replace(self, chooser=StoredLearner.of(self.chooser)) if learns else self
        return POLICY_FILE.packed(stored, _SCHEMA, {})

    def save(self, path: str | PathLike[str]) -> None:
        """Write a zip of JSON and NumPy arrays, with no log rows. It replaces only a policy."""
        POLICY_FILE.write(path, self.to_bytes())

    @staticmethod
    def load(path: str | PathLike[str]) -> "TrainedPolicy":
        """Open what `save` wrote. It needs no log."""
        policy: TrainedPolicy = POLICY_FILE.read(path, _SCHEMA)
        policy.files = (str(path),)
        return policy

    def prepared(self, log: Log, seed: int) -> Frozen:
        if seen := self._seen_in(log):
            raise Unanswerable(
                f"'{self.name}' was trained on {seen}, where it would score too high. Score it on "
                "later rows alone, or name its spec to have it scored block by block."
            )
        return (_MatchedRanker if self.ranks or log.ranks else _Matched)(self, log)

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        raise Unanswerable("It has to be matched to a log first.")

    def _seen_in(self, log: Log) -> str:
        """In words, how much of the log it has learned from, if that is enough to matter."""
        share = 1 if self.fingerprint == log.summary.fingerprint else share_seen(log, self.sketch)
        if share <= _MOST_SEEN:
            return ""
        return "this very log" if share == 1 else f"about {share:.0%} of these rows"


def _loaded(chooser: Any, **keys: Any) -> TrainedPolicy:
    learns = isinstance(chooser, StoredLearner)
    return TrainedPolicy(chooser=chooser.restored() if learns else chooser, **keys)


_SCHEMA = Schema(_loaded, POLICY_KEYS, optional=("sketch",))


def _places(kind: str, names: Sequence[str], known: Sequence[str]) -> Integers:
    place = {name: i for i, name in enumerate(known)}
    if new := [name for name in names if name not in place]:
        raise InputError(
            f"The policy does not know the {kind} {listing(new, 5)}. Train it again, on the old "
            "rows and the new."
        )
    return np.array([place[name] for name in names], np.int32)


class _Matched(Frozen):
    """A trained policy on another log, which has its own encoding and order of arms."""

    def __init__(self, policy: TrainedPolicy, log: Log) -> None:
        self.policy, self.name = policy, policy.name
        self.columns = policy.encoding.used_columns if log.encoding else ()
        self.arms = list(dict.fromkeys([*policy.problem.arms, *log.problem.arms]))
        self.place = np.append(_places("arm", log.problem.arms, self.arms), np.int32(-1))

    def requests(self, problem: Problem, batch: Batch) -> Requests:
        table = batch.table
        if not self.columns or table is None:
            table = pl.DataFrame(dict(zip(problem.context_names, batch.context.T, strict=True)))
        offered = self.place[batch.offered(len(problem.arms))]
        return requests_of(self.policy.encoding, table, batch.row, self.arms, offered)

    def _keeps_to_its_arms(self, problem: Problem, batch: Batch) -> bool:
        """Without candidates it offers its own arms, whatever else the log has tried."""
        if batch.candidates.shape[1] or self.policy.encoding.candidates:
            return False
        if absent := set(self.arms) - set(problem.arms):
            raise Unanswerable(f"It picks {listing(sorted(absent), 5)}, which the log never shows.")
        return True

    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        if self._keeps_to_its_arms(problem, batch):
            own = np.arange(len(self.policy.problem.arms), dtype=np.int32)
            requests = self.requests(problem, batch)
            in_own_order = requests.batch.in_slots(np.argsort(self.place[:-1])[None, own])
            alone = requests._replace(
                offered=np.broadcast_to(own, (len(batch), len(own))),
                batch=replace(in_own_order, candidates=batch.candidates),
            )
            chances = np.zeros((len(batch), len(self.arms)))
            chances[:, own] = self.policy.chances(alone)
            return chances[:, self.place[:-1]]
        return self.policy.chances(self.requests(problem, batch))


class _MatchedRanker(Ranker, _Matched):
    def __init__(self, policy: TrainedPolicy, log: Log) -> None:
        super().__init__(policy, log)
        self.length = len(log.positions) or 1
        self.columns = tuple(name for name in self.columns if name != policy.encoding.position)

    def law(self, problem: Problem, batch: Batch) -> Law:
        requests = self.requests(problem, batch)
        if self._keeps_to_its_arms(problem, batch):
            own = requests.offered < len(self.policy.problem.arms)
            requests = requests._replace(offered=np.where(own, requests.offered, -1))
        return self.policy.law(requests, self.length)
