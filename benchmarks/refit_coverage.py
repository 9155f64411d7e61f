"""How often each refitting policy's confidence set holds the true theta in every round.

    python -m benchmarks.refit_coverage

The policy plays with the paper's constants and the least valid norm bound, on a new generated
instance in each run. A run's *strain* is the most that the true theta used of the set's radius (or
of its slack in the loss), so the set held throughout if the strain is at most 1.
"""

import numpy as np
from scipy.special import softmax

from replay.policies.learner import Run
from replay.policies.loop import EVERY_SLOT, Rounds
from replay.policies.parts.radius import radius_at
from replay.policies.specs import as_policy
from replay.simulation.instance import Instance

DELTA = 0.05
POLICIES = (
    "mnl-ucb",
    "mnl-ucb:curvature=tight",
    "mnl-ucb-loose",
    "mnl-ucb-improved",
    "logistic-ucb1",
    "glm-ucb",
    "ofulog-r",
    "ofuglb",
)


def strain(policy: str, seed: int, horizon: int, data_shift: float = 0.0) -> float:
    """`data_shift` moves the logits that make the data away from the theta that is checked."""
    rng = np.random.default_rng(seed)
    outcomes, d = 1 + seed % 3 if policy.startswith("mnl") else 1, 2 + seed % 2
    arms, theta = rng.normal(size=(8, d)), rng.normal(size=(outcomes, d))
    arms *= rng.uniform(0.5, 2) / np.linalg.norm(arms, axis=1).max()
    bound = rng.uniform(0.2, 2)
    theta *= bound / np.linalg.norm(theta)
    problem = Instance(arms, theta, np.arange(1, outcomes + 1)).environment.problem

    logits = np.c_[np.zeros(len(arms)), arms @ theta.T]
    shifted = logits + np.r_[0, np.full(outcomes, data_shift)]
    drawn = (shifted + rng.gumbel(size=(horizon, *logits.shape))).argmax(axis=2).astype(np.int16)
    none = np.zeros((horizon, 0), np.int32)
    known = np.full(horizon, EVERY_SLOT, np.int32)
    rounds = Rounds(np.arange(horizon), none.astype(np.float32), none, known, drawn, 1.0 * drawn)

    settings = f"constants=paper,norm_bound={bound},delta={DELTA}"
    run = Run(as_policy(policy + ("," if ":" in policy else ":") + settings), problem, horizon, rng)
    p = softmax(logits, axis=1)
    if policy in ("ofulog-r", "ofuglb"):
        return _loss_strain(run, rounds, -np.log(p), bound)
    state = run.state.state.base if policy == "mnl-ucb-improved" else run.state.state
    first_gram = np.linalg.inv(state.bounds.inverse_gram[0])
    slot = run.play(rounds).slot

    # g_t(theta) - g_t(estimate) is the gradient of the penalised loss at theta.
    x, p, seen = arms[slot], p[slot, 1:], np.eye(outcomes + 1)[drawn[rounds.row, slot], 1:]
    gap = state.fit.ridge * theta + np.einsum("tk,ti->tki", p - seen, x).cumsum(axis=0)
    if state.projection.in_gram_norm:
        gram = first_gram + np.einsum("ti,tj->tij", x, x).cumsum(axis=0)
        metric = np.kron(np.eye(outcomes), gram)
    else:
        curvature = p[:, :, None] * (np.eye(outcomes) - p[:, None, :])
        terms = np.einsum("tkl,ti,tj->tkilj", curvature, x, x).reshape(horizon, theta.size, -1)
        metric = state.fit.ridge * np.eye(theta.size) + terms.cumsum(axis=0)
    gap = gap.reshape(horizon, -1, 1)
    distance = np.sqrt((gap * np.linalg.solve(metric, gap)).sum(axis=(1, 2)))
    return float((distance / radius_at(state.radius, rounds.row + 2)).max())


def _loss_strain(run: Run, rounds: Rounds, losses: np.ndarray, norm: float) -> float:
    sets, total, worst = run.state.state, 0.0, 0.0
    for i in rounds.row:
        (slot,) = run.play(Rounds._make(column[i : i + 1] for column in rounds)).slot
        total += losses[slot, rounds.outcome[i, slot]]
        excess = total + sets.ridges[i + 1] * norm**2 / 2 - sets.level[0]
        worst = max(worst, 1 + excess / sets.slacks[i + 1])
    return worst


if __name__ == "__main__":
    print(f"{'policy':26}{'held, of 200':>14}{'worst strain':>14}  (1,000 rounds, delta {DELTA})")
    for name in POLICIES:
        strains = np.array([strain(name, seed, 1000) for seed in range(200)])
        print(f"{name:26}{(strains <= 1).sum():14}{strains.max():14.2f}", flush=True)
