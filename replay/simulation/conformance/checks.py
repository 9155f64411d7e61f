"""The checks. Each returns what is wrong, or None.

Together they fail a sound learner for fewer than one seed in 10,000.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.stats import binom, hypergeom, ttest_ind

from replay.arrays import Floats
from replay.errors import InputError, listing
from replay.log.batch import offers
from replay.policies.learner import Run
from replay.simulation.conformance.trial import Trial, snapshot, some

LESSONS = 120
DRAWS = 2000
MOST_SLOTS = 6
TAIL = 1e-7  # each way, in each of a few hundred comparisons


def state_unchanged_by_choosing(trial: Trial) -> str | None:
    for run in (trial.run(), trial.taught(trial.logged(LESSONS))):
        before = snapshot(run)
        trial.choices(run, trial.contexts(100))
        trial.replayed(run, trial.contexts(100), 0)
        if changed := _differences(before, snapshot(run)):
            return f"choosing changed {changed}, so rejected rows leave a trace. Do that in update."
    return None


def one_update_per_kept_row(trial: Trial) -> str | None:
    logged, run = trial.logged(LESSONS * min(trial.arms, 20)), trial.run()
    kept = run.play(logged).kept
    direct = trial.taught(some(logged, kept))
    if changed := _differences(snapshot(run), snapshot(direct)):
        return f"after a replay, {changed} is not what the kept rows alone make it."
    return None


def seeding(trial: Trial) -> str | None:
    rounds, whole, halves = trial.online(LESSONS), trial.run(), trial.run()
    whole.rng, halves.rng = np.random.default_rng(trial.seed), np.random.default_rng(trial.seed)
    expected = whole.play(rounds).slot
    parts = (slice(50), slice(50, None))
    again = [halves.play(some(rounds, part)).slot for part in parts]
    if not np.array_equal(expected, np.concatenate(again)):
        return (
            "two runs with one seed chose differently. Draw only from `rng`, and keep no state "
            "in the class or the module."
        )
    return None


def eligibility(trial: Trial) -> str | None:
    """The loop itself refuses an arm that was not on offer."""
    rounds, slots = trial.online(LESSONS), min(trial.arms, 3)
    candidates = trial.rng.random((LESSONS, trial.arms)).argsort(axis=1)[:, :slots]
    outcome = np.take_along_axis(rounds.outcome, candidates, axis=1)
    candidates[np.arange(slots) > trial.rng.integers(slots, size=(LESSONS, 1))] = -1
    trial.run().play(trial.rounds(rounds.context, rounds.known, outcome, candidates))
    return None


def absent_arms(trial: Trial) -> str | None:
    """Arm 0 always pays and the others never do. Two runs get the same rounds, and it is away
    for the first part of one and the last part of the other."""
    arm = np.arange(2 * LESSONS) % trial.arms
    outcome = np.where(arm == 0, trial.problem.revenue.argmax(), 0)[:, None]
    present, context = trial.rounds(trial.contexts(len(arm)), arm, outcome), trial.contexts(200)
    away = some(present, arm > 0)
    lately = trial.counts(trial.taught(present, trial.taught(away)), context)[0]
    earlier = trial.counts(trial.taught(away, trial.taught(present)), context)[0]
    if lately >= 160 and earlier < 80:
        return f"the best arm got {lately} of 200 rows, but only {earlier} after it had been away."
    return None


def ties(trial: Trial) -> str | None:
    features = trial.problem.features
    alike = features._replace(arm_features=features.arm_features[[0] * trial.arms])
    trial = replace(trial, problem=replace(trial.problem, features=alike))
    context = trial.contexts(1)
    first = sum(trial.counts(trial.run(), context) for _ in range(100))
    if any(_unlikely(count, 100, 1 / trial.arms) for count in np.ravel(first)):
        return f"100 first choices among equal arms fell as {first}. Break ties with `rng`."
    return None


def extreme_logits(trial: Trial) -> str | None:
    """Contexts a thousand times the usual size, whose sign settles the outcome."""
    problem = replace(trial.problem, feature_norm=1000 * trial.problem.feature_norm)
    trial = replace(trial, problem=problem)
    try:
        run = trial.run()
    except InputError:
        return None  # refusing such a problem is sound
    rounds = trial.online(LESSONS)
    clicked = (rounds.context.sum(axis=1, keepdims=True) > 0) == np.arange(trial.arms) % 2
    outcome = clicked * problem.revenue.argmax()
    stated = run.play(trial.rounds(1000 * rounds.context, rounds.known, outcome)).probability
    if ((stated <= 0) | (stated > 1 + 1e-9)).any():
        return "it stated a probability outside (0, 1]."
    return None


def arm_order(trial: Trial) -> str | None:
    order, features = np.roll(np.arange(trial.arms), 1), trial.problem.features
    problem = replace(
        trial.problem,
        arms=tuple(trial.problem.arms[arm] for arm in order),
        features=features._replace(arm_features=features.arm_features[order]),
    )
    other, lessons = replace(trial, problem=problem), trial.logged(LESSONS)
    relabelled, context = order.argsort()[lessons.known], trial.contexts(DRAWS)
    first = trial.counts(trial.taught(lessons), context)[order]
    second = other.counts(other.taught(lessons._replace(known=relabelled)), context)
    if any(map(_differ, first, second)):
        return f"the arms' counts went from {first} to {second} when they were listed otherwise."
    return None


def rotation(trial: Trial) -> str | None:
    turn = np.linalg.qr(trial.rng.normal(size=(len(trial.problem.context_names),) * 2))[0]
    scores = np.zeros((2, 30))
    for run in range(30):
        rounds = trial.online(LESSONS)
        revenue = trial.environment.expected_revenue(offers(rounds.context))
        for side, context in enumerate((rounds.context, rounds.context @ turn)):
            slot = trial.run().play(trial.rounds(context, rounds.known, rounds.outcome)).slot
            scores[side, run] = revenue[np.arange(LESSONS), slot].mean()
    if ttest_ind(*scores).pvalue < 1e-5:
        plain, turned = scores.mean(axis=1)
        return f"it earned {plain:.3f} a round, and {turned:.3f} with the context rotated."
    return None


def probabilities(trial: Trial) -> str | None:
    for run, context in _situations(trial):
        _, slots, stated = trial.choices(run, context)
        for slot in np.unique(slots)[:MOST_SLOTS]:
            own = stated[slots == slot]
            for claim in (own.min(), own.max()):
                if _unlikely(len(own), DRAWS, min(claim, 1)):
                    return (
                        f"it gave an arm a probability of {claim:.3f}, and chose it in "
                        f"{len(own):,} of {DRAWS:,} like rounds."
                    )
    return None


def early_answers(trial: Trial) -> str | None:
    """Replay asks only whether the choice is the logged arm, which may be answered by shortcuts."""
    for run, context in _situations(trial):
        _, slots, stated = trial.choices(run, context)
        counts = np.bincount(slots, minlength=trial.arms)
        for slot in np.argsort(-counts)[:MOST_SLOTS]:
            kept, _, claims = trial.replayed(run, context, slot)
            if _differ(counts[slot], len(kept)):
                return (
                    f"of {DRAWS:,} like rounds it chose an arm in {counts[slot]:,}, but said yes "
                    f"in {len(kept):,} when asked about that arm."
                )
            both = np.r_[stated[slots == slot], claims[kept]]
            if not np.allclose(both, both[:1], equal_nan=True):
                return "its probability for an arm changed when it was asked about that arm."
    return None


def _situations(trial: Trial) -> Iterator[tuple[Run, Floats]]:
    """A run at three stages of learning, each with one context many times over."""
    for lessons in (0, 6, LESSONS):
        yield trial.taught(trial.logged(lessons)), trial.contexts(1).repeat(DRAWS, axis=0)


def _differences(before: dict[str, bytes], after: dict[str, bytes]) -> str:
    return listing((name for name in before | after if before.get(name) != after.get(name)), 3)


def _unlikely(count: int, trials: int, chance: float) -> bool:
    return binom.cdf(count, trials, chance) < TAIL or binom.sf(count - 1, trials, chance) < TAIL


def _differ(first: int, second: int) -> bool:
    """Fisher's exact test, for two counts out of DRAWS."""
    return hypergeom.cdf(min(first, second), 2 * DRAWS, first + second, DRAWS) < TAIL


CHECKS: dict[str, Callable[[Trial], str | None]] = {
    check.__name__: check
    for check in (
        state_unchanged_by_choosing,
        one_update_per_kept_row,
        seeding,
        eligibility,
        absent_arms,
        ties,
        extreme_logits,
        arm_order,
        rotation,
        probabilities,
        early_answers,
    )
}
NEED_EQUAL_ARMS = {"absent_arms", "ties", "arm_order", "rotation"}
