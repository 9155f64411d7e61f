"""Runs each method on the policies that it applies to."""

from collections.abc import Sequence

from replay.errors import Unanswerable
from replay.estimators.frozen import estimate_frozen
from replay.estimators.method import Scoring
from replay.estimators.registry import METHODS
from replay.inference.estimate import Estimate
from replay.policies.contract import Frozen
from replay.policies.preparing import ready_and_refused
from replay.policies.specs import Policy


def score(scoring: Scoring, policies: Sequence[Policy], names: Sequence[str]) -> list[Estimate]:
    """In the order of the policies, and then of the methods."""
    log, seed, found = scoring.log, scoring.settings.seed, scoring.estimates
    ready, refused = ready_and_refused(policies, lambda each: each.prepared(log, seed))
    frozen = [each for each in ready.values() if isinstance(each, Frozen)]
    possible = []
    for method in (each for each in METHODS.values() if each.name in names):
        found += [method.refusal(name, reason) for name, reason in refused.items()]
        takers = list(ready.values()) if method.run else frozen
        try:
            if takers:
                scoring.require(method)
                possible.append(method)
        except Unanswerable as reason:
            found += [method.refusal(each.name, reason) for each in takers]
    if frozen and (reading := [method for method in possible if method.read]):
        found += estimate_frozen(scoring, frozen, reading)
    for method in possible:
        rest = [each for each in ready.values() if not (method.read and each in frozen)]
        try:
            found += method.run(scoring, rest) if method.run and rest else []
        except Unanswerable as reason:
            found += [method.refusal(each.name, reason) for each in rest]
    order = [policy.name for policy in policies]
    return sorted(found, key=lambda each: (order.index(each.policy), names.index(each.method)))
