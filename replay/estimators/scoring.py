"""Runs each method on the policies that it applies to."""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager

from replay.errors import Unanswerable
from replay.estimators.frozen import estimate_frozen
from replay.estimators.method import BLOCKS, Method, Scoring
from replay.estimators.progressive import estimate_in_blocks
from replay.estimators.registry import METHODS
from replay.inference.estimate import Estimate
from replay.policies.contract import Frozen
from replay.policies.frozen.trained import trainer_of
from replay.policies.preparing import ready_and_refused
from replay.policies.specs import Policy
from replay.policies.trainer import Trainer


def score(
    scoring: Scoring,
    policies: Sequence[Policy],
    names: Sequence[str],
    skipped: Container[tuple[str, str]] = (),
) -> list[Estimate]:
    """In the order of the policies, and then of the methods. `skipped` holds pairs of the two."""
    log, seed, found = scoring.log, scoring.settings.seed, scoring.estimates
    ready, refused = ready_and_refused(
        policies, lambda each: each if isinstance(each, Trainer) else each.prepared(log, seed)
    )
    # Methods that read the same policies in the same way share a pass over the log.
    whole: dict[tuple[Frozen, ...], list[Method]] = {}
    in_blocks: dict[tuple[bool, tuple[Frozen, ...]], list[Method]] = {}
    running: list[tuple[Method, list[Policy]]] = []
    for method in (each for each in METHODS.values() if each.name in names):
        asked = [each.name for each in policies if (each.name, method.name) not in skipped]
        found += [method.refusal(name, refused[name]) for name in asked if name in refused]
        takers = [ready[name] for name in asked if name in ready]
        if blocked := BLOCKS in method.needs:
            takers = [trainer_of(each) or each for each in takers]
        read = [each for each in takers if method.read and isinstance(each, Frozen)]
        run = [each for each in takers if method.run and each not in read]
        with _refusing(found, method, [*read, *run]):
            if read or run:
                scoring.require(method)
            if trained := tuple(each for each in read if blocked or isinstance(each, Trainer)):
                in_blocks.setdefault((blocked, trained), []).append(method)
            if rest := tuple(each for each in read if each not in trained):
                whole.setdefault(rest, []).append(method)
            running += [(method, run)] if run else []
    for frozen, methods in whole.items():
        found += estimate_frozen(scoring, frozen, methods)
    if work := [(methods, frozen) for (_, frozen), methods in in_blocks.items()]:
        try:
            found += estimate_in_blocks(scoring, work)
        except Unanswerable as reason:
            found += [m.refusal(p.name, reason) for ms, ps in work for m in ms for p in ps]
    for method, run in running:
        with _refusing(found, method, run):
            assert method.run
            found += method.run(scoring, [_runnable(each, scoring) for each in run])
    order = [policy.name for policy in policies]
    return sorted(found, key=lambda each: (order.index(each.policy), names.index(each.method)))


def _runnable(policy: Policy, scoring: Scoring) -> Policy:
    return policy.trained(scoring.training) if isinstance(policy, Trainer) else policy


@contextmanager
def _refusing(found: list[Estimate], method: Method, policies: Sequence[Policy]) -> Iterator[None]:
    try:
        yield
    except Unanswerable as reason:
        found += [method.refusal(each.name, reason) for each in policies]
