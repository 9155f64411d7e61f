"""Checks a compiled learner against a slow NumPy twin, choice for choice.

A twin is written from the formulas, and has two methods:

- `scores(blocks, xs, rng)`: a score for each eligible arm, given each one's block and row of x.
  `rng` starts from the learner's seed, so a twin that draws in the same order gets the same draws.
- `update(block, x, outcome, reward)`.
"""

from typing import NamedTuple

import numpy as np

from replay.log.features import per_arm_features, shared_features
from replay.log.problem import Problem
from replay.policies.learner import Run
from replay.policies.loop import EVERY_SLOT, Rounds
from replay.policies.specs import as_policy


class Environment(NamedTuple):
    problem: Problem
    rounds: Rounds  # with every slot's outcome
    theta: np.ndarray  # blocks by K by d


def offered(problem, context, arms):
    """The block and x of each of these arms."""
    features = problem.features
    z = np.r_[1.0, context.astype(float) * features.context_scale]
    if not features.shared:
        return arms, np.tile(z, (len(arms), 1))
    return arms * 0, features.arm_features[arms][:, features.arm_column] * z[features.z_column]


def make_environment(
    *, shared, arms=5, width=2, revenue=(0.0, 1.0), rounds=300, eligible=0, norm=2.0, seed=0
):
    """A generated problem with |x| <= 1 if shared and |x| <= sqrt(2) if not, and |theta| = `norm`.

    `width` counts context columns. With `eligible`, each round offers that many arms.
    """
    rng = np.random.default_rng(seed)
    context = rng.uniform(-1, 1, (rounds, width)).astype(np.float32)
    scale = max(width, 1) ** -0.5
    if shared:
        table = rng.normal(size=(arms, 3))
        table /= np.linalg.norm(table, axis=1).max() * np.sqrt(2 if width else 1)
        features, feature_norm = shared_features(table, width, scale), 1.0
    else:
        features, feature_norm = per_arm_features(arms, width, scale), np.sqrt(2 if width else 1)
    revenue = np.array(revenue, float)
    problem = Problem(
        tuple(f"arm {arm}" for arm in range(arms)),
        tuple(f"outcome {k}" for k in range(len(revenue))),
        revenue,
        features,
        tuple(f"context {j}" for j in range(width)),
        float(feature_norm),
        (float(revenue.min()), float(revenue.max())),
    )
    theta = rng.normal(size=(features.blocks, len(revenue) - 1, features.dimension))
    theta *= norm / np.linalg.norm(theta, axis=(1, 2), keepdims=True)

    every_arm = np.tile(np.arange(arms, dtype=np.int32), (rounds, 1))
    candidates = np.ascontiguousarray(rng.permuted(every_arm, axis=1)[:, :eligible])
    logits = np.zeros((rounds, eligible or arms, len(revenue)))
    for i, row in enumerate(candidates if eligible else every_arm):
        blocks, xs = offered(problem, context[i], row)
        logits[i, :, 1:] = np.einsum("akd,ad->ak", theta[blocks], xs)
    outcome = (logits + rng.gumbel(size=logits.shape)).argmax(axis=2).astype(np.int16)
    known = np.full(rounds, EVERY_SLOT, np.int32)
    played = Rounds(np.arange(rounds), context, candidates, known, outcome, revenue[outcome])
    return Environment(problem, played, theta)


def assert_same_choices(spec, twin, environment, seed=0, tolerance=1e-7):
    """Every choice must have the twin's highest score, to within `tolerance`. Returns the run."""
    problem, rounds, _ = environment
    learner = as_policy(spec)
    run = Run(learner, problem, len(rounds.row), np.random.default_rng(seed))
    slots = run.play(rounds).slot
    assert len(slots) == len(rounds.row)

    rng, decided = np.random.default_rng(seed), 0
    for i, slot in enumerate(slots):
        arms = rounds.candidates[i] if rounds.candidates.shape[1] else np.arange(len(problem.arms))
        blocks, xs = offered(problem, rounds.context[i], arms)
        if not learner.sees_context:
            blocks, xs = arms, np.ones((len(arms), 1))
        scores = np.asarray(twin.scores(blocks, xs, rng))
        best = np.isclose(scores, scores.max(), rtol=tolerance, atol=tolerance)
        assert best[slot], f"round {i + 1}: {spec} chose slot {slot}, and its twin scored {scores}"
        decided += not best.all()
        twin.update(blocks[slot], xs[slot], rounds.outcome[i, slot], rounds.reward[i, slot])
    assert decided > len(slots) / 2, "the twin's scores were mostly tied, which checks nothing"
    return run
