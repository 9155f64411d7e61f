"""`check_policy`: does a learner keep the contract that replay's numbers rest on?"""

from collections.abc import Iterable
from typing import Any

from replay.errors import InputError, unknown
from replay.log.problem import Problem
from replay.policies.learner import Learner
from replay.policies.specs import as_policy
from replay.simulation.conformance.checks import CHECKS, NEED_EQUAL_ARMS
from replay.simulation.conformance.trial import Trial, generated_problem


class ConformanceError(AssertionError):
    """`failures` maps the name of each check that failed to what it found."""

    def __init__(self, policy: str, failures: dict[str, str]) -> None:
        found = "".join(f"\n- {name}: {message}" for name, message in failures.items())
        super().__init__(f"Policy '{policy}' breaks the contract:{found}")
        self.failures = failures


def check_policy(
    policy: Any, problem: Problem | None = None, *, skip: Iterable[str] = (), seed: int = 0
) -> list[str]:
    """Try a learner on generated rounds. Returns the names of the checks that it passed.

    Raises ConformanceError if any failed. A policy that is written for one log's arms and context
    needs `problem=log.problem`, and is then spared the checks that take all arms to be alike.
    """
    learner = as_policy(policy)
    if not isinstance(learner, Learner):
        raise InputError(f"Policy '{learner.name}' does not learn, and the check is for learners.")
    skipped = {skip} if isinstance(skip, str) else set(skip)
    for name in skipped - set(CHECKS):
        raise InputError(unknown("check", name, CHECKS))
    if problem is None:
        problems = {
            " (weights per arm)": generated_problem(shared=False),
            " (shared weights)": generated_problem(shared=True),
        }
    elif isinstance(problem, Problem):
        problems, skipped = {"": problem}, skipped | NEED_EQUAL_ARMS
    else:
        raise InputError(f"problem is a {type(problem).__name__}. Pass `log.problem`.")

    names = [name for name in CHECKS if name not in skipped]
    failures: dict[str, str] = {}
    for where, each in problems.items():
        learner.start(each, 1)  # a refusal is about the input, and is no failure
        for name in names:
            try:
                found = None if name in failures else CHECKS[name](Trial(learner, each, seed))
            except InputError as error:
                found = str(error)
            if found:
                failures[name] = found + where
    if failures:
        raise ConformanceError(learner.name, failures)
    return names
