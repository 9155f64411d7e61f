"""Format 1 of a saved policy. The keys here, and the fields of learners' states, never change."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from replay.arrays import Arrays
from replay.errors import InputError
from replay.log.encoding import Encoding
from replay.log.problem import Problem
from replay.model.boosting import BOOSTED
from replay.model.rule_tree import RULES
from replay.model.stored import PROBLEM
from replay.policies.learner import Learner, Run
from replay.policies.parts.history import KeepsRows
from replay.policies.specs import from_spec
from replay.policies.trained.best_arm import ArmRanking
from replay.policies.trained.boosted import HighestRevenue
from replay.policies.trained.learner import FrozenLearner
from replay.policies.trained.rules import FollowedRules
from replay.runtime.archive import ARRAY, ARRAYS, PLAIN, Archive, OneOf, Schema

POLICY_FILE = Archive("policy", 1, "replay train")
_LEDGER = "(ledger)."  # which no field of a state can begin with


def without_rows(state: Any) -> Any:
    """A compiled learner's state, with the rows that it remembers summed up."""
    if hasattr(state, "without_rows"):
        return state.without_rows()
    return state._make(map(without_rows, state)) if hasattr(state, "_fields") else state


@dataclass(frozen=True)
class StoredLearner:
    spec: str
    problem: Problem
    rounds: int
    state: Arrays
    ranking: ArmRanking | None
    votes: int

    @staticmethod
    def of(frozen: FrozenLearner) -> "StoredLearner":
        run, name = frozen.run, frozen.run.learner.name
        if not run.learner.built_in:
            raise InputError(
                f"Policy '{name}' cannot be saved: it is your own code, and a policy's file holds "
                "none. It still answers `choose` in this process."
            )
        try:
            state = dict(_leaves(without_rows(run.state.state), ""))
        except KeepsRows:
            raise InputError(
                f"Policy '{name}' cannot be saved: it chooses from the log's own rows, and a "
                "policy's file holds none. Train another, such as 'ada-ofu-ecolog'."
            ) from None
        if run.state.ledger:
            state |= _leaves(run.state.ledger, _LEDGER)
        return StoredLearner(name, run.problem, run.kept, state, frozen.ranking, frozen.votes)

    def restored(self) -> FrozenLearner:
        learner = from_spec(self.spec)
        assert isinstance(learner, Learner)
        run = Run(learner, self.problem, 2, np.random.default_rng(0))
        run.state = run.state._replace(state=_filled(run.state.state, "", self.state))
        if run.state.ledger:
            run.state = run.state._replace(ledger=_filled(run.state.ledger, _LEDGER, self.state))
        run.backlog.counts[:], run.horizon = self.rounds, self.rounds + 1
        return FrozenLearner(run, self.ranking, self.votes)


def _leaves(state: Any, path: str) -> Iterator[tuple[str, Any]]:
    for name, part in state._asdict().items():
        if hasattr(part, "_fields") and not name.startswith("scratch"):
            yield from _leaves(part, f"{path}{name}.")
        elif part is not None and not name.startswith("scratch"):
            yield path + name, np.asarray(part)


def _filled(blank: Any, path: str, stored: Arrays) -> Any:
    def filled(name: str, part: Any) -> Any:
        if part is None or name.startswith("scratch"):
            return part
        if hasattr(part, "_fields"):
            return _filled(part, f"{path}{name}.", stored)
        array = stored[path + name]
        return array if isinstance(part, np.ndarray) else type(part)(array.tolist())

    return blank._make(filled(name, part) for name, part in blank._asdict().items())


_RANKING = Schema(ArmRanking, {"arms": PLAIN, "scores": ARRAY})
_LEARNER = {"spec": PLAIN, "problem": PROBLEM, "rounds": PLAIN, "state": ARRAYS, "votes": PLAIN}
POLICY_KEYS = dict.fromkeys(("name", "explore", "rows", "ranks", "fingerprint"), PLAIN) | {
    "sketch": PLAIN,
    "problem": PROBLEM,
    "encoding": Encoding,
    "chooser": OneOf(
        boosted=Schema(HighestRevenue, {"model": BOOSTED, "penalty": ARRAY}),
        rules=Schema(FollowedRules, {"tree": RULES}),
        ranking=_RANKING,
        learner=Schema(StoredLearner, _LEARNER | {"ranking": _RANKING}),
    ),
}
