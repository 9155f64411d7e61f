"""A study's own nouns in place of ours, and what its scores measure."""

import math
import re
from dataclasses import dataclass, field

from replay.formatting import estimate
from replay.inference.estimate import LOGGING_POLICY
from replay.results.record import Nouns
from replay.results.result import Result

# What is in quotes is a name, and stays as typed.
_OURS = re.compile(
    r"(?<!\w)'(?P<name>.+?)'(?!\w)"
    r"|(?P<score>\b0\.\d+) per row(?: \(95% interval (?P<low>[-\d.]+) to (?P<high>[\d.]+)\))?"
    rf"|\b(?P<noun>[Tt]he {LOGGING_POLICY})\b"
    r"|(?<![\w:=-])(?P<article>[Aa]n? )?(?P<word>[Rr]ows?(?! \d)|[Aa]rms?)(?![\w=-])"
)


@dataclass(frozen=True)
class Wording:
    nouns: Nouns = field(default_factory=Nouns)
    rate_of: str = ""  # the outcomes that count, where each is worth 1 and the others nothing
    names: dict[str, str] = field(default_factory=dict)  # of policies, by spec

    @staticmethod
    def of(result: Result) -> "Wording":
        specs = set(result.scores["policy"])
        plain = {spec: re.sub(r"^fixed:arm=(?=.)", "always ", spec) for spec in specs}
        names = {spec: name for spec, name in plain.items() if name not in specs}
        nouns = Nouns(**result.record.study.get("nouns", {}))
        if (own := nouns.logging_policy.removeprefix("the ")) not in {*specs, *names.values()}:
            names[LOGGING_POLICY] = own
        return Wording(nouns, _rate_of(result), names)

    @property
    def measure(self) -> str:
        """What a score is, such as "revenue per row" or "click rate"."""
        if self.rate_of:
            return self.nouns.revenue or f"{self.rate_of} rate"
        return f"{self.nouns.revenue or 'revenue'} per {self.nouns.row}"

    def name(self, spec: str) -> str:
        return self.names.get(spec, spec)

    def say(self, text: str) -> str:
        """Our sentences, stored or not, in the study's words."""
        return _OURS.sub(self._own, text)

    def describe(self, lines: list[str]) -> str:
        """What a trained policy does."""
        verb = self.nouns.verb
        # A rule names columns and arms without quotes, and has no noun of ours.
        lines = [self.say(line) if re.match("Show the |In ", line) else line for line in lines]
        text = re.sub(r"(?<=[,:] )show(?= )", lambda _: verb, "\n".join(lines))
        return re.sub(r"(?m)^Show(?= )", lambda _: capital(verb), text)

    def _own(self, match: re.Match[str]) -> str:
        if match["name"]:
            return f"'{self.name(match['name'])}'"
        if match["score"] and not self.rate_of:
            return match[0].replace("per row", f"per {self.nouns.row}")
        if match["score"]:
            value, low, high = (
                float(each) if each else None for each in match.group("score", "low", "high")
            )
            text, bounds = estimate(value, low, high, rate=True)
            return f"a {self.measure} of {text}" + f" (95% interval {bounds})" * bool(bounds)
        nouns, ours = self.nouns, (match["word"] or "").lower()
        plurals = {"rows": nouns.rows or f"{nouns.row}s", "arms": nouns.arms or f"{nouns.arm}s"}
        own = (nouns.model_dump() | plurals)[ours or "logging_policy"]
        if match["article"]:
            own = f"{'an' if re.match('[aeio]|u[^ns]', own.lower()) else 'a'} {own}"
        return capital(own) if match[0][0].isupper() else own


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def joined(names: list[str], most: int = 3) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _rate_of(result: Result) -> str:
    log, shares = result.record.log, result.tables.get("outcomes")
    if log is None or shares is None or {each.revenue for each in log.outcomes} != {0, 1}:
        return ""
    counting = [each.label for each in log.outcomes if each.revenue]
    logged = shares.filter(policy=LOGGING_POLICY).select("outcome", "share").iter_rows()
    # Prices, costs or amounts make it money after all.
    rate = sum(share for outcome, share in logged if outcome in counting)
    if not math.isclose(rate, log.revenue.value, rel_tol=1e-4):
        return ""
    column = result.record.study.get("log", {}).get("outcome")
    unnamed = counting in (["1"], ["true"]) and isinstance(column, str)
    return column if unnamed else " or ".join(counting)
