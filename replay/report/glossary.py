"""Policies and terms in plain words, for a reader who has not opened the manual."""

import re
from collections.abc import Sequence

from replay.inference.estimate import LOGGING_POLICY
from replay.policies.registry import name_in
from replay.report.wording import Wording

_POLICIES = {
    "boosted": "a model picks an arm for each row",
    "rules": "at most two questions pick the arm",
    "best-arm": "the one best arm for everybody",
    "uniform": "any arm, at random",
    "fixed": "",
    "column": "as a column of the log says",
    "table": "as a table of yours says",
    "ranking": "fills a display in the order that you gave",
    "saved": "a policy that was saved earlier",
    "trained": "a learner, trained and then left alone",
    "epsilon-greedy": "the best arm so far, at times any",
    "greedy": "the best arm so far",
    "thompson": "each arm by its chance of being best",
    "ucb1": "the arm that may yet be best",
    "mnl-bayes": "learns each outcome, pooling the arms",
}
_FAMILIES = {
    "multinomial": "learns the chance of each outcome",
    "logistic": "learns the chance of earning anything",
    "baselines": "learns what each arm earns, and for whom",
    "your own": "your own policy",
}
# Each term, what finds it in a text, and what it means.
_TERMS = (
    ("policy", r"polic(y|ies)", "a rule for choosing"),
    ("baseline", r"baseline", "what gains are measured against"),
    ("row", r"rows?", "one choice in the log, with its outcome"),
    ("arm", r"arms?", "one of the things to choose from"),
    ("display", r"displays?|positions?", "several things shown at once, each in a position"),
    ("as good", r"as good", "safe too, and too close for this log to tell apart"),
    ("tied", r"tied", "not shown to earn less than the leader"),
    ("95% interval", r"95% intervals?", "a range that holds the true value 19 times in 20"),
    ("points", r"points", "from 10% to 12% is 2 points"),
    ("guardrail", r"guardrails?", "a limit that you set on an outcome's rate"),
    ("personalising", r"personalising", "choosing by what is known of each person"),
    ("context", r"context", "what is known of a person before the choice"),
    ("lift", r"lifts?", "a gain over what is compared with"),
    ("learner", r"learners?", "a policy that learns as it goes"),
    ("round", r"rounds?", "one choice that a policy makes and learns from"),
    ("horizon", r"horizon", "how long a policy runs for"),
    ("from nothing", r"from nothing", "with no training beforehand"),
    ("exploring", r"explor(ing|es?)", "trying other choices, to learn about them"),
    ("truth", r"truth", "the real value, known because this log was generated"),
    ("propensity", r"propensit(y|ies)", "the chance that a logged choice had of being made"),
    ("unbiased", r"(un)?biased", "right on average"),
    ("simulator", r"simulat(or|ion)", "a model of how people react, in place of real outcomes"),
    ("replay", r"replay", "scoring a policy on the logged choices that match its own"),
    ("practical constants", r"practical constants", "a published method, set to explore less"),
    ("paper constants", r"paper constants", "a published method, set as in its paper"),
)


def plainly(spec: str, family: str) -> str:
    return _POLICIES.get(name_in(spec), _FAMILIES.get(family, ""))


class Glossary:
    def __init__(self, wording: Wording) -> None:
        own = wording.name(LOGGING_POLICY)
        self._terms = [(own, re.escape(own), "the one that made the log"), *_TERMS]
        self._terms.sort(key=lambda each: each[0] != "policy")

    def first_used_in(self, *blocks: Sequence[str]) -> list[list[tuple[str, str]]]:
        """For each block of text, the terms that no earlier block has used."""
        found: list[list[tuple[str, str]]] = [[] for _ in blocks]
        for term, pattern, meaning in self._terms:
            for terms, block in zip(found, blocks, strict=True):
                if re.search(rf"(?<![\w-])({pattern})\b", " ".join(block), re.IGNORECASE):
                    terms.append((term, meaning))
                    break
        return found
