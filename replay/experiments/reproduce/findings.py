"""A paper's claims, judged by the numbers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl
from scipy.special import stdtrit

from replay.arrays import Floats
from replay.formatting import estimate
from replay.report.document import Section
from replay.report.tables import Cell, table_of
from replay.report.wording import joined

HOLDS, FAILS, UNSETTLED = "reproduces", "does not reproduce", "not settled"
_STATUS = {HOLDS: "pass", FAILS: "fail", UNSETTLED: "warn"}


class Finding(NamedTuple):
    claim: str
    verdict: str
    evidence: str


@dataclass(frozen=True)
class Reproduction:
    title: str
    intro: str
    findings: Sequence[Finding]
    sections: Sequence[Section]
    tables: dict[str, pl.DataFrame]

    @property
    def summary(self) -> str:
        """The paper's own claims, apart from the controls that are added here."""
        controls = [each for each in self.findings if each.claim.startswith("Control")]
        claims = [each for each in self.findings if each not in controls]
        text = f"Of {len(claims)} claims tested, {_tally(claims)}."
        return (
            f"{text} Of {len(controls)} added controls, {_tally(controls)}." if controls else text
        )

    @property
    def page(self) -> list[Section]:
        rows = [
            {"Verdict": Cell(verdict, status=_STATUS[verdict]), "Claim": Cell(claim, detail=why)}
            for claim, verdict, why in self.findings
        ]
        text = (
            f"A claim about regret {HOLDS} when every 95% interval under it lies on its side, "
            f"and {FAILS} when any lies on the other. Intervals are paired over runs."
        )
        return [Section("Findings", text, table_of(rows)), *self.sections]


def _tally(findings: Sequence[Finding]) -> str:
    counts = Counter(each.verdict for each in findings)
    words = {HOLDS: "reproduced", FAILS: "did not reproduce", UNSETTLED: "could not be settled"}
    return joined([f"{counts[kind]} {words[kind]}" for kind in words if counts[kind]])


def mean_and_bounds(values: Floats) -> tuple[float, float, float]:
    """The mean, and Student's 95% interval."""
    mean, count = float(values.mean()), len(values)
    reach = float(stdtrit(count - 1, 0.975) * values.std(ddof=1) / count**0.5)
    return mean, mean - reach, mean + reach


def all_positive(claim: str, differences: Mapping[str, Floats]) -> Finding:
    """Judge a claim that each of these differences, given run by run, is above 0 on average."""
    bounds = {label: mean_and_bounds(values) for label, values in differences.items()}
    if any(high < 0 for _, _, high in bounds.values()):
        verdict = FAILS
    else:
        verdict = HOLDS if all(low > 0 for _, low, _ in bounds.values()) else UNSETTLED
    evidence = "; ".join(
        "{}: {} ({})".format(label, *estimate(*each, signed=True)) for label, each in bounds.items()
    )
    return Finding(claim, verdict, evidence)
