"""What a policy is. A learner is `start`, `choose` and `update`; a frozen policy is a distribution.

State and randomness are explicit, and only `update` changes state, so asking a learner about a
row that replay then rejects leaves no trace.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.log.batch import Batch, pieces
from replay.log.features import FeatureMap
from replay.log.log import Log
from replay.log.problem import Problem
from replay.policies.ledger import Predicts

NO_SLOT = -1


class Offer(NamedTuple):
    """One decision. `block_and_x(features, z, arms[slot], scratch)` describes each arm."""

    features: FeatureMap
    z: Floats
    arms: Integers  # the eligible arm in each slot
    # When not NO_SLOT, the caller asks only whether the choice is this slot, and `choose` may
    # return NO_SLOT as soon as it knows that it is not.
    asked: int
    scratch: Floats
    rival: Integers  # one slot that won lately: the quickest to try against `asked`
    revenue: Any = None  # slots by outcomes, or by failure and success: see `Priced`


class Feedback(NamedTuple):
    """One round to learn from. The arm and the outcome are indices into the problem's."""

    arm: int
    block: int
    x: Floats
    outcome: int
    reward: float


class Priced(NamedTuple):
    """An algorithm's `choose` for a log with prices, which finds them in `Offer.revenue`."""

    choose: Callable[[Any, Offer, np.random.Generator], tuple[int, float]]
    predicts: Predicts = "outcomes"


@dataclass(frozen=True)
class Algorithm:
    """A compiled learner.

    - `start(problem, horizon, *, settings)` returns a NamedTuple of numbers, arrays and such
      tuples. Its annotated keywords are the keys of the policy's spec.
    - `choose(state, offer, rng)` returns a slot and its probability, or NaN for a probability
      with no closed form. It writes only to fields whose names begin with `scratch`, and what
      they hold may speed up a later choice but never change it.
    - `update(state, feedback)` changes the state's arrays in place.
    """

    start: Callable[..., Any]
    choose: Callable[[Any, Offer, np.random.Generator], tuple[int, float]]
    update: Callable[[Any, Feedback], None]
    # "arm": the learner ignores context, and is given one block per arm with x = [1].
    sees: Literal["arm", "features"] = "features"
    needs_outcomes: bool = False  # a reward column alone is not enough
    name: str = "compiled"  # in results, when it is passed as an object and not by its spec
    priced: Priced | None = None  # without it, prices reach the learner only through its rewards
    multinomial: bool = False  # a block has weights for each outcome but the first, not one set


class Frozen(ABC):
    """A policy that does not learn. The constructor's keywords are the keys of its spec."""

    name: str  # the spec as given
    sees_context = True
    columns: tuple[str, ...] = ()  # source columns that it reads from `Batch.table`
    stored_by_row = False  # its choices are in the log, so it cannot be asked about other rows
    files: tuple[str, ...] = ()  # that it reads; a study resolves them against its own folder

    def prepared(self, log: Log, seed: int) -> "Frozen":
        """This policy, ready for the log. Raises InputError or Unanswerable."""
        return self

    @abstractmethod
    def distribution(self, problem: Problem, batch: Batch) -> Floats:
        """The probability of each slot of each row. Raises Unanswerable if that is unknown."""

    def logged_probability(self, problem: Problem, batch: Batch) -> Floats:
        """The probability of each row's logged arm."""
        parts = pieces(problem, batch)
        return np.concatenate(
            [self.distribution(problem, part)[np.arange(len(part)), part.slot] for part in parts]
        )
