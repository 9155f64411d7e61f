"""Doubly robust scores for the arms that a rule might name."""

from typing import NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.log.batch import Batch, pieces
from replay.log.problem import Problem
from replay.model.reward import RewardModel, logged_revenue

MOST_ARMS = 24
# The model's part of a score varies far less than the residual's, so a sample of rows gives it.
SAMPLE_ROWS, _SAMPLE_CELLS = 40_000, 1 << 22


class ArmScores(NamedTuple):
    rank: Integers  # of every arm overall, from 0 for the best
    arms: Integers  # those that are scored
    # Rows by scored arms: the weighted gain from trying that arm before the overall ranking.
    scores: Floats
    sample: Integers  # rows, in a random order
    gains: Floats  # those rows by scored arms: the gain that the model expects


def arm_scores(
    problem: Problem, rows: Batch, model: RewardModel, rng: np.random.Generator
) -> ArmScores:
    arms = len(problem.arms)
    size = min(len(rows), SAMPLE_ROWS, _SAMPLE_CELLS // rows.slots(arms))
    sample = rng.choice(len(rows), size, replace=False)
    sampled = rows.take(sample)
    offered, expected = sampled.offered(arms), model.expected_revenue(sampled)
    stands_for = sampled.weight * len(rows) / size
    # Without propensities the model alone speaks.
    inverse = np.divide(
        rows.weight, rows.propensity, np.zeros(len(rows)), where=rows.propensity > 0
    )
    correction = inverse * (rows.reward - logged_revenue(model, rows))

    rank = _overall_rank(arms, rows, correction, offered, expected, stands_for)
    usual = np.append(rank, arms)[offered].argmin(axis=1)
    gain = np.where(offered >= 0, expected - expected[np.arange(size), usual][:, None], 0)
    promise = np.bincount(
        offered.ravel() + 1, (gain.clip(0) * stands_for[:, None]).ravel(), arms + 1
    )
    best = offered[np.arange(size), np.where(offered >= 0, gain, -np.inf).argmax(axis=1)]
    wins = np.bincount(best, gain.max(axis=1) * stands_for, arms)
    scored = np.lexsort((rank, -promise[1:], -wins, rank > 0))[:MOST_ARMS]
    scored = scored[np.argsort(rank[scored])]  # so that ties go to the better arm overall
    place = np.full(arms + 1, len(scored))  # the other arms, and empty slots, share a spare column
    place[scored] = np.arange(len(scored))

    gains = np.zeros((size, len(scored) + 1), np.float32)
    np.put_along_axis(gains, place[offered], gain, axis=1)
    scores = np.zeros((len(rows), len(scored) + 1), np.float32)
    scores[np.arange(len(rows)), place[rows.arm]] = correction
    if rows.candidates.shape[1]:
        start = 0
        for piece in pieces(problem, rows):
            part, start = scores[start : start + len(piece)], start + len(piece)
            is_usual = rank[piece.arm] == np.append(rank, arms)[piece.candidates].min(axis=1)
            lost = (correction[start - len(piece) : start] * is_usual)[:, None]
            places = place[piece.candidates]
            np.put_along_axis(part, places, np.take_along_axis(part, places, axis=1) - lost, axis=1)
    scores[sample] += gains * stands_for[:, None]
    return ArmScores(rank, scored, np.ascontiguousarray(scores[:, :-1]), sample, gains[:, :-1])


def _overall_rank(
    arms: int, rows: Batch, correction: Floats, offered: Integers, expected: Floats, weight: Floats
) -> Integers:
    """By each arm's lead over the others on offer with it.

    The doubly robust corrections are shrunk as far as they look like noise, lest an arm that was
    seldom shown come first by luck.
    """
    eligible = offered >= 0
    lead = expected - np.mean(expected, axis=1, where=eligible, keepdims=True)
    weights = np.broadcast_to(weight[:, None], offered.shape)[eligible]
    total = np.bincount(offered[eligible], weights, arms)
    seen, total = total > 0, total.clip(1e-300)
    lead = np.bincount(offered[eligible], weights * lead[eligible], arms) / total
    missed = np.where(seen, np.bincount(rows.arm, correction, arms), 0) / total
    noise = np.where(seen, np.bincount(rows.arm, correction**2, arms), 0) / total / total
    if (measured := noise > 0).any():
        excess = np.sum(missed[measured] ** 2 / noise[measured] - 1)
        spread = max(excess / np.sum(1 / noise[measured]), 0)
        lead[measured] += missed[measured] * spread / (spread + noise[measured])
    return np.argsort(np.lexsort((-lead, ~seen)))
