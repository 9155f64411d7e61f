"""Which policy the evidence supports, and what to expect of one that was picked for its score."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from replay.inference.breakdown import EARLY, LATE, PERIOD
from replay.inference.comparison import ALPHA, Comparison, standard_error, z_of
from replay.inference.estimate import Estimate, Interval
from replay.inference.guardrails import Breach, first_breach
from replay.policies.guardrails import Guardrail

# It is named before the log is seen, so it can have an error rate to itself, and it wins ties.
FAVOURITE = "boosted"
BEST_ARM = "best-arm"
_CHANGE_ALPHA = 0.005  # at which a margin is taken to have changed over time
_DRAWS = 20_000


@dataclass(frozen=True)
class Terms:
    """What the entrants are, and what they must meet."""

    anytime: bool = False
    contextual: Collection[str] = ()
    trained: Collection[str] = ()  # on this log, as against frozen or starting from nothing
    guardrails: Sequence[Guardrail] = ()
    best_arm: Estimate | None = None  # also where it is no entrant
    repeating: Collection[str] = ()  # they would put one arm in several positions of a display


@dataclass(frozen=True)
class Reversal:
    policy: Estimate
    rival: Estimate
    early: Interval
    late: Interval


@dataclass(eq=False)
class Selection:
    scored: Sequence[Estimate]  # the highest first
    baseline: Estimate
    terms: Terms
    comparison: Comparison
    breaches: dict[Estimate, Breach] = field(default_factory=dict)
    reversals: list[Reversal] = field(default_factory=list)

    def alpha(self, policy: Estimate) -> float:
        """One side of each is spent: half of 5% on the favourite, and half on all the others."""
        others = sum(each.policy != FAVOURITE for each in self.scored)
        return ALPHA if policy.policy == FAVOURITE else ALPHA / others

    def lift(self, policy: Estimate) -> Interval:
        return self.comparison.difference(policy, self.baseline, self.alpha(policy))

    @cached_property
    def safe(self) -> list[Estimate]:
        """Shown to beat the baseline, within the guardrails, by a margin that has lasted."""
        safe = []
        for each in (each for each in self.scored if self.lift(each).low > 0):
            guardrails, alpha = self.terms.guardrails, self.alpha(each)
            if breach := first_breach(self.comparison, each, self.baseline, guardrails, alpha):
                self.breaches[each] = breach
            elif reversal := self._reversal(each):
                self.reversals.append(reversal)
            else:
                safe.append(each)
        return safe

    @cached_property
    def recommended(self) -> Estimate | None:
        if not self.safe:
            return None
        pick = max(self.safe, key=lambda each: self.comparison.difference(each, self.baseline).low)
        if self.scored[0] in self.safe and not self.level_with(self.scored[0]):
            return self.scored[0]
        if pick.policy not in self.terms.trained:
            return pick
        # Among trained policies that tie, noise would pick another for each seed.
        level = [each for each in self.safe if not self.comparison.beats(pick, each)]
        plain = [each for each in level if each.policy not in self.terms.contextual]
        if plain and not self.personalising_pays:
            best = max(plain, key=lambda each: self.comparison.difference(each, self.baseline).low)
            usual = (each for each in plain if each.policy == BEST_ARM)
            return next(usual, best) if best.policy in self.terms.trained else best
        return next((each for each in level if each.policy == FAVOURITE), pick)

    def level_with(self, policy: Estimate) -> list[Estimate]:
        """The rivals that it is not shown to beat.

        These tests need no correction for their number: to be wrongly named the best, the top
        scorer has to pass the one against the true best (Hung and Fithian 2019).
        """
        rivals = (each for each in self.scored if each is not policy)
        return [each for each in rivals if not self.comparison.beats(policy, each)]

    @cached_property
    def personalised(self) -> list[Estimate]:
        contextual = (each for each in self.scored if each.policy in self.terms.contextual)
        return [each for each in contextual if each.horizon is None]

    @cached_property
    def personalising_pays(self) -> Estimate | None:
        """A policy that uses the context, and is shown to beat the best single arm."""
        if (best_arm := self.terms.best_arm) is None:
            return None
        plain = [each for each in self.scored if each.policy not in self.terms.contextual]
        for each in sorted(self.personalised, key=lambda each: each.policy != FAVOURITE):
            if self.comparison.beats(each, best_arm, self.alpha(each)) and all(
                self.comparison.beats(each, other) for other in plain
            ):
                return each
        return None

    def _reversal(self, policy: Estimate) -> Reversal | None:
        """Its lead over the baseline has faded, or that over a rival has turned into a loss."""
        periods = (PERIOD, EARLY), (PERIOD, LATE)
        behind = self.scored[self.scored.index(policy) + 1 :]
        for rival in (self.baseline, *behind):
            if not all(key in each.levels for key in periods for each in (policy, rival)):
                continue
            early, late = (
                self.comparison.difference(policy.levels[key], rival.levels[key]) for key in periods
            )
            is_baseline = rival is self.baseline
            alpha = _CHANGE_ALPHA / (1 if is_baseline else len(behind))
            # A margin that moves in step with what everyone earns has not changed.
            before, after = (
                self.baseline.levels.get(key, rival.levels[key]).value or 0 for key in periods
            )
            changed = all(
                scale * early.value - late.value
                > z_of(alpha)
                / z_of(ALPHA)
                * np.hypot(scale * (early.value - early.low), late.high - late.value)
                for scale in (1, after / before if min(before, after) > 0 else 1)
            )
            if changed and (late.low if is_baseline else late.high) <= 0:
                return Reversal(policy, rival, early, late)
        return None

    def expected_lift(self, policy: Estimate) -> Interval:
        """Its lift, less what being picked adds on average, by a parametric bootstrap.

        The draws centre on shrunk lifts: the scores themselves are too far apart, by their noise.
        """
        lift, lifts = self.lift(policy), [self.lift(each) for each in self.scored]
        if lift.low <= 0:
            return lift
        value = np.array([each.value for each in lifts])
        margin = np.array([each.value - each.low for each in lifts])
        error = (
            np.array(
                [
                    standard_error(self.comparison.difference(each, self.baseline))
                    for each in self.scored
                ]
            )
            + 1e-300
        )
        spread = max(float(np.var(value) - np.mean(error**2)), 0)
        centre = value.mean() + (value - value.mean()) * spread / (spread + error**2 + 1e-300)
        centre *= value**2 / (value**2 + error**2 + 1e-300)
        draws = centre + error * self._correlated_normals()
        passing = draws > margin
        picked = np.where(passing, draws - z_of(ALPHA) * error, -np.inf).argmax(axis=1)
        if policy.policy in (FAVOURITE, BEST_ARM):  # picked for passing, more than for leading
            picked[:] = self.scored.index(policy)
        each = np.arange(_DRAWS), picked
        excess = ((draws - centre) / error)[each][passing[each]]
        own = error[self.scored.index(policy)]
        bias = float(excess.mean() * own) if len(excess) else lift.value - lift.low
        return lift._replace(value=float(np.clip(lift.value - bias, lift.low, lift.value)))

    def _correlated_normals(self) -> np.ndarray:
        """As the errors of the lifts are."""
        entrants = [*self.scored, self.baseline]
        shared = np.array([each.influence for each in entrants])
        covariance = shared @ shared.T
        np.fill_diagonal(covariance, [each.variance + 1e-300 for each in entrants])
        lifts = np.hstack([np.eye(len(self.scored)), -np.ones((len(self.scored), 1))])
        scales, axes = np.linalg.eigh(lifts @ covariance @ lifts.T)
        root = axes * np.sqrt(scales.clip(0))
        root /= np.linalg.norm(root, axis=1, keepdims=True) + 1e-300
        return np.random.default_rng(0).standard_normal((_DRAWS, len(root))) @ root.T
