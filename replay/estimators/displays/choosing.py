"""Which score ranks a policy: the one that assumes the least that the log can afford."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations

from replay.inference.assumptions import Assumption
from replay.inference.comparison import Comparison
from replay.inference.estimate import Estimate
from replay.inference.verdict import is_decisive

AFFORDABLE = 1.1  # times the least standard error
# Times the narrowest interval. A wider one allows for heavy rows that its variance has missed.
_WIDEST = 1.5
_FALSE_ALARMS = 0.002  # over all policies

Rejected = Mapping[Assumption, str]


def reason_against(assumption: Assumption, rejected: Rejected) -> str | None:
    # Among keen and idle readers a first reaction tells which one this is. That fails the test of
    # CASCADE, and leaves the positions as independent as they were.
    implied = (each for each in rejected if assumption.implies(each))
    return next((rejected[e] for e in implied if e != Assumption.CASCADE or e == assumption), None)


def disagreements(policies: Sequence[Sequence[Estimate]], rejected: Rejected) -> Rejected:
    """Hausman's test: an assumption falls if scores with and without it are far apart."""
    comparison, found = Comparison(), {}
    for estimates in policies:
        sound = [
            (each, each.assumes, each.interval)
            for each in filter(is_decisive, estimates)
            if each.assumes is not None and each.interval
            if not reason_against(each.assumes, rejected)
        ]
        for (bold, needs, own), (wary, less, other) in permutations(sound, 2):
            inside = own.low <= other.value <= own.high
            if needs != less and needs.implies(less) and not inside:
                gap = comparison.difference(bold, wary, _FALSE_ALARMS / len(policies))
                if not gap.low <= 0 <= gap.high:
                    found[needs] = (
                        f"'{bold.method}' and '{wary.method}' disagree on '{bold.policy}'"
                    )
    return found


def marked(estimate: Estimate, rejected: Rejected) -> Estimate:
    """A score whose assumption is rejected is still given, and never ranks."""
    reason = None if estimate.assumes is None else reason_against(estimate.assumes, rejected)
    if not reason or estimate.value is None or estimate.basis != "log":
        return estimate
    note = f"It is biased, as the log rejects what it assumes: {reason}. {estimate.note}"
    return replace(estimate, basis="approximate", note=note.strip())


def affordable(estimates: Sequence[Estimate]) -> Estimate:
    scored = [each for each in estimates if each.value is not None]
    sound = list(filter(is_decisive, scored))
    if not sound:
        return min(scored or estimates, key=lambda each: each.assumes or 0)
    widths = {each: each.interval.high - each.interval.low for each in sound if each.interval}
    sound = [each for each in sound if widths[each] <= _WIDEST * min(widths.values())]
    least = min(each.variance for each in sound)
    within = (each for each in sound if each.variance <= AFFORDABLE**2 * least)
    return min(within, key=lambda each: (each.assumes or 0, widths[each]))
