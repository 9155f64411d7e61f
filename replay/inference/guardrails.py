"""Limits on how far an outcome's rate may move from the baseline's."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from replay.errors import InputError, unknown
from replay.inference.comparison import Comparison
from replay.inference.estimate import Estimate
from replay.log import values
from replay.policies.guardrails import Guardrail


def guardrails_for(given: Mapping[str, object], outcomes: Sequence[str]) -> list[Guardrail]:
    known, guardrails = {values.label(name): i for i, name in enumerate(outcomes)}, []
    for key, limit in given.items():
        if (outcome := known.get(values.label(key))) is None:
            raise InputError(f"The guardrails: {unknown('outcome', key, outcomes)}")
        text = str(limit).replace("\N{MINUS SIGN}", "-").replace(" ", "")
        if not re.fullmatch(r"[+-]\d*\.?\d+%", text):
            raise InputError(
                f"The guardrail '{key}' is {limit!r}. Write \"+5%\" for a rate that may rise by at "
                'most a twentieth, or "-2%" for one that may fall by at most a fiftieth.'
            )
        ratio = max(1 + float(text[:-1]) / 100, 0)
        guardrails.append(Guardrail(outcomes[outcome], outcome, 1 if text[0] == "+" else -1, ratio))
    return guardrails


class Breach(NamedTuple):
    guardrail: Guardrail
    sure: bool  # or else the policy is only not shown to stay within it


def first_breach(
    comparison: Comparison,
    policy: Estimate,
    baseline: Estimate,
    guardrails: Sequence[Guardrail],
    alpha: float,
) -> Breach | None:
    """A policy must pass every test, so each can have the whole error rate."""
    breaches = []
    for each in guardrails:
        if each.name not in policy.rates or each.name not in baseline.rates:
            breaches.append(Breach(each, False))
            continue
        rates = policy.rates[each.name], baseline.rates[each.name]
        _, *ends = comparison.difference(*rates, alpha, each.ratio)
        least, most = sorted(each.direction * end for end in ends)
        breaches += [Breach(each, least > 0)] * (most > 0)
    return max(breaches, key=lambda breach: breach.sure, default=None)
