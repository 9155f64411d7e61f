"""Policies run online in a model fitted to the log, which is then checked against replay."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from replay.diagnostics.fidelity import fidelity
from replay.errors import InputError, Unanswerable
from replay.estimators.method import Method, MethodSettings, Scoring
from replay.estimators.replay.forecast import SHORTEST_DEFAULT_HORIZON, forecast
from replay.estimators.replay.methods import replay_learners
from replay.inference.estimate import Estimate
from replay.log.log import Log
from replay.policies.learner import Learner
from replay.policies.specs import Policy
from replay.simulation.rollouts import RUNS_PER_ENVIRONMENT, simulate_policies
from replay.simulation.truth import fit_every_row

# By default it runs as many rounds as the log has rows, within these limits.
_SHORTEST, _LONGEST = 10_000, 5_000_000
# A long run has little Monte Carlo variance, so there are fewer, to about this many rounds in all.
_FEWEST_RUNS, _MOST_RUNS, _ROUNDS = 6, 24, 600_000
_ROUNDS_TO_CHECK = 200_000  # for those that only set the simulator against replay
# From this horizon a second run in an environment would only repeat the first.
_SETTLED = 100_000
_MANY_SLOTS = 50  # a round counts once for each so many


def _horizon(log: Log, settings: MethodSettings) -> int:
    return settings.horizon or int(np.clip(len(log), _SHORTEST, _LONGEST))


def _runs(log: Log, horizon: int, rounds: int, settings: MethodSettings) -> tuple[int, int]:
    """In all, and in each drawn environment."""
    costly = horizon * max(log.slots // _MANY_SLOTS, 1)
    runs = settings.runs or int(np.clip(rounds // costly, _FEWEST_RUNS, _MOST_RUNS))
    if costly >= _SETTLED and not settings.runs:
        return runs // RUNS_PER_ENVIRONMENT, 1
    return runs, RUNS_PER_ENVIRONMENT


def simulated_rounds(log: Log, settings: MethodSettings) -> int:
    """Of each policy, with those that are checked against replay."""
    longest, reach = _horizon(log, settings), forecast(log).horizon
    checking = reach * _runs(log, max(reach, 1), _ROUNDS_TO_CHECK, settings)[0]
    checks = longest > reach >= SHORTEST_DEFAULT_HORIZON
    return longest * _runs(log, longest, _ROUNDS, settings)[0] + checks * checking


def simulate_fit(scoring: Scoring, policies: Sequence[Policy]) -> list[Estimate]:
    log, settings = scoring.log, scoring.settings
    try:
        truth = fit_every_row(log)
    except InputError as error:
        raise Unanswerable(str(error)) from None
    diagnosis = truth.diagnose(settings.seed)
    scoring.model_figures = diagnosis.figures
    scoring.tables |= diagnosis.tables
    scoring.checks += diagnosis.checks

    def simulated(horizon: int, rounds: int) -> list[Estimate]:
        runs, repeats = _runs(log, horizon, rounds, settings)
        return simulate_policies(
            truth,
            policies,
            horizon=horizon,
            runs=runs,
            repeats=repeats,
            guided=runs < _MOST_RUNS and not settings.runs,
            seed=settings.seed,
            runner=scoring.runner,
            schedule=settings.schedule,
        )

    reach = forecast(log).horizon
    horizon = _horizon(log, settings)
    estimates = modelled = simulated(horizon, _ROUNDS)
    if replayed := [each for each in scoring.estimates if each.method == "replay"]:
        learners = [each for each in policies if isinstance(each, Learner)]
        if learners and horizon > reach >= SHORTEST_DEFAULT_HORIZON:
            modelled = simulated(reach, _ROUNDS_TO_CHECK)
            if settings.horizon:
                shorter = replace(scoring, settings=settings.model_copy(update={"horizon": None}))
                with suppress(Unanswerable):
                    replayed += replay_learners(shorter, learners)
        table, checks = fidelity(modelled, replayed)
        scoring.tables |= {} if table is None else {"fidelity": table}
        scoring.checks += checks
    return estimates


METHODS = (
    Method(
        "simulation",
        "Runs the policy on reactions drawn from a multinomial logit model. It reaches any "
        "horizon, and is only as right as that model.",
        rank=10,
        basis="model",
        needs=(),
        run=simulate_fit,
    ),
)
