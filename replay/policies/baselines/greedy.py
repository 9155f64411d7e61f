"""Ridge regression of revenue on features, with no exploration."""

from dataclasses import replace

from replay.log.problem import Problem
from replay.policies.baselines import linucb
from replay.policies.parts.ridge import Ridge
from replay.policies.parts.settings import Positive


def start(problem: Problem, horizon: int, *, ridge: Positive = 1.0) -> Ridge:
    return linucb.start(problem, horizon, exploration=0.0, ridge=ridge)


POLICY = replace(linucb.POLICY, start=start)
