"""Readies frozen policies, and sets aside those that cannot be scored."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from replay.errors import Unanswerable
from replay.policies.contract import Frozen
from replay.policies.specs import Policy

Kind = TypeVar("Kind", bound=Policy)


def ready_and_refused(
    policies: Iterable[Kind], prepare: Callable[[Frozen], Any]
) -> tuple[dict[str, Kind], dict[str, str]]:
    """By name: the policies that can run, learners as they are, and why each other one cannot."""
    ready, refused = {}, {}
    for policy in policies:
        try:
            ready[policy.name] = prepare(policy) if isinstance(policy, Frozen) else policy
        except Unanswerable as reason:
            refused[policy.name] = str(reason)
    return ready, refused
