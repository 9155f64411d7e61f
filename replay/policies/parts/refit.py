"""A model refitted on its history: when that happens, and how its memory stays bounded.

A block is refitted once its new rounds, times the pace, reach its number of distinct feature
vectors. That is every round while it has no more vectors than the pace, and otherwise keeps the
work per round constant. A block whose history is full swaps its rows for their loss's quadratic
expansion at the current estimate.
"""

from typing import NamedTuple

import numpy as np

from replay.arrays import Floats, Integers
from replay.compiled import inline_kernel
from replay.errors import InputError
from replay.policies.contract import Feedback
from replay.policies.parts.blocks import check_size
from replay.policies.parts.history import History, empty_history, forget, most_distinct, record
from replay.policies.parts.likelihood import Loss, Workspace, evaluate, minimise, workspace
from replay.policies.parts.premises import Premises
from replay.simd import dot

PACE_WITH_CONTEXT = 8
PACE_WITHOUT_CONTEXT = 128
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
    summary_size = size if history.x.shape[1] <= most_distinct(problem, premises.horizon) else 0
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


@inline_kernel
def observe(fit: Fit, feedback: Feedback) -> tuple[int, int]:
    """Add a round to the history, and return the range of blocks that are now due a refit."""
    block, history, tally = feedback.block, fit.history, fit.tallies[feedback.block]
    outcome = np.int64(feedback.reward > 0) if fit.binary else np.int64(feedback.outcome)
    tally[DISTINCT] += record(history, block, feedback.x, int(outcome))
    tally[ROUNDS] += 1
    fit.pooled[outcome] += 1
    rounds = 0
    for k in range(len(fit.pooled)):
        rounds += int(fit.pooled[k])
    # The pooled rates move every arm's prior, also that of an arm which is no longer chosen.
    if fit.centred and rounds & (rounds - 1) == 0:
        return 0, len(fit.tallies)
    stale = (tally[ROUNDS] - tally[FITTED_ROUNDS]) * fit.pace >= tally[DISTINCT]
    return block, block + int(stale or history.size[block] == history.x.shape[1])


@inline_kernel
def loss_of(fit: Fit, block: int) -> Loss:
    size, summary = fit.history.size[block], fit.summary[block]
    summary = summary[: len(summary) if fit.tallies[block, DISTINCT] > size else 0]
    x, counts = fit.history.x[block][:size], fit.history.counts[block][:size]
    return Loss(x, counts, fit.ridge, summary, fit.pull[block])


@inline_kernel
def centre_prior(fit: Fit, block: int) -> None:
    """Point the block's prior at the pooled rates, until a summary takes the prior in."""
    if fit.centred and fit.tallies[block, DISTINCT] == fit.history.size[block]:
        for k in range(len(fit.pooled) - 1):
            odds = (fit.pooled[k + 1] + PSEUDO_COUNT) / (fit.pooled[0] + PSEUDO_COUNT)
            fit.pull[block, k * len(fit.history.salt)] = fit.ridge * np.log(odds)


@inline_kernel
def refit(fit: Fit, block: int) -> Loss:
    """Bring the block's estimate up to date, and return the loss that it minimises."""
    theta, tally = fit.estimate[block], fit.tallies[block]
    centre_prior(fit, block)
    loss = loss_of(fit, block)
    tally[FITTED_ROUNDS] = tally[ROUNDS]
    if tally[ROUNDS] == 0:
        for i in range(len(theta)):
            theta[i] = loss.pull[i] / loss.ridge
        return loss
    minimise(loss, theta, fit.scratch, None)
    if len(loss.x) < fit.history.x.shape[1]:
        return loss
    evaluate(loss, theta, fit.scratch, len(loss.x) > 0)
    _summarise(fit.scratch, theta, loss.ridge, fit.summary[block], loss.pull)
    forget(fit.history, block)
    return Loss(loss.x[:0], loss.counts[:0], loss.ridge, fit.summary[block], loss.pull)


@inline_kernel
def _summarise(work: Workspace, theta: Floats, ridge: float, summary: Floats, pull: Floats) -> None:
    """Write the quadratic that has the workspace's gradient and Hessian at theta."""
    for i in range(len(theta)):
        for j in range(len(theta)):
            summary[i, j] = work.hessian[max(i, j), min(i, j)]
        pull[i] = dot(theta, summary[i]) - work.gradient[i]
        summary[i, i] -= ridge


@inline_kernel
def revenue_deviation(fit: Fit, revenue: Floats) -> float:
    """The standard deviation of one round's revenue, at the pooled rates."""
    rounds = mean = square = 0.0
    for k in range(len(revenue)):
        count, gain = fit.pooled[k] + PSEUDO_COUNT, revenue[k] - revenue[0]
        rounds, mean, square = rounds + count, mean + count * gain, square + count * gain * gain
    return np.sqrt(max(square / rounds - (mean / rounds) ** 2, 0.0))
