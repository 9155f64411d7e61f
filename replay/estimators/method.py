"""What a method is, and what it is given to work with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import polars as pl
from pydantic import AfterValidator, Field

from replay.arrays import Floats
from replay.checks import Check
from replay.errors import Unanswerable
from replay.inference.assumptions import Assumption
from replay.inference.breakdown import Breakdown
from replay.inference.estimate import Basis, Estimate
from replay.inference.intervals import MeanBounds
from replay.inference.sums import WeightedSums
from replay.log.log import Log
from replay.model.cross_fitting import checked_reward_model, cross_fitted
from replay.model.reward import RewardModel
from replay.policies.contract import Frozen
from replay.policies.guardrails import Guardrail
from replay.policies.learner import Schedule
from replay.policies.trainer import EXPLORE, MOST_ROWS, Aims, TrainingSet
from replay.runtime.tasks import Runner
from replay.validation import Checked

LONGEST_HORIZON = 100_000_000
PROPENSITIES, REWARD_MODEL = "propensities", "reward model"
BLOCKS = "blocks"  # with a reward model fitted to the earlier ones


class MethodSettings(Checked):
    horizon: Annotated[int, Field(ge=1, le=LONGEST_HORIZON)] | None = None
    shuffles: Annotated[int, Field(ge=2, le=1000)] | None = None
    runs: Annotated[int, Field(ge=2, le=10_000)] | None = None  # of the simulator
    order: Literal["auto", "shuffled", "time"] = "auto"
    batch_size: Annotated[int, Field(ge=1, le=LONGEST_HORIZON)] = 1
    delay: Annotated[int, Field(ge=0, le=LONGEST_HORIZON)] = 0
    anytime: bool = False
    explore: Annotated[float, Field(ge=0, le=1)] = EXPLORE
    reward_model: Annotated[Any, AfterValidator(checked_reward_model)] = None
    seed: Annotated[int, Field(ge=0)] = 0

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.batch_size, self.delay)


@dataclass(eq=False)
class Scoring:
    """One run's log and settings, and what its methods have found so far."""

    log: Log
    settings: MethodSettings
    runner: Runner = field(default_factory=Runner)
    in_time_order: bool = False
    breakdowns: Sequence[Breakdown] = ()
    guardrails: Sequence[Guardrail] = ()
    baseline: Frozen | None = None  # None for the logging policy
    truth: RewardModel | None = None  # of a generated log
    users_code: bool = False  # whether a frozen policy is the user's own
    estimates: list[Estimate] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    model_figures: dict[str, Any] = field(default_factory=dict)
    rejected: dict[Assumption, str] = field(default_factory=dict)  # by the log, with the reason

    def require(self, method: "Method") -> None:
        if PROPENSITIES in method.needs and self.log.propensity_kind == "none":
            raise Unanswerable(
                "The log has no propensities, so only a model ('dm' or 'simulation') can give a "
                "score."
            )
        if REWARD_MODEL in method.needs and isinstance(self.reward_model, Unanswerable):
            raise self.reward_model

    @property
    def runner_for_frozen(self) -> Runner:
        """Users' functions and models meet the rows in order, and need not be safe on threads."""
        own = self.users_code or not isinstance(self.settings.reward_model, str | None)
        return replace(self.runner, workers=1, scheduler=None) if own else self.runner

    @property
    def runner_for_training(self) -> Runner:
        """A long log's training sets are large, so by default only two are held at once."""
        many = self.runner.workers is None and len(self.log) > MOST_ROWS
        return replace(self.runner, workers=min(self.runner.threads, 2)) if many else self.runner

    @cached_property
    def aims(self) -> Aims:
        guarded = self.baseline if self.guardrails else None
        baseline = guarded and guarded.prepared(self.log, self.settings.seed)
        return Aims(self.settings.explore, self.guardrails, baseline, len(self.log), self.log.ranks)

    @cached_property
    def training(self) -> TrainingSet:
        """The whole log's."""
        return TrainingSet.of(self.log, self.settings.seed, self.aims)

    def model_for(self, methods: Sequence["Method"]) -> RewardModel | None:
        return self.reward_model if any(REWARD_MODEL in each.needs for each in methods) else None

    @cached_property
    def reward_model(self) -> RewardModel | Any:
        """Or the Unanswerable that fitting it raised, so that it is not tried twice."""
        # Estimated propensities may be wrong, so the model must be able to be right.
        given, usual = (
            self.settings.reward_model,
            "boosted" if self.log.propensity_kind == "estimate" else "mnl",
        )
        try:
            return cross_fitted(self.log, usual if given is None else given)
        except Unanswerable as reason:
            return reason


class Reading(NamedTuple):
    """A biased value's own spread says nothing of its bias, so it takes an unbiased interval."""

    unbiased: MeanBounds
    biased: float | None = None
    note: str = ""


@dataclass(frozen=True)
class Method:
    name: str
    description: str  # for the report
    rank: float  # a policy is ranked by the lowest that gives it a sound score
    basis: Basis = "log"  # of a value that is biased
    needs: tuple[str, ...] = (PROPENSITIES,)
    # Scores a frozen policy from the pass over the log that all such methods share.
    read: Callable[[WeightedSums], Reading] | None = None
    taming: Callable[[Floats, float], Floats] | None = None  # of weights, for that pass to sum
    # Scores the policies that `read` does not, by running them.
    run: Callable[[Scoring, Sequence[Any]], list[Estimate]] | None = None
    weigh: Callable[[Any], Any] | None = None  # rows, for `read`, if it is for whole displays
    assumes: Assumption = Assumption.INDEPENDENT  # in a log that has displays

    def refusal(self, policy: str, reason: object) -> Estimate:
        basis: Basis = "model" if self.basis == "model" else "log"
        return Estimate(policy=policy, method=self.name, basis=basis, note=str(reason))
