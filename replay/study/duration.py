"""About how long a study will take, from a short trial of its learners on this machine."""

import time
from collections.abc import Callable

import numpy as np

from replay.estimators.method import Scoring
from replay.estimators.progressive import CUTS
from replay.estimators.replay.forecast import forecast
from replay.estimators.replay.shuffles import usual_shuffles
from replay.estimators.simulation import simulated_rounds
from replay.log.batch import Batch
from replay.log.problem import Problem
from replay.policies.contract import NO_SLOT
from replay.policies.learner import Learner, Run, logged_rounds
from replay.policies.trainer import training_rows
from replay.runtime.tasks import generator
from replay.study.lineup import PROGRESSIVE, Lineup

LONG_CELLS = 5_000_000  # rows by slots or columns, below which no trial is worth its time
LONG_SECONDS = 30
_WARMING, _TIMED = 14_000, 2000  # rounds; the timed ones fall between two of mnl-bayes's refits
# Typical seconds: to train trees and rules on a row, and for a model to score one slot.
_TRAINING, _SLOT = 6e-6, 2e-8
_LONG_TASKS = 3  # the blocks and the long simulations keep no more workers busy


def announcement(scoring: Scoring, lineup: Lineup) -> str | None:
    """None for a short study."""
    log = scoring.log
    cells = len(log) * max(len(log.problem.arms), len(log.problem.context_names))
    if cells < LONG_CELLS or len(log) < _WARMING + _TIMED or scoring.runner.scheduler or log.layout:
        return None
    seconds = expected_seconds(scoring, lineup) / min(scoring.runner.threads, _LONG_TASKS)
    if seconds < LONG_SECONDS:
        return None
    minutes = round(float(f"{seconds / 60:.2g}"))
    length = f"{minutes:,} minutes" if minutes > 1 else "a minute"
    own = any(not each.built_in for each in lineup.learners)
    return f"This should take about {length}{', plus the time of your own learners' * own}."


def expected_seconds(scoring: Scoring, lineup: Lineup) -> float:
    """On one core."""
    log, settings, rows = scoring.log, scoring.settings, len(scoring.log)
    sample = log.sample(_WARMING + _TIMED, generator(0, "trial"))
    trains = PROGRESSIVE in lineup.methods
    trained = trains * sum(min(share * rows, training_rows(log)) for share in (*CUTS, 1))
    scored = trains * (1 - CUTS[0]) * rows
    simulated = ("simulation" in lineup.methods) * simulated_rounds(log, settings)
    replays = len({"replay", "dr-ns"} & set(lineup.methods))
    passes = replays * (settings.shuffles or usual_shuffles(rows))
    kept = min(forecast(log).kept_rows, rows)
    seconds = trained * _TRAINING + (2 * scored + simulated / 4) * log.slots * _SLOT
    for learner in lineup.learners:
        if learner.built_in:
            teach, choose, replay = _trial(learner, log.problem, sample)
            seconds += (trained + simulated) * teach + simulated * choose
            seconds += learner.sees_context * scored * choose
            seconds += passes * min(rows, kept * log.slots) * replay
    return seconds


def _trial(learner: Learner, problem: Problem, sample: Batch) -> tuple[float, float, float]:
    """Seconds a row: to learn from it, to choose in it, and to replay it."""
    run = Run(learner, problem, 10 * len(sample), generator(0, "trial"))
    learner.teach(run, sample.take(slice(-_TIMED)))
    rows = sample.take(slice(-_TIMED, None))
    logged = logged_rounds(rows)
    asking = logged._replace(known=np.full(len(rows), NO_SLOT, np.int32))

    def timed(work: Callable[[], object]) -> float:
        began = time.thread_time()
        work()
        return (time.thread_time() - began) / len(rows)

    return (
        timed(lambda: learner.teach(run, rows)),
        timed(lambda: run.play(asking, complete=True)),
        timed(lambda: run.play(logged)),
    )
