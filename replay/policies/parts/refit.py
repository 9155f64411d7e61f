"""A model refitted on its history: when that happens, and how its memory stays bounded.

A block is refitted once its new rounds, times the pace, reach its number of distinct feature
vectors. That is every round while it has no more vectors than the pace, and otherwise keeps the
work per round constant. A block whose history is full swaps its rows for their loss's quadratic
expansion at the current estimate.
"""

from typing import NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.categorical import softmax
from replay.compiled import borrowed, inline_kernel, spliced
from replay.errors import InputError
from replay.policies.contract import Feedback
from replay.policies.parts.blocks import check_size
from replay.policies.parts.history import (
    History,
    append,
    empty_history,
    forget,
    most_distinct,
    record,
)
from replay.policies.parts.likelihood import Loss, Workspace, minimise, workspace
from replay.policies.parts.premises import Premises
from replay.simd import dot

PACE_WITH_CONTEXT = 4
PACE_WITHOUT_CONTEXT = 128
_NO_REPEATS_YET = 1000  # contexts, nearly all different, after which looking for one is a waste
MOST_WEIGHTS = 1024  # in a block: a refit costs their cube
PSEUDO_COUNT = 0.5  # of each outcome, in the rates pooled over all arms


class Fit(NamedTuple):
    history: History
    estimate: Floats  # blocks by K d
    ridge: float
    pull: Floats
    summary: Floats  # no entries if the history cannot fill up
    tallies: Integers  # per block, in the columns named below
    pooled: Floats  # rounds with each outcome, over all blocks
    pace: int
    binary: bool  # learn from "the reward was positive" instead of the outcome
    centred: bool  # shrink each arm's intercepts to the pooled rates instead of to 0
    scratch: Workspace

    def without_rows(self) -> "Fit":
        """With each history swapped for its quadratic expansion, and room to go on learning."""
        (blocks, d, _), others = self.history.x.shape, len(self.pooled) - 1
        summary, pull = np.zeros((blocks, others * d, others * d)), self.pull.copy()
        summary[:, : self.summary.shape[1], : self.summary.shape[1]] = self.summary
        for block, (rows, theta) in enumerate(zip(self.history.size, self.estimate, strict=True)):
            x, counts = self.history.x[block, :, :rows], self.history.counts[block, :, :rows]
            p = softmax(np.vstack([np.zeros(rows), theta.reshape(others, d) @ x]))[1:]
            total = counts.sum(axis=0)
            curvature = total * p[:, None] * (np.eye(others)[:, :, None] - p)
            hessian = np.block([[(x * each) @ x.T for each in row] for row in curvature])
            summary[block] += hessian
            pull[block] += hessian @ theta + ((counts[1:] - total * p) @ x.T).ravel()
        history = History._make(np.zeros_like(part) for part in self.history)
        return self._replace(history=history, summary=summary, pull=pull)


ROUNDS, FITTED_ROUNDS, DISTINCT = range(3)


def empty_fit(premises: Premises, ridge: float) -> Fit:
    problem, outcomes, d = premises.problem, premises.outcomes, premises.d
    blocks, size = problem.features.blocks, outcomes * d
    if size > MOST_WEIGHTS:
        raise InputError(
            f"it would refit {size:,} weights at once ({d:,} features by {outcomes} outcomes), and "
            f"the limit is {MOST_WEIGHTS:,}. Use fewer context columns, or 'linucb'."
        )
    check_size(blocks, size)
    history = empty_history(problem, premises.horizon, outcomes)
    summary_size = size if history.x.shape[2] <= most_distinct(problem, premises.horizon) else 0
    return Fit(
        history,
        np.zeros((blocks, size)),
        float(ridge),
        np.zeros((blocks, size)),
        np.zeros((blocks, summary_size, summary_size)),
        np.zeros((blocks, 3), np.int64),
        np.zeros(outcomes + 1),
        PACE_WITH_CONTEXT if problem.context_names else PACE_WITHOUT_CONTEXT,
        premises.binary,
        not (premises.paper or problem.features.shared),
        workspace(outcomes, d),
    )


@spliced
def observe(fit: Fit, feedback: Feedback) -> tuple[int, int]:
    """Add a round to the history, and return the range of blocks that are now due a refit."""
    block, history, tallies, pooled = feedback.block, fit.history, fit.tallies, fit.pooled
    outcome = int(feedback.reward > 0) if fit.binary else int(feedback.outcome)
    distinct = tallies[block, DISTINCT]
    if fit.pace == PACE_WITH_CONTEXT and _NO_REPEATS_YET < distinct > 0.95 * tallies[block, ROUNDS]:
        append(history, block, feedback.x, outcome)
        tallies[block, DISTINCT] += 1
    else:
        tallies[block, DISTINCT] += record(history, block, feedback.x, outcome)
    tallies[block, ROUNDS] += 1
    pooled[outcome] += 1
    rounds = 0
    for k in range(len(pooled)):
        rounds += int(pooled[k])
    fresh = tallies[block, ROUNDS] - tallies[block, FITTED_ROUNDS]
    due = fresh * fit.pace >= tallies[block, DISTINCT] or history.size[block] == history.x.shape[2]
    # The pooled rates move every arm's prior, also that of an arm which is no longer chosen.
    everyone = fit.centred and rounds & (rounds - 1) == 0
    return (0, len(tallies)) if everyone else (block, block + int(due))


@inline_kernel
def loss_of(fit: Fit, block: int) -> Loss:
    fit = borrowed(fit)
    history, summary = fit.history, fit.summary[block]
    rows = history.size[block]
    summary = summary[: len(summary) if fit.tallies[block, DISTINCT] > rows else 0]
    return Loss(history.x[block], history.counts[block], rows, fit.ridge, summary, fit.pull[block])


@inline_kernel
def centre_prior(loss: Loss, pooled: Floats) -> None:
    """Make the ridge pull each intercept to the pooled log-odds of its outcome."""
    for k in range(len(pooled) - 1):
        odds = (pooled[k + 1] + PSEUDO_COUNT) / (pooled[0] + PSEUDO_COUNT)
        loss.pull[k * len(loss.x)] = loss.ridge * np.log(odds)


@spliced
def refit(fit: Fit, block: int) -> None:
    """Bring the block's estimate up to date."""
    loss, theta = loss_of(fit, block), fit.estimate[block]
    fit.tallies[block, FITTED_ROUNDS] = fit.tallies[block, ROUNDS]
    if fit.centred and not len(loss.summary):  # a summary has taken the prior in
        centre_prior(loss, fit.pooled)
    if fit.tallies[block, ROUNDS] == 0:
        for i in range(len(theta)):
            theta[i] = loss.pull[i] / loss.ridge
    else:
        full = loss.rows == loss.x.shape[1]
        for _ in range(1 + full):  # the second time leaves the Hessian at the minimum
            minimise(loss, theta, fit.scratch, None)
        if full:
            _summarise(fit.scratch.hessian, theta, loss.ridge, fit.summary[block], loss.pull)
            forget(fit.history, block)


@inline_kernel
def _summarise(factor: Floats, theta: Floats, ridge: float, summary: Floats, pull: Floats) -> None:
    """Write the quadratic with this factored Hessian and its minimum at theta."""
    for i in range(len(theta)):
        for j in range(len(theta)):
            summary[i, j] = dot(factor[i][: min(i, j) + 1], factor[j])
        pull[i] = dot(theta, summary[i])
        summary[i, i] -= ridge


@inline_kernel
def revenue_deviation(pooled: Floats, revenue: Floats) -> float:
    """The standard deviation of one round's revenue, given the pooled counts."""
    rounds = mean = square = 0.0
    for k in range(len(revenue)):
        count, gain = pooled[k] + PSEUDO_COUNT, revenue[k] - revenue[0]
        rounds, mean, square = rounds + count, mean + count * gain, square + count * gain * gain
    return np.sqrt(max(square / rounds - (mean / rounds) ** 2, 0.0))
