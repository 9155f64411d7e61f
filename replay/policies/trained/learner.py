"""A learner that has been taught a log's rows, and then only answers."""

from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any

import numpy as np

from replay.arrays import Floats, Integers
from replay.errors import InputError, Unanswerable
from replay.log.batch import BY_SLOT, Batch, offers
from replay.policies.contract import NO_SLOT
from replay.policies.learner import Learner, Run, logged_rounds
from replay.policies.loop import Rounds
from replay.policies.trained.best_arm import ArmRanking
from replay.policies.trainer import TrainingSet, penalised
from replay.runtime.tasks import generator

_PROBED_ROWS = 1000
_VOTES, _VOTES_WITHOUT_CONTEXT = 9, 101
_RANKED_ARMS, _SHORTLIST = 100, 300


@dataclass(eq=False)
class FrozenLearner:
    """A learner that chooses at random is asked several times, and its commonest answer stands.

    Its random numbers start afresh in each row, so the choice depends on that row alone, and its
    probability is known exactly.
    """

    run: Run
    ranking: ArmRanking | None = None  # of a learner that ignores the context
    votes: int = 1
    columns: tuple[str, ...] = ()
    _asking: Any = field(default_factory=Lock)  # its scratch space serves one caller at a time

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenLearner, (self.run, self.ranking, self.votes)

    @staticmethod
    def of(run: Run, rows: Batch, lessons: Batch, earlier: ArmRanking | None) -> "FrozenLearner":
        probe = rows.take(np.arange(0, len(rows), len(rows) // _PROBED_ROWS + 1))
        answers = _asked(run, probe)
        names = ("context",) * run.learner.sees_context + BY_SLOT
        moved = {n: np.roll(seen, 1, axis=0) for n in names if (seen := getattr(probe, n)).size}
        if moved and (answers != _asked(run, replace(probe, **moved))).any():
            steady = (answers == _asked(run, probe, 1)).all()
            return FrozenLearner(run, None, 1 if steady else _VOTES)
        return FrozenLearner(run, _ranking(run, probe, lessons, earlier))

    def best_slots(self, batch: Batch) -> Integers:
        if self.ranking:
            return self.ranking.best_slots(batch)
        with self._asking:
            if self.votes == 1:
                return _asked(self.run, batch)
            seen = [getattr(batch, name).reshape(len(batch), -1) for name in ("context", *BY_SLOT)]
            inputs = np.hstack([np.hstack(seen).view(np.int32), batch.candidates])
            _, first, alike = np.unique(inputs, True, True, axis=0)
            return _voted(self.run, batch.take(first), self.votes)[alike.ravel()]

    def describe(self) -> list[str]:
        contextual = [f"Show the arm that '{self.run.learner.name}' would choose next."]
        return self.ranking.describe() if self.ranking else contextual


def taught(learner: Learner, training: TrainingSet, rows: Batch) -> FrozenLearner:
    """From nothing, on these rows of the training set."""
    rng = generator(training.seed, "lessons")
    problem, rows = penalised(training.problem, rows, training.penalty)

    def fresh(confounded: bool) -> FrozenLearner:
        try:
            run = Run(learner, problem, max(len(rows), len(problem.arms)) + 1, rng)
        except InputError as error:
            raise Unanswerable(str(error)) from None
        return teach(run, rows, confounded, rng)

    if not favours_contexts(rows):
        return fresh(False)
    if not learner.sees_context or training.confounded:
        return fresh(True)
    frozen = fresh(False)
    # One that turns out to ignore the context has taken the logger's targeting for the arms' merit.
    return fresh(True) if frozen.ranking else frozen


def teach(
    run: Run,
    rows: Batch,
    confounded: bool,
    rng: np.random.Generator,
    earlier: ArmRanking | None = None,
) -> FrozenLearner:
    """A learner takes no weights, so each row is taught as often as its weight says."""
    weight = rows.weight / (rows.propensity if confounded else 1)
    # Each arm keeps its count of rows, so the learner is as sure of it as the log's size allows.
    count = np.bincount(rows.arm)[rows.arm] * weight / np.bincount(rows.arm, weight)[rows.arm]
    lessons = rows if np.allclose(count, 1) else rows.take(_repeated(count, rows.arm, rng))
    run.horizon = run.kept + len(lessons) + 1  # a run that has reached its horizon answers no more
    run.rng = rng
    run.learner.teach(run, lessons)
    return FrozenLearner.of(run, rows, lessons, earlier)


def favours_contexts(rows: Batch) -> bool:
    """Whether some arm was likelier in some rows than in others."""
    by_arm = np.zeros(rows.arm.max() + 1)
    by_arm[rows.arm] = rows.propensity
    return not np.allclose(by_arm[rows.arm], rows.propensity, rtol=0.01, equal_nan=True)


def _repeated(count: Floats, arm: Integers, rng: np.random.Generator) -> Integers:
    """Each row's place, `count` times on average, by systematic sampling within each arm."""
    order = np.argsort(arm, kind="stable")
    copies = np.diff(np.floor(count[order].cumsum() + rng.uniform(0.01, 0.99)), prepend=0)
    places = np.repeat(order, copies.astype(np.intp))
    # Copies are scattered, or a learner would meet each as a run of identical rounds.
    again = np.diff(places, prepend=-1) == 0
    return places[np.argsort(np.where(again, rng.random(len(places)) * len(count), places))]


def _questions(batch: Batch) -> Rounds:
    return logged_rounds(batch)._replace(known=np.full(len(batch), NO_SLOT, np.int32))


def _asked(run: Run, batch: Batch, seed: int = 0) -> Integers:
    run.rng = np.random.default_rng(seed)
    return run.play(_questions(batch), complete=True).slot


def _voted(run: Run, batch: Batch, votes: int) -> Integers:
    """Each row's commonest answer."""
    run.rng, questions = np.random.default_rng(0), _questions(batch)
    numbers, answers = run.rng.bit_generator, np.empty((len(batch), votes), np.int32)
    first, asking = numbers.state, questions.take(np.zeros(votes, np.intp))
    varying = [(to, of) for to, of in zip(asking, questions, strict=True) if to.size]
    for row in range(len(batch)):
        for to, of in varying:
            to[:] = of[row]
        numbers.state = first
        answers[row] = run.play(asking, complete=True).slot
    answers.sort(axis=1)
    counts = (answers[:, :, None] == answers[:, None]).sum(axis=2)
    return answers[np.arange(len(batch)), counts.argmax(axis=1)]


def _ranking(run: Run, probe: Batch, lessons: Batch, earlier: ArmRanking | None) -> ArmRanking:
    """Its favourite, then its favourite among the rest, and so on as far as offers vary.

    Among many arms, it ranks those with the most merit, and the rest follow by theirs.
    """
    arms = run.problem.arms
    left, scores = list(range(len(arms))), np.zeros(len(arms))
    narrowed = probe.candidates.shape[1] or probe.position.any()
    if narrowed and len(arms) > _RANKED_ARMS:
        order = np.argsort(_merit(lessons, len(arms), earlier), kind="stable")
        scores[order], left = np.arange(-len(arms), 0), sorted(order[-_SHORTLIST:])
    for place in range(min(len(arms), _RANKED_ARMS) if narrowed else 1):
        offer = offers(probe.context[:1], candidates=[left])
        scores[left.pop(_voted(run, offer, _VOTES_WITHOUT_CONTEXT)[0])] = len(arms) - place
    return ArmRanking(arms, scores)


def _merit(lessons: Batch, arms: int, earlier: ArmRanking | None) -> Floats:
    ahead = np.bincount(lessons.arm, lessons.reward - lessons.reward.mean(), arms)
    merit: Floats = ahead / (np.bincount(lessons.arm, minlength=arms) + 1)
    if earlier:  # it stands for more rows, so only these rows' leaders join its own
        leaders, merit = np.argsort(-merit, kind="stable")[:_RANKED_ARMS], earlier.scores.copy()
        merit[leaders] += 2 * arms
    return merit
